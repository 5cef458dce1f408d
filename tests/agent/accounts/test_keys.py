import threading

import keyring
import pytest
from keyring.backends import fail, null

from fieldterm.agent.providers.models import choose_models, with_key
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.keychain import READINGS
from fieldterm.provider_keys import keys_path, provider_keys, save_key, saved_keys
from fieldterm.settings import load_settings, save_setting, settings_path
from tests.agent.helpers import eventually

KEY = "sk-harbour-0123456789"


@pytest.mark.parametrize("piped", [KEY, f"{KEY}\n", f"\ufeff{KEY}\r\n"])
def test_a_piped_key_is_saved_and_listed_but_never_shown(run, save, keychain, piped):
    assert save("anthropic", piped.encode()).out == "Saved the key for anthropic in keys.toml.\n"
    assert with_key("anthropic/claude-sonnet-5", "").key == KEY
    assert run("account", "list").out == "anthropic  key in keys.toml\n"
    assert keychain.reads == 0


@pytest.mark.parametrize(
    ("name", "piped", "problem"),
    [
        ("openai", b"\n", "No key"),
        ("openai", b"one\ntwo", "a character"),
        ("version", b"key", "cannot be saved"),
    ],
)
def test_what_is_no_key_is_refused(save, name, piped, problem):
    refused = save(name, piped)
    assert refused.code == 1 and problem in refused.err and saved_keys() == {}


def test_a_key_moves_to_the_keychain_and_back(run, save, keychain):
    save_key("openai", "sk-stays-in-the-file")
    save_key("anthropic", KEY)
    save_setting("key_store", "keychain")
    save("anthropic", KEY.encode())
    assert keychain.entries == {("fieldterm", "anthropic"): KEY}
    assert KEY not in keys_path().read_text()
    assert sorted(provider_keys()) == [KEY, "sk-stays-in-the-file"]
    stores = {each["name"]: each["store"] for each in run("account", "list", "--json").json}
    assert stores == {"anthropic": "keychain", "openai": "file"}

    reads = keychain.reads
    assert with_key("anthropic/claude-sonnet-5", "").key == KEY and keychain.reads == reads
    save_key("anthropic", "sk-replaced")
    assert with_key("anthropic/claude-sonnet-5", "").key == "sk-replaced"

    save_setting("key_store", "file")
    save_key("anthropic", KEY)
    assert keychain.entries == {} and saved_keys()["anthropic"] == KEY


def test_logging_out_empties_the_keychain(run, keychain):
    save_setting("key_store", "keychain")
    save_key("anthropic", KEY)
    assert run("account", "logout", "anthropic").code == 0
    assert keychain.entries == {} and saved_keys() == {}
    assert "Nothing is saved" in run("account", "logout", "anthropic").err


def test_a_locked_keychain_stops_only_the_models_that_need_it(keychain, monkeypatch):
    save_key("openai", "sk-in-the-file")
    save_setting("key_store", "keychain")
    save_key("anthropic", KEY)
    keychain.is_locked = True
    with pytest.raises(FieldtermError, match="for anthropic from the keychain: it is locked"):
        with_key("anthropic/claude-sonnet-5", "")
    assert [with_key("openai/gpt-4o", "").key] == provider_keys() == ["sk-in-the-file"]
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-from-the-shell")
    assert with_key("anthropic/claude-sonnet-5", "").key == "sk-from-the-shell"


@pytest.mark.parametrize(("backend", "problem"), [(fail, "has none"), (null, "did not keep")])
def test_without_a_keychain_the_key_is_not_put_in_the_file(save, backend, problem):
    keyring.set_keyring(backend.Keyring())
    save_setting("key_store", "keychain")
    refused = save("anthropic", KEY.encode())
    assert refused.code == 1 and problem in refused.err and not keys_path().exists()


async def test_named_providers_on_one_server_have_their_own_keys(harness, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-alone")
    monkeypatch.setenv("WORK_KEY", "sk-work")
    save_key("lab", "sk-lab")
    write_atomically(
        settings_path(),
        f"""api_base = "http://127.0.0.1:1/unused"
        [providers]
        work = {{api = "anthropic", api_base = "{provider.base("anthropic")}", key_variable = "WORK_KEY"}}
        lab.api_base = "{provider.base("openai")}"
        open.api_base = "{provider.base("openai")}"
        """,  # noqa: E501
    )
    for name in ("work/claude-sonnet-5-5", "lab/maker/qwen3", "open/qwen3"):
        provider.will("High at noon.")
        models = choose_models(load_settings(), name)
        assert models.main.name_in_settings == name
        assert (await harness.say("When?", models=models)).reply == "High at noon."
    assert provider.keys == ["sk-work", "Bearer sk-lab", "Bearer none"]
    assert provider.requests[1]["model"] == "maker/qwen3"
    with pytest.raises(FieldtermError, match="has its own server"):
        choose_models(load_settings(), "lab/qwen3", "http://127.0.0.1:2/v1")


@pytest.mark.parametrize(
    ("name", "table", "problem"),
    [
        ("openai", "{}", "built-in provider's name"),
        ("Lab_2", "{}", "small letters"),
        ("lab", "{url = 'x'}", "unknown field `url`"),
        (
            "lab",
            "{api_base = 'http://lab.invalid', sign_in = "
            "{authorize_url = 'https://a.invalid', token_url = 'https://a.invalid', client_id = 'c'}}",  # noqa: E501
            "api_base must be HTTPS",
        ),
    ],
)
def test_a_faulty_provider_is_named_and_spoils_no_other(run, name, table, problem):
    write_atomically(settings_path(), f"providers.{name} = {table}")
    with pytest.raises(FieldtermError, match=problem):
        with_key(f"{name}/qwen3", "")
    assert problem in run("account", "list").out
    assert with_key("anthropic/claude-sonnet-5", "").name == "anthropic/claude-sonnet-5"


async def test_no_name_of_litellms_may_be_shadowed(harness, provider):
    write_atomically(settings_path(), f"providers.bedrock.api_base = '{provider.base('openai')}'")
    result = await harness.say("When?", models=choose_models(load_settings(), "bedrock/qwen3"))
    assert "built-in provider's name" in result.problem and provider.requests == []


def test_redaction_does_not_ask_again_after_a_refusal(keychain):
    save_setting("key_store", "keychain")
    save_key("anthropic", KEY)
    keychain.is_locked, keychain.reads = True, 0
    assert (provider_keys(), provider_keys(), keychain.reads) == ([], [], 1)
    keychain.is_locked = False
    assert [with_key("anthropic/claude-sonnet-5", "").key] == provider_keys() == [KEY]


async def test_an_engine_goes_on_without_an_answer_and_takes_a_late_one(keychain, monkeypatch):
    save_setting("key_store", "keychain")
    save_key("anthropic", KEY)
    answered = threading.Event()
    monkeypatch.setattr(keychain, "get_password", lambda *_: answered.wait() and KEY)
    monkeypatch.setattr(READINGS, "max_wait_seconds", 0.01)
    assert provider_keys() == []
    with pytest.raises(FieldtermError, match="Unlock it"):
        with_key("anthropic/claude-sonnet-5", "")
    answered.set()
    await eventually(lambda: provider_keys() == [KEY])
