import base64
import codecs
import json
import sqlite3
from contextlib import closing

import pytest
import zstandard

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources.codex import READER
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared import json_lines
from fieldterm.chatlog.tool_text import split_tool_text
from tests.chatlog.sources.codex_builders import (
    amounts,
    as_bytes,
    call,
    event,
    header,
    item,
    line,
    message,
    output,
    paginated,
    tokens,
    turn,
    uuid,
    write_rollout,
)
from tests.support import read_file, said

ONE, TWO, THREE = turn(2, "one", "1", 1), turn(3, "two", "2", 2), turn(4, "three", "3", 3)
PLAIN = [header(uuid(1)), *ONE, *TWO]
SAID = [("user", "one"), ("reply", "1"), ("user", "two"), ("reply", "2")]


@pytest.fixture
def read(tmp_path):
    return lambda *lines: read_file(write_rollout(tmp_path, uuid(1), [header(uuid(1)), *lines]))


def requests(blocks):
    return [block.text for block in blocks if block.kind == "user"]


def spent(chat):
    usages = [node.usage for node in chat.nodes.values() if node.usage]
    inputs = sum(usage.input + usage.cache_read + usage.cache_write for usage in usages)
    return inputs, sum(usage.output for usage in usages)


def by_thread(archive):
    return {info.source_id: info for info in archive.chats(sub_agents=True)}


def a_day_later(lines):
    return [each | {"timestamp": "2026-03-02T10:00:00Z"} for each in lines]


def base(rollout, end):
    return {"thread_id": rollout, "end_ordinal_exclusive": end, "end_byte_offset": 0}


def test_events_do_not_repeat_the_text_and_instructions_are_left_out(read):
    chat = read(*ONE, *TWO).chat
    assert said(chat.branch()) == SAID
    assert (chat.info.folder, chat.info.name) == ("/srv/shop", "shop/00000001")
    assert [node.model for node in chat.nodes.values()] == ["", "gpt-test"] * 2
    assert READER.resume_command(chat.info) == ["codex", "resume", uuid(1)]


def test_the_flat_layout(tmp_path):
    context = message("user", "<environment_context>\n<cwd>/srv/old</cwd></environment_context>")
    items = [each["payload"] for each in (context, *ONE, *TWO) if each["type"] == "response_item"]
    first = {"id": "flat", "timestamp": "2025-08-01T00:00:00Z", "instructions": None}
    (path := tmp_path / "x.jsonl").write_bytes(as_bytes([first, {"record_type": "state"}, *items]))
    found = read_file(path)
    assert said(found.chat.branch())[1:] == SAID and not found.reading.unknown
    assert (found.chat.info.source_id, found.chat.info.folder) == ("flat", "/srv/old")


def test_the_layout_of_one_object(tmp_path):
    items = [each["payload"] for each in PLAIN if each["type"] == "response_item"]
    log = {"session": {"timestamp": "2025-04-20T00:00:00Z", "id": "s", "instructions": ""}}
    (path := tmp_path / "rollout-s.json").write_text(json.dumps(log | {"items": items}, indent=2))
    chat = read_file(path).chat
    assert said(chat.branch()) == SAID and chat.info.source_id == "s"


def test_a_repeated_ordinal_loses_nothing(tmp_path):
    lines = paginated([header(uuid(1)), *ONE]) + paginated(TWO, first=1)
    assert said(read_file(write_rollout(tmp_path, uuid(1), lines)).chat.branch()) == SAID


def test_compressed_and_archived_logs_are_found_under_codex_home(run, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    two_frames = zstandard.compress(as_bytes(PLAIN[:5])) + zstandard.compress(as_bytes(PLAIN[5:]))
    write_rollout(tmp_path, uuid(1), two_frames, suffix=".jsonl.zst")
    write_rollout(tmp_path, uuid(9), [header(uuid(9)), *THREE], "archived_sessions")
    assert run("index", "--quick", "--json").json["skipped"] == []
    assert sorted(chat["user_turns"] for chat in run("list", "--json").json) == [1, 2]


def test_compressing_keeps_addresses_and_the_plain_file_is_preferred(archive, tmp_path):
    plain = write_rollout(tmp_path, uuid(1), PLAIN)
    packed = write_rollout(
        tmp_path, uuid(1), zstandard.compress(as_bytes(PLAIN)), suffix=".jsonl.zst"
    )
    index(archive, [tmp_path])
    (before,) = archive.chats()
    nodes = archive.load(before.id).nodes.keys()
    plain.unlink()
    index(archive, [tmp_path])
    (after,) = archive.chats()
    assert (before.path, after.path) == (str(plain), str(packed)) and not after.source_gone
    assert archive.load(after.id).nodes.keys() == nodes


@pytest.mark.parametrize("rest", [zstandard.compress(as_bytes(TWO))[:-9], b"not a frame"])
def test_damaged_compression_is_reported_and_what_came_before_loads(tmp_path, rest):
    data = zstandard.compress(as_bytes([header(uuid(1)), *ONE])) + rest
    found = read_file(write_rollout(tmp_path, uuid(1), data, suffix=".jsonl.zst"))
    assert said(found.chat.branch()) == SAID[:2] and "compressed" in found.reading.skipped[0]


@pytest.mark.parametrize(
    "save",
    [
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.replace(b"\n", b"\r\n\r\n"),
        lambda data: data + b'{"timestamp": "2026',
        lambda data: data.decode().encode("utf-16"),
    ],
)
def test_encodings_and_line_ends_change_nothing(tmp_path, read, save):
    clean = read(*ONE, *TWO).chat
    found = read_file(write_rollout(tmp_path, uuid(1), save(as_bytes(PLAIN))))
    assert found.chat.nodes == clean.nodes and not found.reading.skipped


def test_a_record_joined_to_a_half_written_line_is_kept(tmp_path):
    data = as_bytes(PLAIN[:3]) + as_bytes([tokens(7)])[:90] + as_bytes(PLAIN[3:])
    found = read_file(write_rollout(tmp_path, uuid(1), data))
    assert said(found.chat.branch()) == SAID and len(found.reading.skipped) == 1


def test_a_log_without_its_header_goes_by_its_name(tmp_path):
    assert read_file(write_rollout(tmp_path, uuid(1), ONE)).chat.info.source_id == uuid(1)


def test_odd_characters(tmp_path):
    data = as_bytes([header(uuid(1)), message("user", "a\u2028b HALF")])
    path = write_rollout(tmp_path, uuid(1), data.replace(b"HALF", rb"\ud83d"))
    assert requests(read_file(path).chat.blocks()) == ["a\u2028b \ufffd"]


def test_rollbacks_add_up_and_count_only_live_requests(read):
    back = event("thread_rolled_back", num_turns=1)
    noise = [event("task_started", turn_id=uuid(5)), message("user", "<turn_aborted>Stopped")]
    chat = read(*ONE, *TWO, *THREE, *noise, back, back, *turn(6, "four", "4", 4)).chat
    assert requests(chat.branch()) == ["one", "four"]
    assert len(requests(chat.blocks())) == 4 and spent(chat) == (400, 40)
    assert read(*ONE, event("thread_rolled_back", num_turns=9)).chat.head is None


@pytest.mark.parametrize("turn_ids", [True, False])
def test_a_copying_fork_keeps_its_own_id_and_shared_tokens_count_once(archive, tmp_path, turn_ids):
    def kept(lines):
        return [each for each in lines if turn_ids or "turn_id" not in each["payload"]]

    copy = a_day_later([header(uuid(1)), *ONE])
    fork = [header(uuid(8), forked_from_id=uuid(1)), *copy, *turn(9, "other", "x", 2)]
    write_rollout(tmp_path, uuid(1), kept(PLAIN))
    write_rollout(tmp_path, uuid(8), kept(fork))
    index(archive, [tmp_path])
    chats = by_thread(archive)
    assert [chats[uuid(n)].input_tokens for n in (1, 8)] == [200, 100]
    assert requests(archive.load(chats[uuid(8)].id).branch()) == ["one", "other"]


def test_a_search_finds_copied_history_once(run, tmp_path):
    lines = [header(uuid(1)), *turn(2, "marmalade", "1", 1)]
    write_rollout(tmp_path, uuid(1), lines)
    fork = [header(uuid(8), forked_from_id=uuid(1)), *a_day_later([*lines, *TWO])]
    write_rollout(tmp_path, uuid(8), fork)
    run("index", "--quick", tmp_path)
    assert len(run("search", "marmalade", "--json").json) == 1


def test_forks_that_refer_to_their_history_are_followed_across_folders_and_compression(
    archive, tmp_path
):
    packed = zstandard.compress(as_bytes(paginated(PLAIN)))
    write_rollout(tmp_path, uuid(1), packed, "archived_sessions", ".jsonl.zst")
    second = [header(uuid(8), history_base=base(uuid(1), 9)), *turn(9, "b", "B", 2)]
    write_rollout(tmp_path, uuid(8), paginated(second, 9))
    third = [header(uuid(10), history_base=base(uuid(8), 18)), *turn(11, "c", "C", 3)]
    write_rollout(tmp_path, uuid(10), paginated(a_day_later(third), 18))
    assert index(archive, [tmp_path]).skipped == []
    chats = by_thread(archive)
    assert requests(archive.load(chats[uuid(10)].id).blocks()) == ["one", "b", "c"]
    assert [chats[uuid(n)].input_tokens for n in (1, 8, 10)] == [200, 100, 100]


def test_a_missing_base_is_reported_and_read_when_it_comes(archive, tmp_path):
    fork = [header(uuid(8), history_base=base(uuid(1), 9)), *turn(9, "b", "B", 2)]
    write_rollout(tmp_path, uuid(8), paginated(fork, 9))
    assert len(index(archive, [tmp_path]).skipped) == 1
    write_rollout(tmp_path, uuid(1), paginated(PLAIN))
    assert index(archive, [tmp_path]).skipped == []
    assert requests(archive.load(by_thread(archive)[uuid(8)].id).branch()) == ["one", "b"]


def test_a_base_that_points_to_itself_ends(tmp_path):
    lines = [header(uuid(1), history_base=base(uuid(1), 9)), *ONE]
    assert said(read_file(write_rollout(tmp_path, uuid(1), lines)).chat.branch()) == SAID[:2]


def test_a_revert_is_a_branch_of_the_same_chat(archive, tmp_path):
    later = header(uuid(1), history_base=base(uuid(1), 9), timestamp="2026-03-02T00:00:00Z")
    write_rollout(tmp_path, f"{uuid(1)}_{uuid(8)}", paginated([later, *turn(9, "b", "B", 2)], 9))
    write_rollout(tmp_path, uuid(1), paginated(PLAIN))
    index(archive, [tmp_path])
    (info,) = archive.chats()
    assert requests(archive.load(info.id).branch()) == ["one", "b"]
    assert (info.user_turns, info.branches, info.input_tokens) == (3, 2, 300)


@pytest.mark.parametrize("history", ["copied", "marked", "pointed to"])
def test_a_sub_agent_is_linked_and_has_only_its_own_work(archive, tmp_path, history):
    spawn = [call("c", "spawn_agent", "{}"), output("c", json.dumps({"agent_id": uuid(8)}))]
    parent = [header(uuid(1)), *turn(2, "one", "1", 1, *spawn)]
    marks = {
        "copied": {"forked_from_id": uuid(1)},
        "marked": {"subagent_history_start_ordinal": len(parent) + 1},
        "pointed to": {"history_base": base(uuid(1), len(parent))},
    }[history]
    source = {"subagent": {"thread_spawn": {"parent_thread_id": uuid(1)}}}
    own = turn(9, "the brief", "done", 2, tokens(1))
    child = [header(uuid(8), source=source, **marks), *parent * (history != "pointed to"), *own]
    write_rollout(tmp_path, uuid(1), parent)
    write_rollout(tmp_path, uuid(8), paginated(child))
    index(archive, [tmp_path])
    main, agent = (by_thread(archive)[uuid(n)] for n in (1, 8))
    assert said(archive.load(agent.id).blocks()) == [("context", "the brief"), ("reply", "done")]
    assert (agent.parent, agent.input_tokens) == (main.id, 100)
    assert [b.tool.child for b in archive.load(main.id).blocks() if b.tool] == [agent.id]


def test_a_compaction_never_shows_its_history_as_new(read):
    history = [message("user", "one")["payload"]]
    both = [line("compacted", message=text, replacement_history=history) for text in ("Gist", "")]
    blocks = read(*ONE, *both).chat.branch()
    assert [block.kind for block in blocks] == ["user", "reply", "summary", "status"]


@pytest.mark.parametrize(
    ("after", "failed"),
    [
        ([output("c", "Chunk ID: a\nProcess exited with code 2\nOutput:\nno")], True),
        ([output("c", "Chunk ID: a\nOutput:\nProcess exited with code 2")], False),
        ([output("c", "Exit code: 1\nWall time: 0 seconds\nOutput:\n")], True),
        ([output("c", '{"output": "no", "metadata": {"exit_code": 1}}')], True),
        ([output("c", '{"output": "ok", "metadata": {"exit_code": 0}}')], False),
        ([output("c", [{"type": "input_text", "text": "Script failed\n"}])], True),
        ([event("exec_command_end", call_id="c", exit_code=1), output("c", "no")], True),
        ([output("c", "no"), event("patch_apply_end", call_id="c", success=False)], True),
        ([output("c", "no"), event("item_completed", item={"id": "c", "exit_code": 3})], True),
    ],
)
def test_failure_is_read_from_the_output_or_the_event(read, after, failed):
    (block,) = read(call("c"), *after).chat.blocks()
    assert (block.failed, block.tool.family, block.tool.gist) == (failed, "computing", "ls")


def test_calls_pair_by_id_whatever_their_arguments(read):
    patch = "*** Begin Patch\n*** Update File: a.py\n*** End Patch"
    lines = [
        call("a", arguments='{"cmd": '),
        item("custom_tool_call", name="apply_patch", call_id="b", input=patch),
        item("web_search_call", action={"query": "figs"}),
        item("custom_tool_call_output", call_id="b", output="patched"),
        output("a", "bad"),
        output("z", "stray"),
    ]
    blocks = list(read(*lines).chat.blocks())
    assert [split_tool_text(block) for block in blocks] == [
        ({"input": '{"cmd": '}, "bad"),
        ({"input": patch}, "patched"),
        ({"query": "figs"}, ""),
        ({}, "stray"),
    ]
    assert (blocks[1].tool.changed, blocks[2].tool.family) == (("a.py",), "web")


def test_repeated_and_empty_counts_add_nothing(read):
    chat = read(event("token_count", info=None), *ONE, tokens(1), *TWO, tokens(2), tokens(3)).chat
    assert spent(chat) == (300, 30)


@pytest.mark.parametrize("step", [1, -1])
def test_usage_records_and_counts_describe_the_same_responses(read, step):
    lines = []
    for n in (1, 2):
        record = line("token_usage_record", response_id=f"r{n}", usage=amounts())
        lines += [message("assistant", "x"), *[record, tokens(n)][::step], record]
    assert spent(read(*lines).chat) == (200, 20)


def test_each_content_item_is_judged_on_its_own(read):
    injected = ["# AGENTS.md instructions for /srv", "<skill>x</skill>", "<new_tag>y</new_tag>"]
    ide = "# Context from my IDE setup:\nTabs\n## My request for Codex:\nfix it"
    shell = "<user_shell_command><command>ls</command><result>a</result></user_shell_command>"
    lines = [message("user", *injected, "hello"), message("user", ide), message("user", shell)]
    blocks = list(read(message("developer", "Rules"), *lines).chat.blocks())
    assert requests(blocks) == ["hello", "fix it", "!ls"]
    assert sum(block.kind == "context" for block in blocks) == 6


@pytest.mark.parametrize(
    "twin",
    [
        event("user_message", message="<skill> means what?"),
        event(
            "item_completed",
            item={"type": "UserMessage", "content": [{"text": "<skill> means what?"}]},
        ),
    ],
)
def test_an_event_with_the_same_text_shows_that_a_person_typed_it(read, twin):
    chat = read(message("user", "<skill> means what?"), twin).chat
    assert said(chat.blocks()) == [("user", "<skill> means what?")]


def test_pictures_thinking_and_unknown_types(read):
    asked = message("user", "<image name=[Image #1]>", "</image>", "What is it?")
    url = f"data:image/png;base64,{base64.b64encode(b'png').decode()}"
    asked["payload"]["content"] += [{"type": "input_image", "image_url": url}, {"type": "smell"}]
    thought = item("reasoning", summary=[{"text": "Hmm"}], encrypted_content="gAAA")
    found = read(asked, thought, line("novel"), item("odd"), line("novel") | {"payload": [1]})
    assert said(found.chat.blocks()) == [("user", "What is it?"), ("thinking", "Hmm")]
    assert list(found.blobs.values()) == [b"png"] and not found.reading.skipped
    assert found.reading.unknown == {
        "block smell": 1,
        "record novel": 1,
        "item odd": 1,
        "item novel": 1,
    }


def test_titles_and_a_rename_that_reads_no_rollout_again(archive, tmp_path):
    for n in (1, 5, 6, 7):
        named = [event("thread_name_updated", thread_name="From the log")] * (n == 5)
        write_rollout(tmp_path, uuid(n), [header(uuid(n)), message("user", "one"), *named])
    with closing(sqlite3.connect(tmp_path / "state_5.sqlite")) as db, db:
        db.execute("CREATE TABLE threads (id, title)")
        db.executemany("INSERT INTO threads VALUES (?, 'Stored')", [(uuid(1),), (uuid(6),)])
    (tmp_path / "history.jsonl").write_bytes(as_bytes([{"session_id": "a", "ts": 1, "text": "x"}]))
    names = [{"id": uuid(1), "thread_name": name} for name in ("Old", "New", "Newest")]
    (tmp_path / "session_index.jsonl").write_bytes(as_bytes(names[:2]))
    index(archive, [tmp_path / "sessions"])
    before = by_thread(archive)
    assert [before[uuid(n)].title for n in (1, 5, 6, 7)] == ["New", "From the log", "Stored", "one"]
    (tmp_path / "session_index.jsonl").write_bytes(as_bytes(names))
    assert index(archive, [tmp_path]).skipped == []
    after = by_thread(archive)[uuid(1)]
    assert (after.title, after.revision) == ("Newest", before[uuid(1)].revision)


def test_reading_on_from_any_line_gives_what_reading_it_whole_does(tmp_path):
    work = [call("a"), call("b"), tokens(3), output("b", "Exit code: 1"), output("a", "ok")]
    lines = [*PLAIN, event("thread_rolled_back", num_turns=1), *turn(4, "x", "y", 4, *work)]
    whole = read_file(write_rollout(tmp_path, uuid(1), lines)).chat
    reading, nodes = Reading(write_rollout(tmp_path, uuid(1), []), print), {}
    for count in range(1, len(lines) + 1):
        write_rollout(tmp_path, uuid(1), lines[:count])
        nodes |= {node.id: node for part in READER.read(reading) for node in part.nodes}
        assert reading.offset == len(as_bytes(lines[:count]))
    assert list(type(whole)(whole.info, nodes.values()).nodes.items()) == list(whole.nodes.items())


def test_a_long_log_comes_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(json_lines, "BATCH_BYTES", 2000)
    turns = [each for n in range(1, 201) for each in turn(n + 1, f"q{n}", f"a{n}", n)]
    path = write_rollout(tmp_path, uuid(1), [header(uuid(1)), *turns])
    parts = list(READER.read(Reading(path, print)))
    assert max(len(part.nodes) for part in parts) < 80 and not parts[-1].more
    assert sum(len(part.nodes) for part in parts) == 400


def raw_payloads(path):
    data = path.read_bytes()
    if path.suffix == ".zst":
        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return [(raw := json.loads(each)).get("payload", raw) for each in data.splitlines()]


def test_the_real_samples_hold_what_their_raw_lines_do(samples):
    paths = list(samples.glob("codex/**/rollout-*"))
    assert len(paths) >= 8
    for path in paths:
        raw, found = raw_payloads(path), read_file(path)
        chat, kinds = found.chat, [each.get("type", "") for each in raw]
        assert not found.reading.skipped and not found.reading.unknown
        assert chat.info.source_id == raw[0]["id"]
        replies = [r["content"][0]["text"].strip() for r in raw if r.get("role") == "assistant"]
        assert [block.text for block in chat.blocks() if block.kind == "reply"] == replies
        calls = [split_tool_text(block) for block in chat.blocks() if block.tool]
        assert len(calls) == sum(kind.endswith("_call") for kind in kinds)
        if chat.info.parent:
            continue
        if typed := [r["message"].strip() for r in raw if r.get("type") == "user_message"]:
            assert requests(chat.blocks()) == typed
        totals = [r["info"]["total_token_usage"] for r in raw if r.get("info")]
        last = totals[-1] if totals else {"input_tokens": 0, "output_tokens": 0}
        assert spent(chat) == (last["input_tokens"], last["output_tokens"])


def test_the_real_fork_and_sub_agent_count_only_their_own_tokens(archive, samples):
    index(archive, [samples / "codex"])
    total = {key[:8]: c.input_tokens + c.output_tokens for key, c in by_thread(archive).items()}
    assert total["019e7583"] + total["019e7584"] == 87_723
    assert total["019e03b2"] == 165_849 - 139_028


def test_a_renamed_log_with_sorted_keys_is_still_claimed(tmp_path):
    (path := tmp_path / "x.jsonl").write_text(
        "\n".join(json.dumps(e, sort_keys=True) for e in PLAIN)
    )
    assert said(read_file(path).chat.branch()) == SAID
