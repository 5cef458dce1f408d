"""Dividing time into a few periods, and writing the dateline that begins a block of a story."""

from collections.abc import Callable, Hashable, Sequence
from datetime import date

from fieldterm.chatlog.text import format_count

MAX_PERIODS = 7
# The locale's names are not used, since a story must not change with the terminal that updates it.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")

_PERIOD_OF: tuple[Callable[[date], Hashable], ...] = (
    lambda day: day,
    lambda day: day.isocalendar()[:2],
    lambda day: (day.year, day.month),
    lambda day: (day.year, (day.month - 1) // 3),
    lambda day: day.year,
)


def period_function(days: Sequence[date]) -> Callable[[date], Hashable]:
    """Choose days, weeks, months, quarters or years: the shortest that give few enough periods."""
    for period_of in _PERIOD_OF:
        if len(set(map(period_of, days))) <= MAX_PERIODS:
            return period_of
    return _PERIOD_OF[-1]


def dateline(days: Sequence[date], chats: int = 0, project: str = "") -> str:
    """Return a line such as `**5–11 Jan 2026** · 28 chats`, which `lenses.details` recognises."""
    parts = [f"**{format_days(min(days), max(days))}**" if days else "**Undated**"]
    if chats:
        parts.append(format_count(chats, "chat"))
    if project:
        parts.append(f"in {project}")
    return " · ".join(parts)


def format_days(first: date, last: date) -> str:
    end = f"{last.day} {_MONTHS[last.month - 1]} {last.year}"
    if first == last:
        return end
    if first.year != last.year:
        return f"{format_days(first, first)}–{end}"
    if first.month != last.month:
        return f"{first.day} {_MONTHS[first.month - 1]}–{end}"
    return f"{first.day}–{end}"
