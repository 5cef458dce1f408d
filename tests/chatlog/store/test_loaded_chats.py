"""A chat that is open while its log is rewritten never shows another block's text."""

import pytest

from fieldterm.chatlog.indexing import index
from tests.claude_logs import ClaudeLog


def calls(chat):
    return [(block.tool.gist, block.text) for block in chat.blocks() if block.tool]


@pytest.fixture
def log(archive, home):
    log = ClaudeLog()
    log.user("Survey the pond.")
    for animal in ("newts", "toads"):
        log.result(log.call("Bash", command=f"count {animal}"), f"7 {animal}")
    log.write(home)
    index(archive)
    return log


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize("how", ["load", "excerpt"])
def test_a_call_is_added_to_an_earlier_message(archive, home, log, position, how):
    (info,) = archive.chats()
    expected = calls(archive.load(info.id))
    chat = archive.load(info.id) if how == "load" else archive.excerpt(info)
    frogs = {"type": "tool_use", "id": "f", "name": "Bash", "input": {"command": "count frogs"}}
    log.records[1]["message"]["content"].insert(position, frogs)
    log.write(home)
    index(archive)
    assert len(calls(archive.load(info.id))) == 3
    assert calls(chat) == expected and "7 toads" in expected[1][1]


def test_an_edited_call_gives_its_new_text(archive, home, log):
    chat = archive.load(archive.chats()[0].id)
    log.records[1]["message"]["content"][0]["input"]["command"] = "count newts --all"
    log.write(home)
    index(archive)
    newts, toads = (text for _, text in calls(chat))
    assert "count newts --all" in newts and "7 toads" in toads
