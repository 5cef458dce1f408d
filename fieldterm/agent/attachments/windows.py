"""Reads a long text a window at a time."""

import hashlib
import re
from itertools import islice
from typing import Any

from fieldterm.errors import FieldtermError

_CHARS_BEFORE_MATCH = 200
_MAX_HINTS = 8
_MAX_HINT_CHARS = 200
_IDENTIFIER = re.compile(r"[^\W\d]\w*")


def read_window(
    text: str, offset: int, max_chars: int, find: str = "", expected_hash: str = ""
) -> dict[str, Any]:
    digest = hashlib.sha256(text.encode()).hexdigest()
    if expected_hash and expected_hash != digest:
        raise FieldtermError("The text no longer has that hash. Start again from offset 0.")
    if offset >= max(len(text), 1):
        raise FieldtermError(f"The offset must be inside the text, of {len(text)} characters.")
    whole = {"total_chars": len(text), "sha256": digest}
    if find:
        position = text.find(find, offset)
        if position < 0:
            miss = {"found": False, "text": "", "next_offset": None}
            return whole | miss | {"similar_lines": _similar_lines(text, find)}
        room = max(0, max_chars - len(find)) // 2
        offset = max(offset, position - min(_CHARS_BEFORE_MATCH, room))
        whole |= {"found": True, "match_offset": position}
    end = offset + max_chars
    return whole | {
        "offset": offset,
        "line": text.count("\n", 0, offset) + 1,
        "next_offset": end if end < len(text) else None,
        "text": text[offset:end],
    }


def _similar_lines(text: str, find: str) -> list[str]:
    """Return numbered lines that hold the longest identifier of what was not found."""
    identifier = max(_IDENTIFIER.findall(find), key=len, default="")
    if not identifier:
        return []
    lines = ((n, line) for n, line in enumerate(text.split("\n"), 1) if identifier in line)
    hints = []
    for number, line in islice(lines, _MAX_HINTS):
        start = max(0, line.find(identifier) - _MAX_HINT_CHARS // 2)
        hints.append(f"{number}: {line[start : start + _MAX_HINT_CHARS]}")
    return hints
