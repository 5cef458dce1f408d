import errno
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from msgspec.structs import asdict

from fieldterm.folders import config_folder
from fieldterm.screens.dialogs import Choice, Picker
from fieldterm.screens.keys import all_bindings, validate_keymap
from fieldterm.settings import load_settings, settings_path
from tests.screens.driver import run_app


async def test_the_keymap_moves_keys_and_the_footer_and_help_follow(demo):
    async with run_app(demo, keys={"move.down": "n", "archive.search": "s", "no.such": "x"}) as app:
        await app.press("j", "n", "n")
        assert app.screen.list.index == 2 and "s search" in app.text
        assert "no action has the id 'no.such'" in app.messages
        await app.press("?")
        assert "s               Search the text" in app.text


async def test_the_palette_runs_the_screens_actions(demo):
    async with run_app(demo) as app:
        await app.press("enter", ":")
        await app.type("next branch")
        await app.until(lambda: "Switch to the next branch" in app.text)
        await app.press("enter")
        await app.until(lambda: "abandoned" in app.text)


async def test_a_users_theme_is_used_and_a_new_choice_is_saved(demo):
    folder = config_folder() / "themes"
    folder.mkdir(parents=True)
    (folder / "mine.toml").write_text('extends = "light"\nbackground = "#fff0e0"\n')
    async with run_app(demo, theme="mine") as app:
        assert next(iter(app.screen.list.lines()[-1])).style.bgcolor.name == "#fff0e0"
        await app.press("ctrl+p")
        await app.type("theme", "enter")
        await app.type("high", "enter")
        await app.until(lambda: load_settings().theme == "high-contrast")
        assert next(iter(app.screen.list.lines()[-1])).style.bgcolor.name == "#000000"


async def test_an_unknown_theme_is_named(demo):
    async with run_app(demo, theme="neon") as app:
        assert app.app.theme == "dark" and "no theme 'neon'" in app.messages


@pytest.mark.parametrize("keys", ["nosuchkey", "", "control+n", "n,,x"])
async def test_a_key_that_does_not_exist_is_named_and_the_action_keeps_its_default(demo, keys):
    async with run_app(demo, keys={"move.down": keys}) as app:
        await app.press("j")
        assert app.screen.list.index == 1 and "is not a key, so move.down" in app.messages


def test_every_key_of_ours_could_be_written_in_the_settings():
    keymap = {name: binding.key for name, binding in all_bindings().items()} | {"a": "+,/,f12"}
    assert validate_keymap(keymap) == (keymap, [])


async def test_mistakes_in_the_settings_make_one_short_message(demo):
    config_folder().mkdir(parents=True)
    settings_path().write_text('modle = "x"\ntheme = "neon"\n')
    async with run_app(demo, **asdict(load_settings())) as app:
        assert len(app.app._notifications) == 1 and "voice_model" not in app.messages
        assert "did you mean 'model'?" in app.messages and "no theme 'neon'" in app.messages


async def test_a_long_message_stays_longer(demo):
    async with run_app(demo) as app:
        app.app.show_message("Saved.")
        app.app.show_message("Wrote a file with a long name. " * 5)
        await app.until(lambda: "Wrote" in app.messages)
        short, long = app.app._notifications
        assert long.timeout > 2 * short.timeout


async def test_a_long_question_is_not_cut_for_the_sake_of_its_keys(demo):
    question = "Send text from your archive to models.some-long-company.example:8443?"
    async with run_app(demo) as app:
        await app.app.push_screen(Picker(question, [Choice(True, "Yes")]))
        await app.until(lambda: question in app.text)


async def test_the_exit_key_is_the_last_hint_to_be_dropped(demo):
    async with run_app(demo, (20, 6)) as app:
        assert app.text.splitlines()[-1].strip() == "W workspace"
        await app.press("?")
        assert "esc close" in app.text


def test_a_home_that_cannot_be_written_is_reported_with_advice(run, monkeypatch):
    def refuse(folder, **options):
        raise OSError(errno.EROFS, "Read-only file system", str(folder))

    monkeypatch.setattr(Path, "mkdir", refuse)  # Modes do not stop root.
    monkeypatch.setattr("fieldterm.cli.ui.sys", Mock())  # A terminal.
    outcome = run()
    assert outcome.code == 1 and "Read-only" in outcome.err and "FIELDTERM_HOME" in outcome.err
    assert outcome.err.count("FIELDTERM_HOME") == 1


def test_every_key_survives_ssh_and_tmux():
    keys = {key for binding in all_bindings().values() for key in binding.key.split(",")}
    assert {"j", "down", "ctrl+s"} <= keys
    chords = {key for key in keys if "+" in key} - {"shift+tab"}
    chords -= set(all_bindings()["message.new_line"].key.split(",")[1:])  # Extras, where they work.
    chords -= {"ctrl+slash", "ctrl+underscore"}  # Two names for the one byte that Ctrl+/ sends.
    # Ctrl with a letter is one byte; these letters are Backspace, Tab, Enter or tmux's prefix.
    assert all(key[:-1] == "ctrl+" and key[-1] not in "hijmb" for key in chords)


def test_the_app_imports_no_heavy_library():
    code = (
        "import sys; from fieldterm.screens.keys import all_bindings; all_bindings();"
        "print({'litellm', 'onnxruntime', 'faster_whisper', 'sounddevice'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_first_screen_does_not_wait_for_the_agent_or_for_cards():
    code = "import sys, fieldterm.screens.app; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    late = ["agent.types", "engine", "chatlog.card.build"]
    assert "fieldterm.screens.archive.screen" in modules
    assert not {f"fieldterm.{name}" for name in late} & set(modules)


async def test_what_a_terminal_cannot_copy_is_saved(demo, home):
    async with run_app(demo) as app:
        app.app.copy_to_clipboard("tide " * 20_000)
        await app.until(lambda: "too long for a terminal" in app.messages)
    (saved,) = home.rglob("copied.txt")
    assert saved.stat().st_size == 100_000 and saved.stat().st_mode & 0o077 == 0


def test_no_screen_takes_the_key_that_switches_to_the_workspace():
    bindings = all_bindings()
    keys = set(bindings["app.switch_room"].key.split(","))
    takers = [name for name, binding in bindings.items() if keys & set(binding.key.split(","))]
    assert takers == ["app.switch_room"]
