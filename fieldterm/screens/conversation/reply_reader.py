"""Reads a chat's new replies aloud while they stream."""

from itertools import takewhile
from typing import Protocol

from fieldterm.chatlog.model import Family
from fieldterm.chatlog.sources.own import records
from fieldterm.chatlog.sources.own.tree import LogEntry, LogTree
from fieldterm.screens.conversation import announcements


class Voice(Protocol):
    """The part of `voice.narrator.Narrator` that a conversation uses."""

    was_interrupted: bool

    @property
    def is_speaking(self) -> bool: ...

    def say(self, markdown: str) -> None: ...

    def feed(self, markdown: str) -> None: ...

    def finish(self) -> None: ...

    def stop(self) -> None: ...


class ReplyReader:
    def __init__(self, voice: Voice) -> None:
        self._voice = voice
        self._node = ""
        """The newest node that has been looked at."""
        self._chars_read = 0
        self._is_node_finished = True
        self.is_muted = False
        """Whether the rest of the turn is skipped. The person's next message ends that."""

    def skip_to_end(self, tree: LogTree) -> None:
        """Treat all that the chat holds now as read."""
        if entry := next(reversed(tree.entries.values()), None):
            self._node = entry.node.id
            self._chars_read = len(_spoken_text(entry))
            self._is_node_finished = not _is_streaming(entry, tree)
        self.is_muted = False

    def read_new(self, tree: LogTree) -> None:
        """Speak what was added since the last call. A move to another branch adds nothing."""
        if current := tree.entries.get(self._node):
            self._read(current, tree)
        elif self._node:  # The log was replaced.
            self.skip_to_end(tree)
            return
        newest_first = reversed(tree.entries.values())
        new_entries = list(takewhile(lambda entry: entry.node.id != self._node, newest_first))
        for entry in reversed(new_entries):
            self._node = entry.node.id
            self._chars_read = 0
            self._is_node_finished = False
            if any(block.kind in ("user", "queued") for block in entry.node.blocks):
                self.is_muted = False
            self._read(entry, tree)

    def _read(self, entry: LogEntry, tree: LogTree) -> None:
        if self._is_node_finished:
            return
        text = _spoken_text(entry)
        new_text = text[self._chars_read :]
        self._chars_read = len(text)
        self._is_node_finished = not _is_streaming(entry, tree)
        # A question or a failure needs the person, even if they have silenced the reply.
        if self.is_muted and not isinstance(entry.step, records.Note):
            return
        if new_text:
            self._voice.feed(new_text)
        if self._is_node_finished:
            self._voice.finish()


def last_reply(tree: LogTree) -> str:
    """Return the text to speak for the branch's latest reply, or "" if it has none."""
    texts = (_spoken_text(entry) for entry in reversed(tree.path_to(tree.head)))
    return next(filter(None, texts), "")


def latest_tool_family(tree: LogTree) -> Family:
    blocks = tree.entries[tree.head].node.blocks if tree.head else []
    return next((block.tool.family for block in reversed(blocks) if block.tool), "other")


def _is_streaming(entry: LogEntry, tree: LogTree) -> bool:
    is_open_reply = isinstance(entry.step, records.Reply) and entry.replied is None
    return is_open_reply and bool(tree.open_turn) and tree.head == entry.node.id


def _spoken_text(entry: LogEntry) -> str:
    step = entry.step
    if isinstance(step, records.Note):
        if step.kind == "failure":
            return announcements.failure(step.text)
        return announcements.question_with_options(step.text) if step.kind == "reply" else ""
    return "\n\n".join(block.text for block in entry.node.blocks if block.kind == "reply")
