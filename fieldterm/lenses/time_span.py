"""The days that limit a series, written before its glob: `2026-03-02..2026-03-08:tides/**`."""

import re
from datetime import date
from typing import NamedTuple

from fieldterm.chatlog.model import ChatInfo
from fieldterm.errors import FieldtermError

_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_PREFIX = re.compile(rf"(?P<first>{_DAY})?\.\.(?P<last>{_DAY})?:")


class TimeSpan(NamedTuple):
    """Whole days in local time, with both ends included. Either end may be open."""

    first: date | None = None
    last: date | None = None

    @property
    def prefix(self) -> str:
        if not (self.first or self.last):
            return ""
        return f"{self.first or ''}..{self.last or ''}:"

    @property
    def in_words(self) -> str:
        """Such as `since 2026-03-02`. It is empty if both ends are open."""
        if self.first and self.last:
            return f"from {self.first} to {self.last}"
        if self.first:
            return f"since {self.first}"
        return f"until {self.last}" if self.last else ""

    def includes(self, chat: ChatInfo) -> bool:
        """Whether the time from the chat's first message to its last overlaps these days."""
        if not (self.first or self.last):
            return True
        days = self.days_of(chat)
        return bool(days) and days[0] <= days[1]

    def days_of(self, chat: ChatInfo) -> list[date]:
        """The chat's first and last day within this span, or nothing if it has no times."""
        began, ended = local_day(chat.created or chat.updated), local_day(chat.updated)
        if began is None or ended is None:
            return []
        return [max(began, self.first or began), min(ended, self.last or ended)]


def local_day(time: float) -> date | None:
    try:
        return date.fromtimestamp(time) if time else None
    except (ValueError, OverflowError, OSError):
        return None


def parse_span(first: str | None, last: str | None) -> TimeSpan:
    """Read two days that are written as YYYY-MM-DD, or left out."""
    try:
        return TimeSpan(*(date.fromisoformat(day) if day else None for day in (first, last)))
    except ValueError as error:
        raise FieldtermError(f"'{first or ''}..{last or ''}' has a wrong date: {error}") from None


def split_span(glob: str) -> tuple[TimeSpan, str]:
    """Separate the days from the rest of a series' glob."""
    match = _PREFIX.match(glob)
    if match is None or not (match["first"] or match["last"]):
        return TimeSpan(), glob
    return parse_span(match["first"], match["last"]), glob[match.end() :]
