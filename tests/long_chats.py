"""Chats that count as long once the limits are lowered, so that tests need only a few turns."""

import pytest

from fieldterm.chatlog.sources.claude_code import thread
from fieldterm.chatlog.store import chunks, outline, window
from tests.claude_logs import ClaudeLog


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CHARS", 600)
    monkeypatch.setattr(outline, "MIN_BLOCKS", 50)
    monkeypatch.setattr(window, "MARGIN_ROWS", 8)
    monkeypatch.setattr(thread, "MAX_SAVED_RECORDS", 60)


def long_log(turns):
    """A log whose turns each have a request, a call and a reply, and the uuids of the replies."""
    log = ClaudeLog()
    replies = []
    for number in range(turns):
        log.user(f"Question {number}", seconds=100)
        log.result(log.call("Bash", command=f"tides {number}"), f"Height {number}")
        replies.append(log.reply(f"Answer {number}", usage=(10, number)))
    return log, replies
