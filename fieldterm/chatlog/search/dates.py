"""Reads dates as people write them. They are in local time."""

import re
import time
from datetime import date, datetime, timedelta

EXAMPLES = "2026-03-14, 2026-03, today, yesterday or 7d"
_DAYS_PER_UNIT = {"h": 1 / 24, "d": 1, "w": 7, "m": 30, "y": 365}
_SECONDS_PER_DAY = 86400
_DAYS_AGO = {"today": 0, "yesterday": 1}


def start_of(text: str) -> float:
    """When a day, month or year starts, or a moment such as `7d` ago. Raises ValueError."""
    return _time(text, at_end=False)


def end_of(text: str) -> float:
    """When a day, month or year ends, or a moment such as `7d` ago. Raises ValueError."""
    return _time(text, at_end=True)


def _time(text: str, at_end: bool) -> float:
    if ago := re.fullmatch(r"(?P<number>[0-9]{1,5})(?P<unit>[hdwmy])", text):
        return time.time() - int(ago["number"]) * _DAYS_PER_UNIT[ago["unit"]] * _SECONDS_PER_DAY
    if text.lower() in _DAYS_AGO:
        text = (date.today() - timedelta(days=_DAYS_AGO[text.lower()])).isoformat()
    try:
        return (_end(text) if at_end else _start(text)).timestamp()
    except OverflowError as error:
        raise ValueError(error) from None


def _start(text: str) -> datetime:
    if len(text) == len("2026"):
        text += "-01-01"
    elif len(text) == len("2026-03"):
        text += "-01"
    return datetime.fromisoformat(text)


def _end(text: str) -> datetime:
    start = _start(text)
    if len(text) == len("2026"):
        return start.replace(year=start.year + 1)
    if len(text) == len("2026-03"):
        return (start + timedelta(days=31)).replace(day=1)
    if len(text) <= len("2026-03-14"):
        return start + timedelta(days=1)
    return start  # It has a time of day.
