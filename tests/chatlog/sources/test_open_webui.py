import html
import json
import sqlite3
from contextlib import closing

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources.open_webui import files
from fieldterm.chatlog.sources.shared import changed_chats
from tests.chatlog.sources.test_cursor import current
from tests.chatlog.specimens.open_webui import START, item, message, write_database, write_export
from tests.support import read_file, said

ASKED = message("a", None, "user", "Name a tree")
STEPS = [("thinking", "Tall\nor not"), ("tool", "look\nfor: <elm>\n=> found"), ("reply", "Elm")]


def reply_blocks(tmp_path, content, **more):
    reply = message("b", "a", "assistant", content, **more)
    (chat,) = read_file(write_export(tmp_path, item("c", ASKED, reply))).chats
    return said(chat.blocks())[1:]


def test_both_encodings_of_a_reply_give_the_same_blocks(tmp_path):
    arguments = json.dumps({"for": "<elm>"})
    content = (
        '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Tall\n> or not\n'
        '</details>\n<details type="tool_calls" done="true" name="look"'
        f' arguments="{html.escape(json.dumps(arguments))}" result="&quot;found&quot;">\n'
        "<summary>Tool Executed</summary>\n</details>\nElm"
    )
    output = [
        {"type": "reasoning", "content": [{"text": "Tall\nor not"}]},
        {"type": "function_call", "call_id": "1", "name": "look", "arguments": arguments},
        {"type": "function_call_output", "call_id": "1", "output": [{"text": "found"}]},
        {"type": "message", "content": [{"text": "Elm"}]},
    ]
    assert reply_blocks(tmp_path, content) == STEPS
    assert reply_blocks(tmp_path, "", output=output) == STEPS
    assert reply_blocks(tmp_path, content, output=output) == STEPS
    assert reply_blocks(tmp_path, "", error={"content": "No model"}) == [("failure", "No model")]


def test_a_broken_tree_loses_no_message(tmp_path):
    chat = item(
        "c",
        message("b", "a", "assistant", "Elm", timestamp=START + 9),
        ASKED,
        message("x", "y", "user", "Round"),
        message("y", "x", "assistant", "About"),
        {"id": "bare", "done": True},
    )
    chat["chat"]["history"]["messages"]["odd"] = 7
    read = read_file(write_export(tmp_path, chat))
    assert current(read.chats[0]) == ["Name a tree", "Elm"]
    assert len(list(read.chats[0].blocks())) == 4
    assert len(read.reading.skipped) == 1 and read.reading.unknown == {"role missing": 1}


def test_a_bare_chat_with_a_picture_and_a_file(tmp_path):
    attached = [
        {"type": "image", "url": "data:image/png;base64,cGVhcg=="},
        {"type": "file", "name": "a.txt", "file": {"data": {"content": "Ash"}}},
    ]
    read = read_file(write_export(tmp_path, item("", ASKED | {"files": attached})["chat"]))
    assert read.chats[0].info.source_id == "a" and list(read.blobs.values()) == [b"pear"]
    assert said(read.chats[0].blocks())[1] == ("context", "Attached: a.txt\nAsh")


def test_other_peoples_chats_are_mentioned_and_shared_copies_left_out(tmp_path):
    items = [item(name, ASKED, user_id=name) for name in ("me", "you", "shared-me")]
    for write in (write_export, write_database):
        read = read_file(write(tmp_path, *items))
        assert len(read.chats) == 2 and "2 accounts" in read.reading.skipped[0]


def test_only_changed_rows_are_read(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(changed_chats, "READ_WHOLE_BELOW_BYTES", 0)
    folder = tmp_path / "data"
    write_database(folder, item("old", ASKED, updated_at=START - 5), item("new", ASKED))
    index(archive, [folder])
    read, chat_of = [], files.chat_of

    def record_id(row, *arguments):
        read.append(row["id"])
        return chat_of(row, *arguments)

    monkeypatch.setattr(files, "chat_of", record_id)
    write_database(folder, item("new", ASKED, message("b", "a", "assistant", "In that second")))
    index(archive, [folder])
    assert read == ["new"]
    assert {chat.source_id: chat.blocks for chat in archive.chats()} == {"old": 1, "new": 2}


def test_an_id_that_is_not_utf8_does_not_lose_the_other_chats(archive, tmp_path):
    items = [item(name, message(name, None, "user", f"Plant {name}")) for name in ("ash", "elm")]
    path = write_database(tmp_path / "data", *items)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE chat SET id = CAST(x'ff' AS TEXT) WHERE id = 'ash'")
    assert "its id is not UTF-8" in str(index(archive, [path]).skipped)
    (info,) = archive.chats()
    assert [block.text for block in archive.load(info.id).blocks()] == ["Plant elm"]
