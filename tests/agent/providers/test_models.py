import pytest

from fieldterm.agent.providers.models import Model, choose_models, read_script
from fieldterm.errors import FieldtermError
from fieldterm.provider_keys import keys_path, save_key
from fieldterm.settings import Settings

LOCAL = "http://localhost:8080/v1"


def test_a_saved_key_goes_only_to_the_place_that_it_was_saved_for():
    save_key("openai", "sk-for-openai")
    assert choose_models(Settings(model="openai/gpt-4o")).main.key == "sk-for-openai"
    assert choose_models(Settings(model="openai/gpt-4o"), api_base=LOCAL).main.key == ""
    assert keys_path().stat().st_mode & 0o077 == 0


def test_the_environment_beats_a_saved_key_and_flags_beat_the_settings(monkeypatch):
    save_key("anthropic", "saved")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "from-environment\n")
    settings = Settings(model="openai/mine", api_base=LOCAL, fallback_model="anthropic/a")
    assert choose_models(settings).fallback == Model("anthropic/a", "", "from-environment")
    flagged = choose_models(settings, "anthropic/b")
    assert (flagged.main.api_base, flagged.fallback) == ("", None)
    assert "from-environment" not in repr(flagged)


@pytest.mark.parametrize(
    ("name", "base", "remote"),
    [
        ("anthropic/a", "", True),
        ("openai/a", LOCAL, False),
        ("openai/a", "http://[::1]:1", False),
        ("openai/a", "http://localhost.example.com", True),
        ("openai/a", "http://127.0.0.1@example.com", True),
        ("ollama_chat/a", "", False),
        ("ollama_chat/a:120b-cloud", "", True),
    ],
)
def test_what_counts_as_remote(name, base, remote):
    assert choose_models(Settings(), name, base).main.is_remote == remote


def test_an_address_without_a_scheme_is_explained():
    with pytest.raises(FieldtermError, match="must look like http"):
        choose_models(Settings(), "openai/a", "localhost:8080")


@pytest.mark.parametrize(
    ("text", "words"),
    [("{}", "not a script"), ("[", "not a script"), ("[{}]", "step 1 has neither")],
)
def test_a_bad_script_is_explained(tmp_path, text, words):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(FieldtermError, match=words):
        read_script(tmp_path / "s.json")
