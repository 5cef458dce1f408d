"""What takes several files, or the archive: titles, tokens, sub-agents and the real samples."""

import codecs
import copy
import json

import pytest

from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.search import parse_query, search
from tests.claude_logs import ClaudeLog
from tests.support import said


@pytest.fixture
def add(archive, home):
    """Write and index these logs; returns what the archive says of the first."""

    def add(*logs):
        for log in logs:
            log.write(home)
        assert index(archive).skipped == []
        return archive.find(logs[0].name)

    return add


def fork_of(log, **fields):
    fork = ClaudeLog("bbbbbbbb", start=log.time)
    fork.records = [copy.deepcopy(r) | {"sessionId": fork.session} | fields for r in log.records]
    fork.last = log.last
    return fork


def child_of(archive, info):
    (tool,) = [block.tool for block in archive.load(info.id).branch() if block.tool]
    return archive.get(tool.child)


@pytest.mark.parametrize("place", [".claude", ".config/claude", "chosen"])
def test_logs_are_found_in_their_usual_places(archive, home, monkeypatch, place):
    log = ClaudeLog()
    log.turn("Hello")
    log.write(home / "made")
    (home / place).parent.mkdir(exist_ok=True)
    (home / "made/.claude").rename(home / place)
    if place == "chosen":
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", "~/chosen")
    assert index(archive).chats == 1


def test_each_kind_of_title_beats_the_one_before(add):
    log = ClaudeLog()
    log.user("<system-reminder>Be brief.</system-reminder>")
    log.user("<command-name>/clear</command-name>")
    answer = log.turn("First request")
    assert add(log).title == "First request"
    log.note("summary", summary="A summary", leafUuid=answer)
    assert add(log).title == "A summary"
    log.note("ai-title", aiTitle="Made up")
    assert add(log).title == "Made up"
    log.note("custom-title", customTitle="Chosen")
    log.note("custom-title", customTitle="Chosen\nagain")
    log.note("ai-title", aiTitle="Made up later")
    assert add(log).title == "Chosen again"


@pytest.mark.parametrize("order", ["together", "summary first", "summary last"])
def test_a_summary_titles_the_chat_that_holds_its_leaf(add, archive, order):
    old, new = ClaudeLog(), ClaudeLog("bbbbbbbb")
    new.note("summary", summary="About the old one", leafUuid=old.turn("Old request"))
    new.turn("New request")
    for logs in {"together": [[old, new]], "summary first": [[new], [old]]}.get(
        order, [[old], [new]]
    ):
        add(*logs)
    titles = {chat.name: chat.title for chat in archive.chats()}
    assert titles == {old.name: "About the old one", new.name: "New request"}


def test_a_reply_counts_once_with_its_largest_output(add):
    log = ClaudeLog()
    usage = {"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300}
    for output in (2, 50, 7):
        log.reply("Part", id="m", usage=usage | {"output_tokens": output})
    log.add("progress", data={"message": {"usage": {"output_tokens": 999}}})
    log.result(log.call("Task"), "Done", toolUseResult={"usage": {"output_tokens": 999}})
    info = add(log)
    assert (info.input_tokens, info.output_tokens) == (321, 50)


def test_absurd_token_counts_do_not_cost_the_chat(add):
    log = ClaudeLog()
    log.reply("One", usage=(10**30, -5))
    log.reply("Two", usage=(3.0, 4))
    info = add(log)
    assert (info.blocks, info.input_tokens, info.output_tokens) == (2, 3, 4)


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("pointer", [{}, {"forkedFrom": {"sessionId": "aaaaaaaa"}}])
def test_shared_history_counts_once_across_forks(add, archive, together, pointer):
    log = ClaudeLog()
    log.user("Shared request")
    log.reply("Shared", usage=(100, 10))
    fork = fork_of(log, **pointer)
    fork.user("Own request")
    fork.reply("Own", usage=(5, 1))
    for logs in [[log, fork]] if together else [[fork], [log]]:
        add(*logs)
    spent = {c.name: (c.input_tokens, c.output_tokens, c.blocks) for c in archive.chats()}
    assert spent == {log.name: (100, 10, 2), fork.name: (5, 1, 4)}
    assert len(search(archive, parse_query("shared request"))) == 1


def with_sub_agent():
    log, agent = ClaudeLog(), ClaudeLog(agent="abc12345f")
    log.user("Delegate")
    call = log.call("Task", prompt="Count the buoys")
    log.result(call, "Nine", toolUseResult={"agentId": agent.agent})
    agent.user("Count the buoys")
    agent.reply("Nine buoys.", usage=(40, 4))
    return log, agent


@pytest.mark.parametrize(
    "folder", ["{session}/subagents", "{session}/subagents/workflows/run1", "."]
)
def test_a_sub_agent_file_nests_under_its_call(add, archive, home, folder):
    log, agent = with_sub_agent()
    folder = log.path(home).parent / folder.format(session=log.session)
    folder.mkdir(parents=True)
    (folder / agent.path(home).name).write_bytes(agent.data())
    (folder / "journal.jsonl").write_text('{"event": "started"}\n')
    info = add(log)
    child = child_of(archive, info)
    assert (child.parent, child.output_tokens, info.output_tokens) == (info.id, 4, 0)
    assert said(archive.load(child.id).branch()) == [
        ("context", "Count the buoys"), ("reply", "Nine buoys."),
    ]  # fmt: skip
    assert [chat.id for chat in archive.chats()] == [info.id]


def test_inline_sub_agents_nest_under_their_own_calls(add, archive):
    log = ClaudeLog()
    log.user("Delegate")
    calls = [log.call("Task", id="m", prompt=f"Count the {what}") for what in ("gulls", "buoys")]
    buoys = log.user("Count the buoys", parent=None, isSidechain=True)
    gulls = log.user("Count the gulls", parent=None, isSidechain=True)
    log.reply("Nine buoys.", parent=buoys, isSidechain=True)
    log.result(calls[1], "Nine")
    log.reply("Two gulls.", parent=gulls, isSidechain=True)
    info = add(log)
    request, *tools = archive.load(info.id).branch()
    answers = [archive.load(block.tool.child).branch()[-1].text for block in tools]
    assert (request.text, answers, info.branches) == ("Delegate", ["Two gulls.", "Nine buoys."], 1)


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_a_meta_file_that_comes_later_titles_the_sub_agent(add, home, mark):
    log, agent = with_sub_agent()
    assert add(agent, log).title == "Nine buoys."
    sidecar = agent.path(home).with_suffix(".meta.json")
    sidecar.write_bytes(mark + json.dumps({"description": "Buoy count"}).encode())
    assert add(agent).title == "Buoy count"


def test_a_sub_agent_in_a_worktree_stays_in_its_project(add, archive):
    log, agent = with_sub_agent()
    for record in agent.records:
        record["cwd"] += "/.claude/worktrees/agent-abc12345"
    assert child_of(archive, add(log, agent)).name == "tides/agent-abc12345"


def test_a_fork_still_reaches_the_sub_agents_that_it_copied(add, archive):
    log, agent = with_sub_agent()
    fork = fork_of(log, forkedFrom={"sessionId": log.session})
    assert child_of(archive, add(fork, log, agent)).name == agent.name


def test_files_with_nothing_to_read_are_normal(archive, home):
    empty, summaries, starting = (ClaudeLog(letter * 8) for letter in "abc")
    stub = ClaudeLog(agent="abc")
    summaries.note("summary", summary="Of a deleted chat", leafUuid="gone")
    stub.user("Warmup")
    for log in (empty, summaries, stub):
        log.write(home)
    starting.write(home, b'{"parentUu')
    report = index(archive)
    assert (report.chats, report.sub_agents, report.skipped) == (0, 1, [])
    assert archive.find(stub.name).user_turns == 0


def test_renamed_logs_keep_their_names_and_stay_apart(archive, home):
    for number, name in enumerate(["a/session-1.jsonl", "a/session-2.jsonl", "b/session-1.jsonl"]):
        log = ClaudeLog(str(number) * 8, project=name[0])
        log.turn(name)
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_bytes(log.data())
    index(archive, [home / "a", home / "b"])
    titles = {chat.name + ".jsonl": chat.title for chat in archive.chats()}
    assert len(titles) == 3 and all(name == title for name, title in titles.items())


@pytest.fixture
def sample(archive, samples):
    assert index(archive, [samples / "claude-code"]).skipped == []
    return lambda name: archive.load(archive.find(name).id)


def test_only_the_rewound_sample_has_branches(sample, archive):
    forked = {c.source_id[:8]: c.branches for c in archive.chats(sub_agents=True) if c.branches > 1}
    assert (forked, len(archive.chats()), len(archive.chats(True))) == ({"03eb5929": 2}, 5, 8)
    chat = sample("03eb5929")
    left = [b for b in chat.blocks() if b.kind == "user" and node_of(b.address) not in chat.on_head]
    phrase = " ".join(left[0].text.split()[:6])
    assert [hit.address for hit in search(archive, parse_query(f'"{phrase}"'))] == [left[0].address]


def test_sample_tokens_and_calls_match_a_plain_count(sample, archive):
    for info in archive.chats(sub_agents=True):
        with open(info.path, "rb") as file:
            messages = [r["message"] for r in map(json.loads, file) if r["type"] == "assistant"]
        outputs = {}
        for message in messages:
            output = message["usage"]["output_tokens"]
            outputs[message["id"]] = max(output, outputs.get(message["id"], 0))
        calls = sum(item["type"] == "tool_use" for m in messages for item in m["content"])
        assert (info.output_tokens, info.tool_calls) == (sum(outputs.values()), calls)


def test_sample_sub_agents_pictures_compaction_and_failures(sample, archive):
    chat = sample("ef958aa1")
    children = [archive.get(b.tool.child) for b in chat.branch() if b.tool and b.tool.child]
    assert len(children) == 6
    assert [(c.parent, c.project) for c in children if c] == [(chat.info.id, chat.info.project)] * 2
    images = [image for block in sample("4379d1bf").blocks() for image in block.images]
    assert archive.image_bytes(images[0]).startswith(b"\x89PNG")
    assert [block.kind for block in sample("727af0e3").branch()][:4] == [
        "user", "reply", "status", "summary",
    ]  # fmt: skip
    assert [block.kind for block in sample("f8814b3b").branch()] == ["user", "failure"] * 2
