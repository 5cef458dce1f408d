import base64
import codecs
import json
from hashlib import sha256

import pytest

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources.gemini import READER
from fieldterm.chatlog.tool_text import split_tool_text
from tests.chatlog.specimens.gemini import (
    CONTEXT,
    HEADER,
    SESSION,
    call,
    reply,
    response,
    snapshot,
    tokens,
    user,
    write_log,
)
from tests.support import read_file, said

OLD_NAME = "session-2026-03-01T09-00-5eed0001.json"
Q1, R1 = user("q1", "Pick a fruit"), reply("r1", "Plum")
Q2, R2 = user("q2", "Why?"), reply("r2", "Ripe")
SUMMARY = user("s1", "<scratchpad>hm</scratchpad>\n<state_snapshot>Fruit</state_snapshot>")
GOT_IT = reply("a1", [{"text": "Got it. Noted."}])


@pytest.fixture
def chat_from(tmp_path):
    return lambda *records, **options: read_file(write_log(tmp_path, *records, **options)).chat


def words(blocks):
    return [b.text if b.kind != "summary" else "SUMMARY" for b in blocks if b.kind != "context"]


def copy(message, new_id):
    return {**message, "id": new_id}


def results(chat):
    return [split_tool_text(block)[1] for block in chat.blocks() if block.tool]


def test_both_layouts_give_the_same_addresses(chat_from):
    log, document = chat_from(Q1, R1), chat_from(Q1, R1, name="session-other.json")
    assert log.info.id == document.info.id and log.info.name == "orchard/5eed0001"
    assert list(log.nodes) == list(document.nodes) == [short_id("q1"), short_id("r1")]
    assert READER.resume_command(log.info) == ["gemini", "--resume", SESSION]


def test_a_rewind_is_a_branch(chat_from):
    chat = chat_from(Q1, R1, Q2, R2, {"$rewindTo": "q2"}, snapshot(Q1, R1), user("q3", "Another"))
    assert words(chat.branch()) == ["Pick a fruit", "Plum", "Another"]
    assert words(chat.branch(short_id("r2"))) == ["Pick a fruit", "Plum", "Why?", "Ripe"]


def test_a_rewind_to_an_unknown_id_starts_afresh_and_loses_nothing(chat_from):
    chat = chat_from(Q1, R1, {"$rewindTo": "nothing"}, Q2)
    assert words(chat.branch()) == ["Why?"] and len(chat.nodes) == 3


def test_a_snapshot_that_ends_early_is_a_branch(chat_from):
    chat = chat_from(Q1, R1, Q2, snapshot(Q1, R1), user("q3", "Another"))
    assert words(chat.branch()) == ["Pick a fruit", "Plum", "Another"] and len(chat.tips()) == 2


def test_notices_that_a_snapshot_leaves_out_are_no_branch(chat_from):
    note = {"id": "i1", "type": "info", "content": "Cancelled."}
    error = {"id": "x1", "type": "error", "content": "Quota."}
    chat = chat_from(Q1, note, R1, error, snapshot(Q1, R1), Q2)
    assert [b.kind for b in chat.branch()] == ["user", "status", "reply", "failure", "user"]
    assert len(chat.tips()) == 1


def test_messages_that_only_a_snapshot_has_take_their_place(chat_from):
    chat = chat_from(Q1, R1, snapshot(CONTEXT, Q1, R1, Q2), R2)
    assert [b.kind for b in chat.branch()] == ["context", "user", "reply", "user", "reply"]
    assert len(chat.tips()) == 1


def test_a_snapshot_does_not_replace_what_was_written(chat_from):
    first = reply("r1", "Plum", thoughts=[{"subject": "Fruit", "description": "Any will do."}])
    again = {**first, "content": [{"text": "**Fruit** Plum", "thought": True}, {"text": "Plum"}]}
    chat = chat_from(
        Q1,
        {**first, "toolCalls": [call("c1", "whole")]},
        snapshot(Q1, {**again, "toolCalls": [call("c1", "<tool_output_masked>")]}),
    )
    assert said(chat.branch())[1:3] == [("thinking", "**Fruit**\nAny will do."), ("reply", "Plum")]
    assert results(chat) == ["whole"]


def test_a_compression_keeps_the_earlier_turns_and_doubles_none(chat_from):
    again, yes = copy(Q2, "q3"), copy(R2, "r3")
    kept = snapshot(CONTEXT, SUMMARY, GOT_IT, copy(again, "k1"), copy(yes, "k2"))
    chat = chat_from(snapshot(CONTEXT), Q1, R1, Q2, R2, again, yes, kept, user("q4", "Go"), kept)
    history = ["Pick a fruit", "Plum", "Why?", "Ripe", "Why?", "Ripe", "SUMMARY"]
    assert words(chat.branch()) == history
    assert words(chat.blocks()) == [*history, "Go"]


def test_a_rewind_can_aim_at_a_turn_that_a_compression_kept(chat_from):
    chat = chat_from(
        *(snapshot(CONTEXT), Q1, R1, Q2, R2),
        snapshot(CONTEXT, SUMMARY, GOT_IT, copy(Q2, "k1"), copy(R2, "k2")),
        {"$rewindTo": "k1"},
        snapshot(CONTEXT, SUMMARY, GOT_IT),
        user("q3", "Another"),
    )
    assert words(chat.branch()) == ["Pick a fruit", "Plum", "Another"]


def test_a_second_compression_and_a_restatement_under_new_ids(chat_from):
    later = user("s2", "<state_snapshot>More</state_snapshot>")
    q3, r3 = user("q3", "More"), reply("r3", "Pear")
    chat = chat_from(
        *(Q1, R1, snapshot(copy(Q1, "m1"), copy(R1, "m2")), Q2, R2),
        *(snapshot(SUMMARY, GOT_IT, copy(Q2, "k1"), copy(R2, "k2")), q3, r3),
        snapshot(*(copy(m, f"n{n}") for n, m in enumerate((SUMMARY, GOT_IT, Q2, R2, q3, r3)))),
        snapshot(later, copy(GOT_IT, "a2"), copy(q3, "k3"), copy(r3, "k4")),
    )
    expected = ["Pick a fruit", "Plum", "Why?", "Ripe", "SUMMARY", "More", "Pear", "SUMMARY"]
    assert words(chat.branch()) == words(chat.blocks()) == expected


def test_patches_edit_remove_and_reorder(chat_from):
    edit = {"id": "r1", "toolCalls": [{"id": "c1", "result": [response("c1", "late")]}]}
    chat = chat_from(
        *(Q1, {**R1, "toolCalls": [call("c1")]}, Q2, R2, user("q3", "Last")),
        {"$patch": {"id": "q1", "content": "Pick one"}},
        {"$patch": {"updates": [edit], "removeIds": ["r2"], "orderIds": ["q3", "q2"]}},
    )
    assert words(b for b in chat.branch() if not b.tool) == ["Pick one", "Plum", "Last", "Why?"]
    assert results(chat) == ["late"] and short_id("r2") in chat.nodes


def test_a_rewritten_reply_counts_once_with_its_last_tokens(chat_from):
    paid = {**R1, "tokens": tokens(100, 5, cached=30, thoughts=20, tool=4, total=129)}
    chat = chat_from(Q1, {**R1, "tokens": tokens(1, 1)}, paid, {**R1, "tokens": None})
    usage = chat.nodes[chat.head].usage
    assert words(chat.blocks()) == ["Pick a fruit", "Plum"]
    assert (usage.input, usage.cache_read, usage.output) == (74, 30, 25)


def test_chats_that_share_message_ids_each_count_their_tokens(archive, tmp_path):
    for name in "ab":
        header, paid = {**HEADER, "sessionId": name}, {**R1, "tokens": tokens(9, 2)}
        write_log(tmp_path, Q1, paid, header=header, name=f"session-{name}.jsonl")
    index(archive, [tmp_path])
    assert [chat.input_tokens for chat in archive.chats()] == [9, 9]


def test_each_result_is_shown_once_with_its_own_call(chat_from):
    both = [response("c1", "one"), response("c2", "two")]
    calls = [call("c1", result=both), call("c2", result=both), call("c3")]
    echo = user("e1", [*both, response("c3", "three"), response("c9", "stray")])
    chat = chat_from(Q1, reply("r1", "", toolCalls=calls), echo)
    assert results(chat) == ["one", "two", "three", "stray"]
    assert [block.kind for block in chat.blocks()] == ["user", *["tool"] * 4]


def test_tools_have_a_family_and_can_fail(chat_from):
    refused = [{"functionResponse": {"id": "c4", "response": {"error": "No such file"}}}]
    calls = [
        call("c1", "Output: no\nExit Code: 2", "run_shell_command", status="success"),
        call("c2", "Output: yes\nExit Code: 0", "run_shell_command", status="success"),
        call("c3", "Done", "write_file", args={"file_path": "a.py"}),
        call("c4", name="read_file", result=refused, status="error"),
        call("c5", name="mine", status="cancelled", resultDisplay="Stopped"),
    ]
    chat = chat_from(Q1, reply("r1", "", toolCalls=calls))
    assert [(b.tool.family, b.failed, b.tool.changed) for b in chat.blocks() if b.tool] == [
        ("computing", True, ()),
        ("computing", False, ()),
        ("editing", False, ("a.py",)),
        ("reading", True, ()),
        ("other", True, ()),
    ]
    assert results(chat)[3:] == ["No such file", "Stopped"]


def test_only_what_was_typed_is_a_request(tmp_path):
    picture = {"inlineData": {"mimeType": "image/png", "data": base64.b64encode(b"png").decode()}}
    pasted = "--- Content from referenced files ---\nplums"
    read = read_file(
        write_log(
            tmp_path,
            user("q1", [{"text": "<hook_context>h</hook_context>"}, {"text": "See"}, picture]),
            user("q2", [{"text": "Read @a"}, {"text": pasted}]),
            user("q3", "Review it all, carefully.", displayContent=[{"text": "/review"}]),
        )
    )
    assert said(read.chat.blocks()) == [
        *(("user", "See"), ("context", "<hook_context>h</hook_context>")),
        *(("user", "Read @a"), ("context", pasted)),
        *(("user", "/review"), ("context", "Review it all, carefully.")),
    ]
    assert list(read.blobs.values()) == [b"png"]


def test_the_title_is_the_latest_summary_even_after_a_second_header(chat_from):
    assert chat_from(Q1, {"$set": {"summary": "Fruit"}}, HEADER, R1).info.title == "Fruit"


def test_a_file_with_only_the_context_is_no_chat(archive, tmp_path):
    write_log(tmp_path, snapshot(CONTEXT))
    report = index(archive, [tmp_path])
    assert (report.chats, report.skipped) == (0, [])


def test_a_resumed_document_gives_way_to_its_log(archive, tmp_path):
    document = write_log(tmp_path, Q1, R1, name=OLD_NAME)
    index(archive, [tmp_path])
    log = write_log(tmp_path, Q1, R1, Q2)
    index(archive, [tmp_path])
    (chat,) = archive.chats()
    assert (chat.path, chat.user_turns, read_file(document).chats) == (str(log), 2, [])


def test_a_half_written_or_deleted_document_keeps_its_last_reading(archive, tmp_path):
    path = write_log(tmp_path, Q1, R1, name=OLD_NAME)
    index(archive, [tmp_path])
    path.write_bytes(path.read_bytes()[:-40])
    (skip,) = index(archive, [tmp_path]).skipped
    assert "not valid JSON" in skip.reason
    path.unlink()
    index(archive, [tmp_path])
    assert words(archive.load(archive.chats()[0].id).branch()) == ["Pick a fruit", "Plum"]


@pytest.mark.parametrize("named", [True, False])
def test_a_sub_agent_is_linked_by_its_id_or_by_its_time(tmp_path, named):
    def child(name, minute, parent=SESSION):
        start = f"2026-03-01T09:{minute}:00Z"
        header = {**HEADER, "sessionId": name, "kind": "subagent", "startTime": start}
        path = write_log(tmp_path, Q1, R1, header=header, name=f"{parent}/{name}.jsonl")
        return read_file(path).chat

    _, ours, namesake = child("early0", "01"), child("abc123", "06"), child("abc123", "06", "other")
    started = call("c1", "Subagent 'mine' finished.", "mine", timestamp="2026-03-01T09:07:00Z")
    started |= {"agentId": "abc123"} if named else {}
    asked = {**Q1, "timestamp": "2026-03-01T09:05:00Z"}
    parent = read_file(write_log(tmp_path, asked, reply("r1", "", toolCalls=[started]))).chat
    assert parent.branch()[-1].tool.child == ours.info.id != namesake.info.id
    assert ours.info.parent == parent.info.id and READER.resume_command(ours.info) == []
    assert said(ours.blocks()) == [("context", "Pick a fruit"), ("reply", "Plum")]


def test_a_session_id_never_names_a_folder_elsewhere(tmp_path):
    header = {**HEADER, "sessionId": "../../elsewhere"}
    started = reply("r1", "", toolCalls=[call("c1", "done", "invoke_agent")])
    read = read_file(write_log(tmp_path, Q1, started, header=header))
    assert not any("elsewhere" in str(path) for path in read.reading.companions)
    assert READER.resume_command(read.chat.info) == []


@pytest.mark.parametrize("clue", ["marker", "name", "hash", "context", "none"])
def test_the_working_directory_is_found_beside_the_chat(tmp_path, clue):
    folder = "/farm/north field"
    hashed = {**HEADER, "projectHash": sha256(folder.encode()).hexdigest()}
    listed = user("ctx", f"<session_context>\n  - /farm/other\n  - {folder}\n</session_context>")
    header = hashed if clue in ("hash", "context") else HEADER
    path = write_log(tmp_path, CONTEXT if clue == "hash" else listed, Q1, header=header)
    if clue == "marker":
        (path.parent.parent / ".project_root").write_text(f"{folder}\r\n")
    elif clue in ("name", "hash"):
        projects = {"/farm/other": "other", folder: "orchard" if clue == "name" else "renamed"}
        (tmp_path / "projects.json").write_text(json.dumps({"projects": projects}))
    assert read_file(path).chat.info.folder == ("" if clue == "none" else folder)


@pytest.mark.parametrize("moved", [False, True])
def test_chats_are_found_and_the_other_files_pass_quietly(archive, home, monkeypatch, moved):
    top = home / "elsewhere" if moved else home
    if moved:
        monkeypatch.setenv("GEMINI_CLI_HOME", str(top))
    path = write_log(top / ".gemini", Q1, R1)
    leftover = path.read_text().replace(SESSION, "another")
    for name in (f"chats/{path.name}.tmp-41", f"chats/{path.name}.unreadable-7"):
        (path.parent.parent / name).write_text(leftover)
    for name in ("logs.json", "checkpoint-a.json", "activity.jsonl"):
        (path.parent.parent / name).write_text('[{"sessionId": "x", "type": "user"}]\n')
    report = index(archive)
    assert (report.chats, report.skipped) == (1, [])


@pytest.mark.parametrize("name", [OLD_NAME, f"{OLD_NAME}l"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_reads_the_same(tmp_path, name, encoding):
    path = write_log(tmp_path, Q1, reply("r1", "half \ud83d"), name=name)
    ending = '{"id": "q2", "ty' if path.suffix == ".jsonl" else ""
    path.write_bytes(codecs.encode(path.read_text().replace("\n", "\r\n") + ending, encoding))
    read = read_file(path)
    assert (words(read.chat.branch()), read.reading.skipped) == (
        ["Pick a fruit", "half \ufffd"],
        [],
    )


def test_a_log_that_only_quotes_a_header_is_not_claimed(tmp_path):
    assert not READER.claims(tmp_path / "a.jsonl", json.dumps({"result": HEADER}).encode())


def test_damage_is_reported_and_unknown_things_are_counted(tmp_path):
    odd = {"id": "o1", "type": "musing", "content": "Hm"}
    path = write_log(tmp_path, Q1, {"$new": 1}, odd, reply("r1", [{"text": "Plum"}, {"film": 1}]))
    path.write_text(path.read_text()[9:] + json.dumps({"$set": {"sessionId": SESSION}}))
    read = read_file(path)
    assert words(read.chat.branch()) == ["Pick a fruit", "Plum"]
    assert read.reading.skipped[0].startswith("line 1: ") and read.chat.info.source_id == SESSION
    assert set(read.reading.unknown) == {"record $new", "message musing", "part film"}


def test_the_samples_agree_with_a_count_of_their_raw_records(archive, samples):
    assert index(archive, [samples / "gemini"]).skipped == []
    chats = {chat.path: chat for chat in archive.chats(sub_agents=True)}
    for path in (samples / "gemini").resolve().rglob("*.json*"):
        if path.suffix == ".json":
            records = json.loads(path.read_text())["messages"]
        else:
            records = map(json.loads, path.read_text().splitlines())
        raw = {record["id"]: record for record in records if "id" in record}.values()
        paid = [record["tokens"] for record in raw if record.get("tokens")]
        asked = [r["content"][0] for r in raw if r["type"] == "user" and "text" in r["content"][0]]
        replies = [r["content"].strip() for r in raw if r["type"] == "gemini" and r["content"]]
        chat = chats[str(path)]
        assert chat.user_turns == (0 if chat.parent else len(asked))
        assert [b.text for b in archive.load(chat.id).blocks() if b.kind == "reply"] == replies
        assert chat.tool_calls == sum(len(record.get("toolCalls", ())) for record in raw)
        assert chat.input_tokens == sum(each["input"] for each in paid)
        assert chat.output_tokens == sum(each["total"] - each["input"] for each in paid)
        assert chat.branches == 1 + path.read_text().count('"$rewindTo"')
    (agent,) = (chat for chat in chats.values() if chat.parent)
    assert agent.id in {
        block.tool.child for block in archive.load(agent.parent).blocks() if block.tool
    }
