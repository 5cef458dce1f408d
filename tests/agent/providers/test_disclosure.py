"""What a remote request may hold. One server plays both the local model and the remote one."""

import json

import pytest

from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.tools.paging import PAGE_CHARS
from fieldterm.agent.types import Permissions
from fieldterm.engine import protocol as p
from tests.agent.helpers import YES, AgentHarness
from tests.agent.provider_server import ErrorReply, ModelReply, calls

PRIVATE = "newts in the cellar"
TOKEN = "ghp_" + "Zq7Lm3Xv9Tb2" + "Kd8Rw4Hn6Pc1" + "Yf5Gs0Ja7Ue3"
ALLOWED = Permissions(yes=True, allow_remote=True)


@pytest.fixture
def remote(provider):
    """Remote by its name, though the server is on loopback."""
    return Models(Model("ollama_chat/m:cloud", provider.base("ollama")))


@pytest.fixture
async def reading(harness):
    """The call that reads archive text. The box's code does not spell it."""
    code = f"archive.chats()\nprint({PRIVATE[::-1]!r}[::-1], {TOKEN[::-1]!r}[::-1])"
    await harness.box("Mine", code)
    return calls("read_output", box="Mine")


def sent_remotely(provider):
    requests = [request for request in provider.requests if request["model"] == "m:cloud"]
    assert requests
    return json.dumps(requests)


def holds_part_of_token(text):
    return any(TOKEN[at : at + 8] in text for at in range(4, len(TOKEN) - 7))


@pytest.mark.parametrize("permissions", [YES, ALLOWED])
@pytest.mark.parametrize("how", ["later", "fallback"])
async def test_a_models_words_after_reading_count_as_archive_text(
    harness, provider, remote, reading, permissions, how
):
    quote = f"{PRIVATE} {TOKEN}"
    quoting = [("scratchpad", {"text": quote}), ("read_box", {"box": quote}), (PRIVATE, {})]
    provider.will(reading, ModelReply(f"It says {quote}", quoting, thinking=quote))
    if how == "later":
        provider.will(quote)
        await harness.say("Read")
        models = remote
    else:
        provider.will(ErrorReply(401))
        models = harness.models_for("openai", fallback=remote.main)
    provider.will(calls("scratchpad"), "Done.")
    report = await harness.say("Go on", permissions, models=models)
    sent = sent_remotely(provider)
    assert report.reply == "Done." and not holds_part_of_token(sent)
    assert ("newts" in sent) == report.left_machine == permissions.allow_remote


async def test_what_a_model_wrote_into_the_document_is_withheld_in_other_chats(
    harness, provider, remote, reading
):
    code = f"@ai_tool\ndef newts() -> int:\n    {PRIVATE!r}\n    return 1\nprint({PRIVATE!r})"
    writing = [
        ("new_box", {"name": PRIVATE, "code": code}),
        ("run_box", {"box": PRIVATE}),
        ("write_guide", {"name": PRIVATE, "text": PRIVATE}),
    ]
    provider.will(reading, ModelReply(calls=writing), "Written.")
    assert all(call.ok for call in (await harness.say("Note it")).tool_calls)
    box = harness.document.find(PRIVATE).id
    looks = [(tool, {"box": box}) for tool in ("read_box", "read_output", "run_box")]
    looks += [("list_boxes", {}), ("list_guides", {}), ("read_guide", {"name": "other"})]
    looks += [("describe_tools", {"query": "cellar"}), ("read_box", {"box": "missing"})]
    provider.will(ModelReply(calls=looks), "Done.")
    assert (await harness.say("Look", box="Mine", models=remote)).reply == "Done."
    assert "newts" not in sent_remotely(provider)
    provider.will("Hi.")
    await harness.say("Hello", box=box)
    assert f"{box}: {PRIVATE}" in provider.sent


async def test_a_remote_models_own_words_need_no_consent(harness, provider, remote, reading):
    provider.will(reading, "I was not shown it.", "Yes.")
    await harness.say("Read", models=remote)
    await harness.say("Sure?", models=remote)
    assert "I was not shown it." in provider.sent and PRIVATE not in sent_remotely(provider)


async def test_a_log_that_does_not_say_what_replies_saw_is_read_cautiously(
    harness, provider, remote, reading
):
    provider.will(reading, f"It says {PRIVATE}", "Done.")
    await harness.say("Read")
    await harness.close()
    log = harness.chat.log.path
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    for line in (line for line in lines if line["type"] == "reply"):
        del line["from_archive"], line["place"]
    log.write_text("".join(json.dumps(line) + "\n" for line in lines))
    reopened = AgentHarness(harness.folder, provider)
    try:
        assert (await reopened.say("Go on", models=remote)).reply == "Done."
    finally:
        await reopened.close()
    assert PRIVATE not in sent_remotely(provider)


async def test_no_part_of_a_remote_request_holds_a_secret(harness, provider, remote):
    (harness.folder / "AGENTS.md").write_text(f"Use {TOKEN}")
    code = f"@ai_tool\ndef push(token: str = {TOKEN!r}) -> int:\n    'With {TOKEN}'\n    return 1\n"
    await harness.box("Keys", f"{code}agent_extension('Key').context(lambda: {TOKEN!r})")
    looks = [("read_box", {"box": "Keys"}), ("scratchpad", {"text": TOKEN})]
    provider.will(ModelReply(TOKEN, looks, thinking=TOKEN), "Done.")
    assert (await harness.say(f"Mine is {TOKEN}", models=remote)).reply == "Done."
    assert "push" in provider.tools and not holds_part_of_token(sent_remotely(provider))
    provider.will("Here.")
    await harness.say("And on this machine?")
    assert f"Mine is {TOKEN}" in provider.sent


async def test_a_long_result_is_not_cut_inside_a_secret(harness, provider, remote):
    padding = PAGE_CHARS - len('{"state":"ran","output":"') - 20
    await harness.box("Paged", f"print(' ' * {padding} + {TOKEN!r} + ' ' * 2000)")
    await harness.do(p.NewBox("Halved", f"print(' ' * 3980 + {TOKEN!r} + ' ' * 6000)"))
    provider.will(calls("read_output", box="Paged"), calls("run_box", box="Halved"), "Done.")
    await harness.say("Read", models=remote)
    provider.will(calls("read_result", id=harness.results[0]["id"], page=2), "Done.")
    await harness.say("Read on", models=remote)
    assert TOKEN in harness.results[-1]["text"] and not holds_part_of_token(sent_remotely(provider))


async def test_a_model_cannot_write_the_mask_over_a_secret(harness):
    await harness.do(p.NewBox("Keys", f"token = {TOKEN!r}\nsize = 1"))
    result = await harness.call("set_box", box="Keys", code="token = '[REDACTED]'\nsize = 2")
    assert "patch_box" in result["message"] and TOKEN in harness.code("Keys")
