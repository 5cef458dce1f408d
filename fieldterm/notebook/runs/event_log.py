"""Keeps the events that boxes send to `log`, and decides which of them become notices."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from fieldterm.notebook.runs.journal import Journal

_MAX_MESSAGE_CHARS = 4000
_REPEAT_SECONDS = 15
_PAUSE_SECONDS = 5


class LogEvent(Struct):
    time: Annotated[float, Meta(ge=0, le=1e11)]
    message: str
    tags: list[str]
    version: int = 1


class NoticeLimiter:
    def __init__(self) -> None:
        self._shown_at: dict[str, float] = {}
        self._last_shown_at = -math.inf

    def allows(self, text: str, is_urgent: bool, now: float) -> bool:
        self._shown_at = {
            shown: at for shown, at in self._shown_at.items() if now - at < _REPEAT_SECONDS
        }
        if text in self._shown_at:
            return False
        if not is_urgent and now - self._last_shown_at < _PAUSE_SECONDS:
            return False
        self._shown_at[text] = self._last_shown_at = now
        return True


class EventLog:
    def __init__(
        self, document: Path, hide_secrets: Callable[[str], str], announce: Callable[[str], None]
    ) -> None:
        self._journal = _journal(document)
        self._hide_secrets = hide_secrets
        self._announce = announce
        self._limiter = NoticeLimiter()

    def add(self, message: str, tags: list[str]) -> None:
        message = self._hide_secrets(message)[:_MAX_MESSAGE_CHARS]
        self._journal.append(LogEvent(time.time(), message, list(map(self._hide_secrets, tags))))
        is_urgent = "warning" in tags or "error" in tags
        if "notice" in tags and self._limiter.allows(message, is_urgent, time.monotonic()):
            self._announce(message)


def read_events(document: Path, selector: str = "") -> list[LogEvent]:
    """Return the events that have all of these comma-separated tags, oldest first."""
    wanted = {tag.strip() for tag in selector.split(",")} - {""}
    return [event for event in _journal(document).read() if wanted.issubset(event.tags)]


def _journal(document: Path) -> Journal[LogEvent]:
    return Journal(document, "events", LogEvent)
