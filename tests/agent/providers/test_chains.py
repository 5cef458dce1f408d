"""Roles, key rotation, thinking, prices and connections."""

import argparse

import msgspec
import pytest
from msgspec.structs import replace

from fieldterm.agent.providers import client, ledger
from fieldterm.agent.providers.chain import KeyRests
from fieldterm.agent.providers.models import Model, Models, choose_models
from fieldterm.cli.shared.agent import add_model_flags, chosen_models
from fieldterm.engine.saved_options import options_to_save
from fieldterm.errors import FieldtermError
from fieldterm.provider_keys import provider_keys, save_key
from fieldterm.settings import Settings, load_settings, settings_path
from tests.agent.provider_server import ErrorReply, ModelReply, calls
from tests.agent.test_loop import ledger as ledger_lines

KEYS = ["sk-the-first-key", "sk-the-second-key"]
ROLES = """
model = "anthropic/b"
fast_model = "anthropic/quick"
fallback_model = "ollama_chat/last"
thinking = "low"

[roles]
default = ["anthropic/a", "anthropic/b"]
smol = ["openai/mini"]
slow = [{model = "openai/deep", api_base = "http://localhost:1/v1", thinking = "high"}]
"""


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(client, "RESTS", KeyRests(lambda: now[0]))
    return now


@pytest.fixture
def roles():
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(ROLES)
    assert not load_settings().problems
    return choose_models(load_settings())


def names(models):
    return [model.name.partition("/")[2] for model in models.main_and_fallback()]


def test_each_role_has_a_chain(roles):
    assert names(roles) == names(roles.for_role("plan")) == ["b", "a", "last"]
    assert names(roles.for_role("smol")) == ["quick", "mini", "last"]
    assert roles.for_role("slow").main == Model(
        "openai/deep", "http://localhost:1/v1", thinking="high"
    )
    assert roles.main.thinking == "low"
    assert msgspec.json.decode(msgspec.json.encode(roles), type=Models) == roles
    assert names(choose_models(Settings(roles={"default": ["x/a", "x/b"]}))) == ["a", "b"]


def test_numbered_keys_are_found_in_order_and_are_all_secret(monkeypatch):
    for suffix, key in {"_10": "ten", "": "one", "_2": "two\n", "_3": "one", "_X": "no"}.items():
        monkeypatch.setenv(f"OPENAI_API_KEY{suffix}", key)
    models = choose_models(Settings(model="openai/a"))
    assert models.main.all_keys == models.api_keys() == ["one", "two", "ten"]
    assert "ten" in provider_keys()
    save_key("groq", "saved")
    save_key("groq_2", "spare")
    assert choose_models(Settings(model="groq/a")).main.all_keys == ["saved", "spare"]


@pytest.mark.parametrize(
    ("base", "is_sent"),
    [
        ("", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://localhost:8080/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://notopenai.com/v1", False),
        ("https://api.openai.com.example.com/v1", False),
        ("https://api.openai.com@example.com/v1", False),
    ],
)
def test_a_key_from_the_environment_goes_to_no_other_remote_server(monkeypatch, base, is_sent):
    monkeypatch.setenv("OPENAI_API_KEY", "mine")
    assert choose_models(Settings(), "openai/a", base).main.key == ("mine" if is_sent else "")


async def test_a_server_gets_the_variable_that_is_named_for_it(harness, provider, monkeypatch):
    monkeypatch.setattr(Model, "is_remote", True)
    monkeypatch.setenv("OPENAI_API_KEY", KEYS[0])
    settings = Settings(model="openai/a", api_base=provider.base("openai"))
    provider.will(ErrorReply(401), "Hi.")
    assert "key_variables" in (await harness.say("Hi", models=choose_models(settings))).problem
    settings.key_variables = {f"127.0.0.1:{provider.server_port}": "OPENAI_API_KEY"}
    await harness.say("Hi", models=choose_models(settings))
    assert provider.keys == ["Bearer none", f"Bearer {KEYS[0]}"]


async def test_a_limited_key_hands_over_and_rests_for_a_minute(harness, provider, wire, clock):
    harness.models.main = replace(harness.models.main, key=KEYS[0], spare_keys=KEYS[1:])
    provider.will(calls("list_boxes"), ErrorReply(429, retry_after="50"), calls("list_boxes"))
    provider.otherwise = lambda body: ModelReply("Done.")
    assert (await harness.say("Go")).reply == "Done."
    assert "Switching to key 2 of 2" in harness.notes and "Trying again" not in harness.notes
    for clock[0] in (59, 61):
        await harness.say(f"Is {KEYS[1]} secret?")
    assert [KEYS.index(key.split()[-1]) for key in provider.keys] == [0, 0, 1, 1, 1, 0]
    assert KEYS[1] not in provider.sent


async def test_when_every_key_is_limited_the_chain_goes_on(harness, provider, clock):
    base = provider.base("openai")
    first = Model("openai/first", base, KEYS[0], KEYS[1:])
    models = Models(
        first, alternates=[Model("openai/next", base)], fallback=Model("openai/last", base)
    )
    provider.otherwise = lambda body: (
        ModelReply("Here.") if body["model"] == "last" else ErrorReply(429)
    )
    assert (await harness.say("Go", models=models)).reply == "Here."
    asked = [request["model"] for request in provider.requests]
    assert asked == ["first"] * 2 + ["next"] * 4 + ["last"]
    assert "Falling back to openai/next" in harness.notes
    await harness.say("Again", models=models)
    assert provider.requests[7]["model"] == "next" and "a moment ago" in harness.notes


@pytest.mark.parametrize(
    ("level", "limit", "budget"),
    [
        ("minimal", 0, 1024),
        ("low", 0, 2048),
        ("medium", 0, 8192),
        ("high", 0, 16384),
        ("high", 4000, 2976),
        ("high", 2047, None),
        ("off", 0, None),
    ],
)
async def test_a_thinking_budget_leaves_room_for_the_answer(
    harness, provider, level, limit, budget
):
    model = Model("anthropic/claude-haiku-4-5", provider.base("anthropic"), thinking=level)
    provider.will("Hi.")
    await harness.say("Hello", models=Models(model, max_output_tokens=limit))
    (request,) = provider.requests
    assert request.get("thinking", {}).get("budget_tokens") == budget
    assert request["max_tokens"] == (limit or 64_000)


@pytest.mark.parametrize(
    ("api", "field"), [("anthropic", "output_config"), ("responses", "reasoning")]
)
async def test_newer_models_are_given_an_effort(harness, provider, api, field):
    provider.will("Hi.")
    models = harness.models_for(api).map(lambda model: replace(model, thinking="high"))
    await harness.say("Hello", models=models)
    assert provider.requests[0][field]["effort"] == "high"


async def test_an_unknown_price_is_a_dash(harness, provider):
    provider.will("Hi.")
    await harness.say("Hello", models=Models(Model("openai/mine", provider.base("openai"))))
    assert ledger_lines(harness)[0]["cost"] is None
    for name, version in ("released", 1), ("free", 2):
        record = ledger.UsageRecord(0, "chat", name, "ok", 1, cost=0.0, version=version)
        ledger.append(harness.folder, record)
    totals = (await harness.command("/usage")).splitlines()[::2]
    assert [line.rpartition(", ")[2] for line in totals] == ["cost -", "cost -", "$0.0000"]


@pytest.mark.parametrize("api", ["openai", "anthropic", "responses", "ollama"])
async def test_rounds_share_their_connections(harness, provider, api):
    connections = []
    provider.verify_request = lambda request, address: connections.append(address) or True
    provider.will(*[calls("list_boxes")] * 9, "Done.")
    assert (await harness.say("Go", models=harness.models_for(api))).reply == "Done."
    assert len(connections) <= 2


async def test_a_person_sees_the_roles_and_sends_a_message_to_one(harness, provider, roles):
    assert (await harness.say("/role", models=roles)).reply.splitlines()[2:4] == [
        "slow: openai/deep (thinking high), then ollama_chat/last (thinking low)",
        "plan: not set",
    ]
    harness.models.roles = {"slow": [Model("openai/deep", provider.base("openai"))]}
    provider.will("Deep.", "Usual.")
    await harness.say("/role slow Think")
    await harness.say("Next")
    assert [request["model"] for request in provider.requests] == ["deep", "gpt-4o"]
    for text, words in {"plan Go": "roles.plan", "x Go": "no role 'x'", "slow": "NAME"}.items():
        with pytest.raises(FieldtermError, match=words):
            await harness.say(f"/role {text}")


def test_flags_choose_a_role_and_beat_its_thinking(roles):
    parser = argparse.ArgumentParser()
    add_model_flags(parser)
    main = chosen_models(parser.parse_args(["--role", "slow", "--thinking", "off"])).main
    assert (main.name, main.thinking) == ("openai/deep", "off")
    with pytest.raises(FieldtermError, match="cannot be used with --model"):
        chosen_models(parser.parse_args(["--role", "slow", "--model", "x/y"]))


async def test_a_saved_wait_holds_no_key_of_any_role(harness):
    model = Model("openai/a", "", KEYS[0], KEYS[1:], thinking="high")
    harness.chat.models = Models(model, alternates=[model], roles={"slow": [model]})
    saved = msgspec.json.encode(options_to_save(harness.chat)).decode()
    assert "sk-" not in saved and saved.count("high") == 3
