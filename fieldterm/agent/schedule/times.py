"""Reads and writes the times of scheduled messages, in the machine's own time zone."""

import re
from datetime import datetime, time, timedelta

from fieldterm.agent.schedule.records import MAX_SECONDS
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError

_TIME_OF_DAY = re.compile(r"(\d?\d):(\d\d)")
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def due_time(now: float, delay: float | None, at: str, every: int | None) -> float:
    """Return when a message is first due. With neither `delay` nor `at`, that is one repeat on."""
    if delay is not None and at:
        raise FieldtermError("Give either delay or at, not both.")
    if at:
        due = _parse_time(at.strip(), now)
    elif delay is not None:
        due = now + delay
    elif every:
        due = now + every
    else:
        raise FieldtermError("Say when: give delay, at or every.")
    if due < now:
        raise FieldtermError(f"That time has passed. It is now {format_time(now)}.")
    if due > now + MAX_SECONDS:
        raise FieldtermError(f"That is over a year away. It is now {format_time(now)}.")
    return due


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(" ", timespec="seconds")


def format_interval(seconds: float) -> str:
    """Write an interval in its two largest units, such as `1 h 30 min`."""
    parts: list[str] = []
    rest = round(seconds)
    for unit, size in _UNITS:
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0 s"


def _parse_time(text: str, now: float) -> float:
    try:
        if match := _TIME_OF_DAY.fullmatch(text):
            today = datetime.fromtimestamp(now).date()
            moment = datetime.combine(today, time(int(match[1]), int(match[2])))
            if moment.timestamp() <= now:
                moment += timedelta(days=1)
            return moment.timestamp()
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        raise FieldtermError(
            f"'{one_line(text, 40)}' is not a time. Write it as 17:30 or 2031-05-04T17:30."
        ) from None
