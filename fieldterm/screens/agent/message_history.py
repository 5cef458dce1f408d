"""The earlier messages that Up and Down bring back into the message field."""

import time

from fieldterm.chatlog.sources.own.records import Request, Steer
from fieldterm.chatlog.sources.own.tree import LogTree


class MessageHistory:
    """Messages come from the chat's log, so they outlive the app. Slash commands are not logged."""

    def __init__(self) -> None:
        self._commands: list[tuple[float, str]] = []
        self._texts: list[str] = []
        """While browsing: the draft, then the earlier messages from the newest, as edited."""
        self._index = 0

    def record(self, sent: str) -> None:
        """Note that the field's text was sent, which ends the browsing."""
        if sent.startswith("/"):
            self._commands.append((time.time(), sent))
        self._index = 0

    def step(self, direction: int, typed: str, tree: LogTree) -> str | None:
        """Return the older (-1) or newer (1) text, or None at the end. `typed` is kept."""
        if self._index == 0:
            self._texts = [typed, *self._newest_first(tree)]
        index = self._index - direction
        if not 0 <= index < len(self._texts):
            return None
        self._texts[self._index] = typed
        self._index = index
        return self._texts[index]

    def _newest_first(self, tree: LogTree) -> list[str]:
        steps = (entry.step for entry in tree.entries.values())
        messages = [(step.time, step.text) for step in steps if isinstance(step, Request | Steer)]
        ordered = sorted(messages + self._commands, key=lambda message: message[0])
        return list(dict.fromkeys(text for _, text in reversed(ordered)))
