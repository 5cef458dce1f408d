"""Taking values from data that has no schema: one of the wrong type counts as absent."""

import re
from datetime import UTC, datetime
from typing import Any

from fieldterm.chatlog.limits import MAX_COUNT

_SURROGATE = re.compile("[\ud800-\udfff]")
_NUMBERS = (int, float)
_LATEST_SECONDS = 1e11


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_map(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_count(value: object) -> int:
    """A whole number from 0 that is small enough to store and add up. It may be in quotes."""
    if isinstance(value, _NUMBERS):
        return int(value) if 0 < value < MAX_COUNT else 0
    return 0 if value is None else int(as_amount(value))


def as_amount(value: object) -> float:
    """The same with its fraction, as for a cost."""
    try:
        number = float(value) if isinstance(value, int | float | str) else 0.0
    except (ValueError, OverflowError):
        return 0.0
    return number if 0 < number < MAX_COUNT else 0.0


def as_time(value: object) -> float:
    """Unix seconds. A number too large for that is taken as milliseconds."""
    number = as_amount(value)
    if number < _LATEST_SECONDS:
        return number
    return number / 1000 if number < _LATEST_SECONDS * 1000 else 0.0


def written_time(value: object) -> float:
    """Unix seconds from ISO 8601, in UTC unless it names a zone, or from a number. Else 0."""
    if not isinstance(value, str):
        return as_time(value)
    try:
        moment = datetime.fromisoformat(value.strip())
    except ValueError:
        return 0.0
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return seconds if seconds > 0 else 0.0


def without_surrogates(text: str) -> str:
    """For text that did not come through `json_text`, such as a file's name."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
