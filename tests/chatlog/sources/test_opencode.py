import base64
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources import read_head, reader_for
from fieldterm.chatlog.sources.default_paths import usual_places
from fieldterm.chatlog.sources.opencode import READER, database
from fieldterm.chatlog.sources.opencode import session as chats
from fieldterm.chatlog.tool_text import split_tool_text
from tests.chatlog.specimens.opencode import (
    START,
    insert,
    reply,
    session,
    text,
    tokens,
    tool,
    user,
    write_database,
    write_json,
    write_storage,
)
from tests.support import read_file, said

Q1, R1 = user("q1", 0, "Pick a fruit"), reply("r1", 1, "Plum", tokens=tokens(50, 4))
Q2, R2 = user("q2", 2, "Why?"), reply("r2", 3, "Ripe", tokens=tokens(70, 2))
PNG = base64.b64encode(b"png").decode()
LAYOUTS = {
    "database": write_database,
    "storage": write_storage,
    "oldest": lambda folder, each: write_storage(folder, each, oldest=True),
    "export": lambda folder, each: write_json(folder / "saved.json", each),
}


@pytest.fixture(params=LAYOUTS)
def read_as(request, tmp_path):
    """Each test that uses this runs once for each layout."""
    put = LAYOUTS[request.param]
    return lambda *messages, **info: read_file(put(tmp_path, session(*messages, **info)))


def words(blocks):
    return [block.text for block in blocks]


def execute(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def write_version_2(path, *rows, name="ses_one", fork=None):
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("""
            CREATE TABLE IF NOT EXISTS session_v2(id, directory, title, fork_session_id);
            CREATE TABLE IF NOT EXISTS session_message(
                id, session_id, type, seq, time_created, time_updated, data)""")
        db.execute("INSERT INTO session_v2 VALUES (?, '/farm/orchard', NULL, ?)", (name, fork))
        for number, (kind, data) in reversed(list(enumerate(rows))):
            row = f"msg_{name}{99 - number}", name, kind, 3 * number, START, START, json.dumps(data)
            db.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    return path


def test_every_layout_gives_the_same_chat(read_as):
    steps = [reply(f"r{n}", n, f"Step {n}", parentID="msg_q1") for n in (1, 2)]
    chat = read_as(Q1, *steps, projectID="global").chat
    assert list(chat.nodes) == [short_id(f"msg_{name}") for name in ("q1", "r1", "r2")]
    assert words(chat.branch()) == ["Pick a fruit", "Step 1", "Step 2"]
    info = chat.info
    assert (info.name, info.title, info.folder) == ("orchard/one", "Trees", "/farm/orchard")
    assert READER.resume_command(info) == ["opencode", "--session", "ses_one"]


def test_order_survives_the_wrapping_of_ids(read_as):
    before, after = text("A", id="prt_fffffffffff2x"), text("B", id="prt_000000000001x")
    late, wrapped = user("000000000009x", 2, "C"), reply("fffffffffff1x", 1, before, after)
    assert words(read_as(late, wrapped).chat.branch()) == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("undo", "kept"),
    [
        ({"messageID": "msg_q2"}, 2),
        ({"messageID": "msg_q1"}, 0),
        ({"messageID": "msg_q2", "partID": "prt_q2_0"}, 2),
        ({"messageID": "msg_q2", "partID": "prt_q2_1"}, 3),
        ({"messageID": "msg_gone"}, 4),
    ],
)
def test_an_undo_moves_the_head_back(read_as, undo, kept):
    chat = read_as(Q1, R1, user("q2", 2, "Why?", "Say."), R2, revert=undo).chat
    assert (len(chat.branch()), len(chat.nodes)) == (kept, 4)


def test_only_what_was_typed_is_a_request(read_as):
    picture = {"type": "file", "mime": "image/png", "url": f"data:image/png;base64,{PNG}"}
    linked = {"type": "file", "mime": "text/plain", "filename": "a.txt", "url": "file:///a.txt"}
    read = read_as(
        user("q1", 0, text("Read a.txt", synthetic=True), "See", picture, linked, summary={"a": 1}),
        reply("r1", 1, "Seen", {"type": "step-finish", "tokens": tokens(9, 9)}),
        user("q2", 2, {"type": "compaction", "auto": True}),
        reply("r2", 3, "So far: seen", summary=True),
        user("q3", 4, text("Go on", synthetic=True), text("Plugin note", ignored=True)),
        title="New session - 2026-02-02T02:40:00.000Z",
    )
    assert said(read.chat.branch()) == [
        *(("user", "See"), ("context", "Read a.txt"), ("context", "[attached a.txt]")),
        *(("reply", "Seen"), ("status", "The conversation was compacted.")),
        *(("summary", "So far: seen"), ("context", "Go on"), ("context", "Plugin note")),
    ]
    assert (list(read.blobs.values()), read.chat.info.title) == ([b"png"], "")
    assert not any(node.usage for node in read.chat.nodes.values())


def test_tools_have_a_family_and_can_fail(read_as):
    calls = [
        tool("bash", {"command": "make"}, "boom", metadata={"exit": 2, "output": "boom"}),
        tool("bash", {"command": "ls"}, "a", metadata={"exit": 0}, time={"start": 5, "end": 9}),
        tool("invalid", {"tool": "raed"}, "Bad call"),
        tool("read", {"filePath": "x"}, status="error", error="No such file"),
        tool("edit", {"oldString": "a", "filePath": "a.py"}, "Done", time={"compacted": 1}),
    ]
    blocks = read_as(reply("r1", 1, *calls)).chat.branch()
    assert [(b.tool.family, b.failed, split_tool_text(b)[1]) for b in blocks] == [
        ("computing", True, "boom"),
        ("computing", False, "a"),
        ("other", True, "Bad call"),
        ("reading", True, "No such file"),
        ("editing", False, "Done"),
    ]
    assert (blocks[1].tool.ms, blocks[4].tool.changed, blocks[4].tool.gist) == (
        4,
        ("a.py",),
        "a.py",
    )


def test_errors_and_unknown_parts(read_as):
    error = {"name": "APIError", "data": {"message": "Overloaded", "responseHeaders": {"k": "v"}}}
    read = read_as(
        reply("r1", 1, {"type": "retry", "error": error}, error=error),
        reply("r2", 2, {"type": "poem", "text": "Hm"}, error={"name": "MessageAbortedError"}),
    )
    assert said(read.chat.branch()) == [
        *(("status", "Retried after: Overloaded"), ("failure", "Overloaded")),
        *(("context", "Hm"), ("status", "MessageAbortedError")),
    ]
    assert read.reading.unknown == {"part poem": 1}


def test_text_that_is_still_streaming_holds_its_address(read_as):
    look = tool("glob", {"pattern": "*"}, status="running")
    early = read_as(reply("r1", 1, text("", time={"start": 1}), look)).chat.branch()
    late = read_as(reply("r1", 1, text("Looking", time={"start": 1, "end": 2}), look)).chat.branch()
    assert early[-1].address == late[-1].address


def test_a_sub_agent_is_linked_and_its_brief_is_context(read_as):
    child = read_as(user("b1", 1, "Count"), reply("b2", 2, "3"), name="kid", parentID="ses_one")
    started = tool("task", {"prompt": "Count"}, "3", metadata={"sessionId": "ses_kid"})
    parent = next(c for c in read_as(reply("r1", 0, started)).chats if not c.info.parent)
    assert parent.branch()[0].tool.child == child.chat.info.id
    assert child.chat.info.parent == parent.info.id
    assert said(child.chat.branch()) == [("context", "Count"), ("reply", "3")]


@pytest.mark.parametrize(("total", "output"), [(None, 12), (72, 12), (67, 7)])
def test_reasoning_is_added_to_output_unless_the_total_says_otherwise(read_as, total, output):
    chat = read_as(reply("r1", 1, "Hm", tokens=tokens(40, 7, 5, 20, total=total), cost=0.5)).chat
    usage = chat.nodes[chat.head].usage
    assert (usage.input, usage.cache_read, usage.output, usage.cost) == (40, 20, output, 0.5)


def test_what_a_fork_copied_counts_in_the_original(archive, tmp_path):
    copies = user("f1", 0, "Pick a fruit"), reply("f2", 1, "Plum", tokens=tokens(50, 4))
    own = user("f3", 2, "More"), reply("f4", 3, "Pear", tokens=tokens(8, 1))
    fork = session(*copies, *own, name="two", title="Trees (fork #1)")
    write_database(tmp_path, fork, session(Q1, R1, Q2, reply("r2", 9, "Ripe")))
    index(archive, [tmp_path])
    assert {c.source_id: c.input_tokens for c in archive.chats()} == {"ses_one": 50, "ses_two": 8}


def test_version_2(tmp_path):
    result = [text("a.txt"), {"type": "file", "mime": "image/png", "uri": f"data:;base64,{PNG}"}]
    states = (
        {"status": "completed", "content": result},
        {"status": "error", "error": {"message": "No"}},
    )
    calls = [{"type": "tool", "name": "shell", "state": state} for state in states]
    content = [{"type": "reasoning", "text": "Hm"}, text("Looking"), *calls]
    read = read_file(
        write_version_2(
            tmp_path / "opencode.db",
            ("user", {"text": "List", "files": [{"name": "p", "mime": "image/png", "data": PNG}]}),
            ("assistant", {"model": {"id": "m-2"}, "tokens": tokens(9, 1), "content": content}),
            *(("idle", {}), ("model-switched", {}), ("skill", {"text": "Be brief"})),
            ("shell", {"command": "false", "output": "", "exit": 1}),
            *(("compaction", {"summary": "Listed"}), ("novel", {})),
            fork="ses_zero",
        )
    )
    blocks = read.chat.branch()
    assert [(b.kind, b.failed if b.tool else b.text) for b in blocks if b.kind != "status"] == [
        *(("user", "List"), ("thinking", "Hm"), ("reply", "Looking"), ("tool", False)),
        *(("tool", True), ("context", "Be brief"), ("user", "!false"), ("tool", True)),
        ("summary", "Listed"),
    ]
    assert [split_tool_text(block)[1] for block in blocks[3:5]] == ["a.txt", "No"]
    assert blocks[0].images[0].key == blocks[3].images[0].key != ""
    assert {node.model for node in read.chat.nodes.values() if node.usage} == {"m-2"}
    assert read.chat.info.forked and read.reading.unknown == {"message novel": 1}


def test_each_session_comes_from_the_newest_layout_that_has_it(archive, tmp_path):
    def holding(layout, name):
        return session(user(f"{layout}{name}", 0, layout), name=name)

    for name in "abcd":
        write_storage(tmp_path, holding("oldest", name), oldest=True)
    for name in "abc":
        write_storage(tmp_path, holding("files", name))
    path = write_database(tmp_path, holding("1.x", "a"), holding("1.x", "b"))
    write_version_2(path, ("user", {"text": "2.x"}), name="ses_a")
    assert index(archive, [tmp_path]).skipped == []
    held = {chat.source_id: words(archive.load(chat.id).blocks()) for chat in archive.chats()}
    assert held == {"ses_a": ["2.x"], "ses_b": ["1.x"], "ses_c": ["files"], "ses_d": ["oldest"]}


def test_a_late_version_1_with_a_stray_table_is_read_as_version_1(tmp_path):
    path = write_database(tmp_path, session(Q1, R1))
    execute(path, "CREATE TABLE session_message(id, session_id, type, seq, data)")
    assert words(read_file(path).chat.branch()) == ["Pick a fruit", "Plum"]


def test_the_other_program_of_this_name_is_left_alone(tmp_path):
    execute(path := tmp_path / "opencode.db", "CREATE TABLE sessions(a); CREATE TABLE messages(a)")
    assert reader_for(path, read_head(path)) is None


def test_only_chat_tables_are_read_and_no_place_holds_the_logins(archive, home, monkeypatch):
    folder = home / ".local/share/opencode"
    path = write_database(folder, session(Q1, R1))
    execute(path, "CREATE TABLE account(token); INSERT INTO account VALUES ('invented')")
    logins = write_json(folder / "auth.json", {"key": "invented"})
    shared = write_json(folder / "storage/session_share/ses_one.json", {"secret": "invented"})
    before, statements, connect = path.read_bytes(), [], sqlite3.connect

    def traced(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(statements.append)
        return db

    monkeypatch.setattr(sqlite3, "connect", traced)
    assert index(archive).chats == 1
    assert any("FROM part" in s for s in statements) and not any("account" in s for s in statements)
    assert not any(f.is_relative_to(place) for place in usual_places() for f in (logins, shared))
    assert path.read_bytes() == before and list(folder.glob("*.db*")) == [path]


def test_the_environment_moves_the_places(archive, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    write_database(tmp_path / "opencode", session(Q1, name="a"), name="opencode-beta.db")
    write_storage(tmp_path / "opencode", session(Q1, name="b"))
    monkeypatch.setenv("OPENCODE_DB", str(write_database(tmp_path, session(Q1), name="mine")))
    assert index(archive).chats == 3


def test_a_write_that_only_reached_the_log_is_noticed(archive, tmp_path):
    (copy := tmp_path / "copy").mkdir()
    path = write_database(tmp_path, session(Q1, R1))
    shutil.copy(path, copy)
    index(archive, [copy])
    with closing(sqlite3.connect(path)) as writer:
        insert(writer, session(Q2, R2))
        shutil.copy(f"{path}-wal", copy)
    assert index(archive, [copy]).skipped == []
    assert archive.chats()[0].user_turns == 2


def test_only_the_changed_sessions_of_a_large_database_are_read(archive, tmp_path, monkeypatch):
    read = []

    def spy(each, *rest):
        read.append(each["id"])
        return chats.chat_of(each, *rest)

    def after(script):
        read.clear()
        execute(path, script)
        assert len(index(archive, [tmp_path]).skipped) == 1
        return archive.load(next(c.id for c in archive.chats() if c.source_id == "ses_one"))

    monkeypatch.setattr(database, "READ_WHOLE_BELOW_BYTES", 0)
    monkeypatch.setattr(database, "chat_of", spy)
    path = write_database(tmp_path, session(Q1, R1, Q2), session(user("z", 0, "Hi", "?"), name="z"))
    after("UPDATE part SET data = '{' WHERE id = 'prt_z_1'")
    chat = after(
        "UPDATE part SET data = replace(data, 'Plum', 'Plum tart'), time_updated = time_updated + 1"
        " WHERE id = 'prt_r1_0'"
    )
    assert read == ["ses_one"] and words(chat.branch()) == ["Pick a fruit", "Plum tart", "Why?"]
    chat = after(
        "DELETE FROM message WHERE id = 'msg_q2';"
        " UPDATE session SET time_updated = time_updated + 60000 WHERE id = 'ses_one'"
    )
    assert words(chat.branch()) == ["Pick a fruit", "Plum tart"] and len(chat.nodes) == 3
    assert after("DELETE FROM session WHERE id = 'ses_one'").info.source_gone


def test_a_long_session_is_handed_over_in_parts(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(chats, "_CHARS_PER_PART", 5)
    index(archive, [write_database(tmp_path, session(Q1, R1, Q2, R2))])
    chat = archive.load(archive.chats()[0].id)
    assert words(chat.branch()) == ["Pick a fruit", "Plum", "Why?", "Ripe"]


def test_a_damaged_row_is_named_and_the_rest_load(tmp_path):
    path = write_database(
        tmp_path, session(Q1, reply("r1", 1, {"type": "step-start"}, "\ud83d"), Q2)
    )
    execute(path, "UPDATE message SET data = '{\"role' WHERE id = 'msg_r1'")
    read = read_file(path)
    assert said(read.chat.branch())[1:] == [("reply", "\ufffd"), ("user", "Why?")]
    assert [reason.partition(":")[0] for reason in read.reading.skipped] == ["message msg_r1"]


def test_a_part_file_that_is_finished_later_is_read_again(archive, tmp_path):
    write_storage(tmp_path, session(Q1, R1))
    part = tmp_path / "storage/part/msg_r1/prt_r1_0.json"
    whole = part.read_text()
    part.write_text("\0" + whole[:9])
    assert len(index(archive, [tmp_path]).skipped) == 1
    part.write_text(whole)
    assert index(archive, [tmp_path]).skipped == [] and archive.chats()[0].blocks == 2


def test_ids_inside_files_never_become_paths(tmp_path):
    path = write_storage(tmp_path, session(Q1))
    write_json(tmp_path / "outside/prt_x.json", text("Not yours"))
    write_json(path, session(id="../../outside")["info"])
    write_json(
        tmp_path / "storage/message/ses_one/msg_q1.json", Q1["info"] | {"id": "../../outside"}
    )
    assert words(read_file(path).chat.branch()) == ["Pick a fruit"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("notice", ["", "Exporting session: ses_one\n"])
def test_an_export_as_a_shell_saves_it_reads_the_same(tmp_path, encoding, notice):
    saved = (notice + json.dumps(session(Q1, R1), indent=2)).replace("\n", "\r\n")
    (path := tmp_path / "saved.json").write_bytes(saved.encode(encoding))
    assert words(read_file(path).chat.branch()) == ["Pick a fruit", "Plum"]


def test_the_samples_agree_with_a_count_of_their_raw_records(archive, samples, tmp_path):
    folder = samples / "opencode"
    raw = {}
    for path in folder.glob("*/export/*.json"):
        items = json.loads(path.read_text())["messages"]
        raw[path.stem] = [(item["info"], item["parts"]) for item in items]
    for path in folder.glob("*/storage/message/*/*.json"):
        parts = [json.loads(p.read_text()) for p in path.parents[2].glob(f"part/{path.stem}/*")]
        raw.setdefault(path.parent.name, []).append((json.loads(path.read_text()), parts))
    with closing(sqlite3.connect(shutil.copy(next(folder.glob("*/opencode.db")), tmp_path))) as db:
        for own, name, data in db.execute("SELECT id, session_id, data FROM message").fetchall():
            rows = db.execute("SELECT data FROM part WHERE message_id = ?", (own,))
            raw.setdefault(name, []).append((json.loads(data), [json.loads(d) for (d,) in rows]))
    assert index(archive, [folder]).skipped == []
    assert {chat.source_id for chat in archive.chats()} == raw.keys()
    for chat in archive.chats():
        parts = [(info["role"], part) for info, parts in raw[chat.source_id] for part in parts]
        steps = [part["tokens"] for _, part in parts if part["type"] == "step-finish"]
        blocks = archive.load(chat.id).branch()
        for role, kind in (("user", "user"), ("assistant", "reply")):
            texts = [p["text"].strip() for r, p in parts if (r, p["type"]) == (role, "text")]
            assert sorted(b.text for b in blocks if b.kind == kind) == sorted(filter(None, texts))
        assert chat.tool_calls == sum(part["type"] == "tool" for _, part in parts)
        assert chat.input_tokens == sum(s["input"] + sum(s["cache"].values()) for s in steps)
        assert chat.input_tokens + chat.output_tokens == sum(step["total"] for step in steps)
