"""Reading a database's column that holds JSON."""

from typing import Any

from fieldterm.chatlog.json_values import TOO_DEEP, is_too_deep
from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.json_text import decode_values


def bounded_bytes(column: str) -> str:
    """Return SQL for a column's bytes, cut just past the limit on the size of a record."""
    return f"substr(CAST({column} AS BLOB), 1, {MAX_LINE_BYTES + 1})"


def object_in_row(data: bytes | None, label: str, reading: Reading) -> dict[str, Any]:
    """Return the object in a value from `bounded_bytes`, or {}. Damage is reported."""
    if not data:
        return {}
    if len(data) > MAX_LINE_BYTES:
        problem = f"larger than {MAX_LINE_BYTES >> 20} MB"
    elif is_too_deep(data):
        problem = TOO_DEEP
    else:
        values, problem = decode_values(data)
        if not problem and values in ([], [None]):
            return {}
        if not problem and isinstance(values[0], dict):
            return values[0]
    reading.skipped.append(f"{label}: {problem or 'not a JSON object'}")
    return {}
