"""Coercing values from data that has no schema. A value of the wrong type counts as absent."""

from datetime import UTC, datetime
from typing import Any

from fieldterm.chatlog.limits import MAX_COUNT

_NUMBERS = (int, float)
_MAX_SECONDS = 1e11


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_count(value: object) -> int:
    """Return a whole number that is small enough to store and add up, or 0. It may be a string."""
    if isinstance(value, _NUMBERS):
        return int(value) if 0 < value < MAX_COUNT else 0
    return 0 if value is None else int(as_amount(value))


def as_amount(value: object) -> float:
    """Like `as_count`, but keeps the fraction, as a cost needs."""
    try:
        number = float(value) if isinstance(value, int | float | str) else 0.0
    except (ValueError, OverflowError):
        return 0.0
    return number if 0 < number < MAX_COUNT else 0.0


def as_time(value: object) -> float:
    """Return Unix seconds from a number, which is taken as milliseconds if it is too large."""
    number = as_amount(value)
    if number < _MAX_SECONDS:
        return number
    return number / 1000 if number < _MAX_SECONDS * 1000 else 0.0


def parse_time(value: object) -> float:
    """Return Unix seconds from a number or from ISO 8601 (in UTC unless it has a zone), or 0."""
    if not isinstance(value, str):
        return as_time(value)
    try:
        moment = datetime.fromisoformat(value.strip())
    except ValueError:
        return 0.0
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    seconds = moment.timestamp()
    return seconds if seconds > 0 else 0.0
