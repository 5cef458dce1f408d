import codecs

import pytest

from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder, config_folder, data_folder
from fieldterm.settings import Settings, load_settings, save_setting, settings_path

TEXT = '# Mine\ntheme = "light"\nimages = false\n\n[keys]\nreader.find = "f"\n"app.quit" = "Q"\n'
WANTED = Settings("light", False, {"reader.find": "f", "app.quit": "Q"})


def save(content):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_bytes(content.encode() if isinstance(content, str) else content)


def test_no_file_means_the_defaults():
    assert load_settings() == Settings()


@pytest.mark.parametrize(
    "content",
    [TEXT, TEXT.replace("\n", "\r\n"), codecs.BOM_UTF8 + TEXT.encode(), TEXT.encode("utf-16")],
)
def test_the_way_a_file_is_saved_changes_nothing(content):
    save(content)
    assert load_settings() == WANTED


def test_the_environment_beats_the_file(monkeypatch):
    save(TEXT)
    monkeypatch.setenv("FIELDTERM_THEME", "high-contrast")
    assert load_settings().theme == "high-contrast"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("imagse = true", "no setting 'imagse'"),
        ('images = "maybe"', "images:"),
        ("keys = 3", "keys:"),
    ],
)
def test_one_mistake_costs_one_setting(line, cause):
    save(f'theme = "light"\n{line}\n')
    settings = load_settings()
    (problem,) = settings.problems
    assert (settings.theme, settings.images) == ("light", True) and cause in problem


def test_one_bad_key_costs_one_key_and_a_list_is_several_keys():
    save('[keys]\nreader.find = ["f", "ctrl+f"]\napp.quit = true\napp.help = 1\n')
    settings = load_settings()
    (problem,) = settings.problems
    assert settings.keys == {"reader.find": "f,ctrl+f", "app.help": "1"} and "app.quit" in problem


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("theme = light", "line 1"),
        ("version = 2", "version 2"),
        ('version = "1"', "no quotes"),
        (b"\n# \xe9", "line 2 is not UTF-8"),
    ],
)
def test_an_unreadable_file_is_reported_and_never_overwritten(content, cause):
    save(content)
    before = settings_path().read_bytes()
    assert cause in load_settings().problems[0]
    with pytest.raises(FieldtermError, match=cause):
        save_setting("theme", "light")
    assert settings_path().read_bytes() == before


def test_saving_makes_a_versioned_file():
    save_setting("theme", "light")
    assert settings_path().read_text() == 'version = 1\ntheme = "light"\n'


def test_saving_keeps_comments_tables_and_links(home):
    kept = home / "dotfile.toml"
    kept.write_text(TEXT.replace('theme = "light"\n', ""))
    config_folder().mkdir(parents=True)
    settings_path().symlink_to(kept)
    save_setting("theme", "light")
    assert load_settings() == WANTED
    assert settings_path().is_symlink() and kept.read_text().startswith("# Mine")


def test_one_variable_moves_every_folder(home, monkeypatch):
    monkeypatch.setenv("FIELDTERM_HOME", "~/all")
    assert {f().parent for f in (data_folder, config_folder, cache_folder)} == {home / "all"}


@pytest.mark.parametrize("value", ["9" * 5000, "[" * 5000], ids=["huge", "deep"])
def test_a_value_that_python_cannot_hold_is_a_named_problem(value):
    save(f"theme = {value}\n")
    (problem,) = load_settings().problems
    assert "is not valid TOML" in problem
