import asyncio
import json
import os
import threading

import pytest

from fieldterm.agent.memory.upkeep import consolidate
from fieldterm.agent.providers.models import Model
from fieldterm.chatlog.chat import Chat
from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder
from fieldterm.settings import save_setting
from tests.agent.helpers import KEY, eventually, step
from tests.agent.memory.helpers import add, texts, working_in
from tests.agent.provider_server import ErrorReply, ModelReply, Provider, calls
from tests.claude_logs import START, ClaudeLog, address


@pytest.fixture
def fast(harness):
    server = Provider()
    harness.models.fast = Model("openai/gpt-4o-mini", server.base("openai"), KEY)
    yield server
    server.stop()


@pytest.fixture
def say(harness, repository):
    async def say(text, **options):
        return (await harness.say(text, working_in(repository, **options))).reply

    return say


def cited_text(harness, source):
    chat, address = source.split()
    assert chat == harness.tree.info().id
    return Chat(harness.tree.info(), harness.tree.nodes()).block(address).text


async def background_work(harness):
    await asyncio.gather(*harness.chat.session.memory.tasks)


async def test_an_added_fact_cites_its_block_and_is_in_the_next_request(
    harness, provider, say, memory
):
    provider.will(calls("memory_add", text="Heights are in metres.", quote="never feet"), "Noted.")
    await say("We use metres here, never feet.")

    before, after = (request["messages"][0]["content"] for request in provider.requests)
    [fact] = memory.project.facts()
    assert "memory" not in before and not any("memory" in name for name in provider.tools)
    assert f"- [{fact.id}] Heights are in metres." in after and "sources" not in after
    assert cited_text(harness, fact.sources[0]) == "We use metres here, never feet."
    assert "We use metres here, never feet." in await say("/memory show 1")

    provider.will(calls("memory_delete", id=fact.id), "Forgotten.")
    await say("That has changed.")
    assert "Heights" not in provider.requests[-1]["messages"][0]["content"]


async def test_a_fact_with_no_quote_cites_its_call_and_a_false_source_is_refused(harness):
    added = await harness.call("memory_add", text="Be brief.")
    assert added["set"] == "user" and "Be brief." in cited_text(harness, added["sources"][0])
    refused = await harness.call("memory_add", text="Use feet.", quote="Use feet")
    assert "No earlier message" in refused["message"]
    source = f"{harness.tree.info().id} ffffffff.b0"
    assert (await harness.call("memory_add", text="Use feet.", source=source))["error"]
    assert (await harness.call("memory_list"))["facts"] == [added]
    assert (await harness.call("memory_search", query="brief"))["facts"] == [added]


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"write": ("src/**",)}, "may not be written"), ({"yes": False}, "needs a person's approval")],
)
async def test_the_scope_and_approvals_hold_for_the_projects_facts(
    harness, repository, memory, options, reason
):
    fact = add(memory, "Use metres.")
    steps = step("memory_add", text="Use feet."), step("memory_delete", id=fact.id)
    for each in steps:
        await harness.play(each, permissions=working_in(repository, **options))
        assert reason in harness.results[-1]["message"]
    assert texts(memory) == ["Use metres."]


async def test_a_fact_from_the_archive_stays_out_of_git_and_needs_consent(
    harness, provider, say, repository, memory, home, run, monkeypatch
):
    log = ClaudeLog()
    asked = log.user("The gauge at Dover reads low.")
    log.write(home)
    run("index")
    adding = step("memory_add", text="Dover reads low.", source=f"{log.name} {address(asked)}")
    await harness.play(adding, permissions=working_in(repository))
    [fact] = memory.facts()
    assert (fact.set, fact.from_archive) == ("user", True)
    assert "The gauge at Dover" in await say(f"/memory show {fact.id}")

    await say("/new")
    monkeypatch.setattr(Model, "is_remote", True)
    provider.will("Hello.", "Hello.")
    await say("Hello")
    assert "Dover" not in provider.sent
    await say("Hello", allow_remote=True)
    assert "Dover reads low." in provider.sent


async def test_corrections_are_offered_and_only_the_accepted_are_kept(say, memory, home, run):
    said = ["please add some tests", "Never edit the charts by hand.", "Always use metres here."]
    for number, session in enumerate(("aaaaaaaa", "bbbbbbbb")):
        log = ClaudeLog(session, start=START + number * 9000)
        for request in ("Draw the chart.", *said[: 1 + 2 * number]):
            log.turn(request)
        log.write(home)
    run("index")
    with pytest.raises(FieldtermError, match="suggest first"):
        await say("/memory accept all")

    offer = await say("/memory suggest")
    assert " 1  Add tests with each change.\n    Said in two chats" in offer
    assert texts(memory) == []
    with pytest.raises(FieldtermError, match="1, 2, 3"):
        await say("/memory accept 1 4")
    await say("/memory accept 1")
    await say("/memory dismiss 3")
    assert texts(memory) == ["Add tests with each change."]
    assert (await say("/memory show 1")).count("please add some tests") == 2
    assert (await say("/memory suggest tides")).splitlines()[1::2] == [f" 1  {said[1]}"]

    assert not memory.project.path.exists()
    await say("/memory share 1")
    [shared] = memory.facts()
    assert (shared.set, len(shared.sources)) == ("project", 2)
    assert str(home) not in (memory.project.path / f"{shared.id}.md").read_text()


async def test_the_person_adds_lists_finds_and_deletes(harness, say, memory):
    assert "Nothing is remembered" in await say("/memory")
    assert "for this checkout" in await say("/memory add Use metres.")
    [fact] = memory.facts()
    assert "Use metres." in cited_text(harness, fact.sources[0])
    assert f"Yours, for here only\n  {fact.id}  Use metres." in await say("/memory")
    assert await say("/memory search metre") == f"{fact.id}  Use metres."
    await say("/memory delete 1")
    for text, problem in (("delete 1", "no fact '1'"), ("add", "Write /memory"), ("x y", "Write")):
        with pytest.raises(FieldtermError, match=problem):
            await say(f"/memory {text}")


async def compact(harness, provider, fast, say, extraction):
    provider.will("word " * 600, "Done.")
    await say("Use metres, and draw the chart.")
    request = harness.tree.requests(harness.tree.head)[0].id
    await say("Go on.")
    fast.will(f"## Constraints\n- Use metres. [{request}.b0]", extraction)
    assert "is now about" in await say("/compact")


async def test_compaction_extracts_facts_without_waiting_for_them(
    harness, provider, fast, say, memory
):
    memory.delete([add(memory, "Charts are blue.", "user")])
    found = [("Heights are in metres.", 1), ("Charts are blue.", 1), ("Nobody said this.", 9)]
    reply = json.dumps([{"text": text, "point": point} for text, point in found])
    release = threading.Event()
    await compact(harness, provider, fast, say, ModelReply(f"```json\n{reply}\n```", wait=release))
    provider.will("Still here.", "Yes.")
    assert await say("Are you there?") == "Still here." and texts(memory) == []

    release.set()
    await background_work(harness)
    [fact] = memory.facts()
    assert (fact.text, fact.set, fact.only_in) == ("Heights are in metres.", "user", memory.here)
    assert cited_text(harness, fact.sources[0]) == "Use metres, and draw the chart."
    await say("And now?")
    assert f"Remembered {fact.id}" in harness.notes and fact.text in provider.sent


@pytest.mark.parametrize("reply", ["I cannot say.", ErrorReply(500)])
async def test_a_failed_extraction_is_only_noted(harness, provider, fast, say, reply):
    await compact(harness, provider, fast, say, reply)
    await background_work(harness)
    provider.will("Fine.")
    assert await say("Next.") == "Fine." and "Memory was not updated" in harness.notes


async def test_the_setting_turns_the_background_work_off(harness, provider, fast, say, memory):
    save_setting("auto_memory", False)
    add(memory, "Use feet.", "user")
    add(memory, "Use metres.", "user")
    await compact(harness, provider, fast, say, "[]")
    await background_work(harness)
    assert len(fast.requests) == 1


async def test_consolidation_runs_at_a_start_once_a_day_and_never_twice_at_once(
    harness, provider, fast, say, memory
):
    old = [add(memory, f"Use {unit}.", "user", sources=(f"c {unit}.b0",)) for unit in ("ft", "m")]
    shared = [add(memory, text) for text in ("Be brief.", "Be short.")]
    merges = [
        {"text": "Use metres.", "replaces": [fact.id for fact in old]},
        {"text": "Say nothing.", "replaces": [fact.id for fact in shared]},
    ]
    release = threading.Event()
    fast.will(ModelReply(json.dumps(merges), wait=release))
    provider.will("Hello.")
    await say("Hello")
    await eventually(lambda: fast.requests)
    assert await say("/memory maintain") == "Memory is being consolidated already."
    release.set()
    await background_work(harness)

    assert texts(memory) == ["Be brief.", "Be short.", "Use metres."]
    merged = memory.facts()[-1]
    assert (merged.sources, merged.replaces) == (("c m.b0", "c ft.b0"), ("Use ft.", "Use m."))

    client = harness.chat.session.memory.client
    assert await consolidate(memory, client, None, is_asked=False) is None
    for stamp in (cache_folder() / "memory").iterdir():
        os.utime(stamp, (stamp.stat().st_mtime - 24 * 3600,) * 2)
    assert await consolidate(memory, client, None, is_asked=False) == []

    fast.will(json.dumps([{"text": "Be brief.", "replaces": [fact.id for fact in shared]}]))
    assert "Be short." in await say("/memory maintain")
    assert texts(memory) == ["Be brief.", "Use metres."]
