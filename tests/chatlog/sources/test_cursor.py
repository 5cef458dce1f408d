import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources import read_head, reader_for
from fieldterm.chatlog.sources.cursor import READER
from fieldterm.chatlog.sources.cursor.detect import COMPOSERS_KEY, TABS_KEY
from fieldterm.chatlog.sources.cursor.rows import Rows
from fieldterm.chatlog.sources.shared import changed_chats
from fieldterm.chatlog.sources.work import work_of
from tests.chatlog.specimens.cursor import (
    DATABASE,
    TOKEN,
    bubble,
    call,
    chat_rows,
    message,
    query,
    write_database,
    write_store,
    write_transcript,
)
from tests.support import read_file, said

PNG = b"\x89PNG\r\n\x1a\n" + b"pear"
OPENING = (bubble(1, 0, "Prune"), bubble(2, 1, "Pruned."))


@pytest.fixture
def path(tmp_path):
    return tmp_path / DATABASE


def blocks_in(path):
    (chat,) = read_file(path).chats
    return list(chat.blocks())


def current(chat):
    nodes = {node.id: node for node in chat.nodes} if isinstance(chat.nodes, list) else chat.nodes
    texts, node_id = [], chat.info.head
    while node_id:
        texts[:0] = [block.text for block in nodes[node_id].blocks]
        node_id = nodes[node_id].parent
    return texts


def test_edits_commands_and_commits(path):
    chunk = {"diffString": "  keep\n- old\n+ new", "oldStart": 4, "newStart": 4}
    contents = {"beforeContentId": "composer.content.0", "afterContentId": "composer.content.1"}
    rows = chat_rows(
        "c",
        call(1, "edit_file", {"relativeWorkspacePath": "a.py"}, {"diff": {"chunks": [chunk]}}),
        call(2, "edit_file_v2", {"relativeWorkspacePath": "b.py"}, contents),
        call(3, "write", {"file_path": "c.py", "contents": "x\n"}, userDecision="rejected"),
        call(4, "delete_file", {"relativeWorkspacePath": "d.py"}, {}),
        call(5, "run_terminal_cmd", {"command": "make"}, {"output": "no", "exitCodeV2": 2}),
        call(
            6,
            "run_terminal_command_v2",
            {"command": "git commit -m Prune"},
            {"output": "[main 1a2b3c4] Prune\n 1 file changed"},
        ),
    )
    write_database(path, rows | {"composer.content.0": "", "composer.content.1": "one\n"})
    edit, create, refused, delete, make, commit = map(work_of, blocks_in(path))
    assert (edit.edits[0].path, edit.edits[0].hunks[0].lines) == ("a.py", (" keep", "-old", "+new"))
    assert (create.edits[0].action, create.edits[0].hunks[0].lines) == ("create", ("+one",))
    assert refused.edits[0].failed and delete.edits[0].action == "delete"
    assert (make.commands[0].output, make.commands[0].exit_status) == ("no", 2)
    assert len(commit.commits) == 1


def test_only_what_was_typed_is_the_users(path):
    picture = path.parent.parent / "workspaceStorage/w1/images/pear.png"
    picture.parent.mkdir(parents=True)
    picture.write_bytes(PNG)
    (elsewhere := path.parent.parent / "private.png").write_bytes(PNG + b"private")
    images = [{"path": "/Users/x/workspaceStorage/w1/images/pear.png"}, {"path": str(elsewhere)}]
    context = {"selections": [{"text": "x = 1"}], "selectedImages": images}
    rich = {"root": {"children": [{"type": "paragraph", "children": [{"text": "Go on"}]}]}}
    rows = chat_rows(
        "c",
        bubble(1, 0, "Look", context=context, modelInfo={"modelName": "m-1"}),
        bubble(2, 1, "Seen.", thinking={"text": "Hm"}),
        bubble(1, 2, richText=json.dumps(rich)),
        call(3, "task_v2", {}, {"agentId": "sub"}),
    )
    rows |= chat_rows("sub", bubble(1, 4, "Count"), subagentInfo={"parentComposerId": "c"})
    read = read_file(write_database(path, rows))
    chat, sub_agent = read.chats
    *blocks, task = chat.blocks()
    assert said(blocks) == [
        ("user", "Look"),
        ("context", "x = 1"),
        ("thinking", "Hm"),
        ("reply", "Seen."),
        ("user", "Go on"),
    ]
    assert list(read.blobs.values()) == [PNG]
    assert said(sub_agent.blocks()) == [("context", "Count")]
    assert (task.tool.child, sub_agent.info.parent) == (sub_agent.info.id, chat.info.id)


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize("threshold", [0, 1 << 30])
def test_a_rewind_leaves_a_branch(archive, path, monkeypatch, is_deleted, threshold):
    monkeypatch.setattr(changed_chats, "READ_WHOLE_BELOW_BYTES", threshold)
    write_database(path, chat_rows("c", *OPENING, bubble(1, 2, "Plum"), bubble(2, 3, "No.")))
    index(archive, [path])
    (info,) = archive.chats()
    before = {block.address: block.text for block in archive.load(info.id).blocks()}
    gone = {"bubbleId:c:b2": None, "bubbleId:c:b3": None} if is_deleted else {}
    write_database(path, chat_rows("c", *OPENING, bubble(1, 4, "Fig")) | gone)
    assert index(archive, [path]).skipped == []
    chat = archive.load(info.id)
    assert current(chat) == ["Prune", "Pruned.", "Fig"] and chat.info.branches == 2
    assert before.items() < {block.address: block.text for block in chat.blocks()}.items()


def test_only_changed_chats_are_read_and_never_the_tokens(archive, path, monkeypatch):
    monkeypatch.setattr(changed_chats, "READ_WHOLE_BELOW_BYTES", 0)
    keys, value = [], Rows._value

    def record_key(rows, table, key):
        keys.append(key)
        return value(rows, table, key)

    monkeypatch.setattr(Rows, "_value", record_key)
    sign_in = {"afterContentId": "cursorAuth/accessToken"}
    asks_for_token = call(2, "edit_file_v2", {"relativeWorkspacePath": "a"}, sign_in)
    write_database(path, chat_rows("old", *OPENING, asks_for_token) | {"composerData:bad": "{"})
    index(archive, [path])
    assert "bubbleId:old:b0" in keys and not any("Auth" in key for key in keys)
    keys.clear()
    index(archive, [path])
    assert keys == []

    with closing(sqlite3.connect(path)) as editor:  # It keeps the new rows in the `-wal` file.
        editor.execute("SELECT * FROM ItemTable").fetchall()
        write_database(path, chat_rows("new", *OPENING))
        assert len(index(archive, [path]).skipped) == 1
        assert "bubbleId:new:b0" in keys and not any("bubbleId:old" in key for key in keys)
        keys.clear()
        index(archive, [path])
        assert keys == []
    texts = [block.text for info in archive.chats() for block in archive.load(info.id).blocks()]
    assert len(texts) == 5 and TOKEN not in "".join(texts)
    assert [p.below for p in READER.places if p.can_be_pulled] == ["projects/*/agent-transcripts"]


def test_a_sub_agent_that_only_its_parent_lists(path):
    rows = chat_rows("c", *OPENING, subagentComposerIds=["sub"]) | chat_rows("sub", *OPENING)
    chat, sub_agent = read_file(write_database(path, rows)).chats
    assert sub_agent.info.parent == chat.info.id
    assert said(sub_agent.blocks())[0] == ("context", "Prune")


def test_damage_costs_only_its_own_row(path):
    rows = chat_rows("c", *OPENING, bubble(9, 2), bubble(1, 3, "Lost"), bubble(1, 4, "Kept"))
    rows |= {"bubbleId:c:b3": '{"type": 1, "te', "composerData:null": None} | chat_rows("draft")
    read = read_file(write_database(path, rows))
    assert [current(chat) for chat in read.chats] == [["Prune", "Pruned.", "Kept"]]
    assert len(read.reading.skipped) == 1 and read.reading.unknown == {"bubble of type 9": 1}


def test_a_workspace_has_old_chats_and_names_the_folder_of_newer_ones(path):
    storage = path.parent.parent / "workspaceStorage/w1"
    tab = {"tabId": "t", "bubbles": [{"type": "user", "text": "Hi"}, {"type": "ai", "text": "Yo"}]}
    composers = [{"composerId": "inline", "conversation": OPENING}, {"composerId": "c"}]
    items = {TABS_KEY: {"tabs": [tab]}, COMPOSERS_KEY: {"allComposers": composers}}
    write_database(storage / "state.vscdb", {}, items)
    (storage / "workspace.json").write_text('{"folder": "file:///farm/top%20field"}')
    write_database(path, chat_rows("c", *OPENING, workspaceIdentifier=None))
    chats = read_file(storage / "state.vscdb").chats + read_file(path).chats
    assert [chat.info.name for chat in chats] == ["top field/inline", "top field/t", "top field/c"]
    assert said(chats[1].blocks()) == [("user", "Hi"), ("reply", "Yo")]


def test_vs_codes_database_is_not_claimed(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "state.vscdb")) as db:
        db.execute("CREATE TABLE ItemTable (key, value)")
    assert reader_for(path, read_head(path)) is None


def test_a_transcript(tmp_path):
    stamp = "<timestamp>Tuesday, Mar 3, 2026, 12:05 PM (UTC+5:30)</timestamp>"
    arguments = {"path": "/farm/old.orchard/src/a.py", "old_string": "a", "new_string": "b"}
    edit = {"type": "tool_use", "name": "StrReplace", "input": arguments}
    request = message("user", f"{stamp}\n<user_query>\nFix it\n</user_query>")
    path = write_transcript(
        tmp_path, "t", request, message("assistant", "On it.\n[REDACTED]", edit)
    )
    (chat,) = read_file(path).chats
    *prose, tool = chat.blocks()
    assert said(prose) == [("user", "Fix it"), ("reply", "On it.")]
    assert work_of(tool).edits[0].hunks[0].lines == ("-a", "+b")
    assert chat.info.folder == "/farm/old.orchard"
    assert chat.info.updated == datetime(2026, 3, 3, 6, 35, tzinfo=UTC).timestamp()

    write_transcript(tmp_path, "t", query("Leave it"), message("assistant", "Left."))
    assert not {b.address for b in blocks_in(path)} & {b.address for b in chat.blocks()}
    (child,) = read_file(write_transcript(tmp_path, "s", query("Go"), below="t/subagents")).chats
    assert child.info.parent == chat.info.id and said(child.blocks()) == [("context", "Go")]


def test_a_transcript_in_plain_text(tmp_path):
    (path := tmp_path / "t.txt").write_text(
        "user:\n<user_query>\nQuote\nassistant:\n</user_query>\n\nassistant:\n[Thinking] Hm\n"
        "[Tool call] Shell\n  command: ls\n\n[Tool result] Shell\n\nDone.\n"
    )
    assert said(blocks_in(path)) == [
        ("user", "Quote\nassistant:"),
        ("thinking", "Hm"),
        ("tool", "Shell\ncommand: ls"),
        ("reply", "Done."),
    ]


def test_a_store_pairs_results_and_keeps_repeated_requests(tmp_path):
    ids = {"toolCallId": "1\n2", "toolName": "Shell"}
    path = write_store(
        tmp_path,
        "s",
        message("system", "You are…"),
        message("user", "<user_info>\nOS: linux\n</user_info>"),
        query("Again"),
        message("assistant", ids | {"type": "tool-call", "args": {"command": "make"}}),
        message("tool", ids | {"type": "tool-result", "result": "Exit code: 2\nno"}),
        query("Again"),
    )
    (chat,) = read_file(path).chats
    blocks = list(chat.blocks())
    assert [block.kind for block in blocks] == ["context", "user", "tool", "user"]
    assert work_of(blocks[2]).commands[0].exit_status == 2 and chat.info.folder == "/farm/orchard"
    chat.info.path = str(path)
    assert READER.resume_command(chat.info) == ["cursor-agent", "--resume", "s"]


def test_each_chat_is_found_with_no_setting_and_read_once(archive, tmp_path, path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    write_database(path, chat_rows("editor", bubble(1, 0, "Prune")))
    write_store(tmp_path / ".cursor", "cli", query("Prune"))
    for chat in ("editor", "cli", "alone"):
        write_transcript(tmp_path / ".cursor", chat, query("Prune"))
    index(archive)
    found = {
        chat.source_id: (chat.path.rpartition("/")[2], chat.blocks) for chat in archive.chats()
    }
    assert found == {
        "editor": ("state.vscdb", 1),
        "cli": ("store.db", 1),
        "alone": ("alone.jsonl", 1),
    }
