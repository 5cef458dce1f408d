"""Takes the selected lines of a text, as far as they fit in one result."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from fieldterm.agent.repo.selectors import LineRange, Selector
from fieldterm.chatlog.redaction import REDACTED
from fieldterm.chatlog.text import format_count
from fieldterm.text import REPLACEMENT_CHARACTER, clean_text

MAX_LINES = 2000
MAX_BYTES = 50_000
_CUT_LINE_CHARS = MAX_BYTES // 5  # A character takes up to four bytes.
_KEY_START = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY")
_BASE64_LINE = re.compile(r"\s*[A-Za-z0-9+/]{16,}=*\s*")
_MAX_KEY_LINES = 200

Cut = Callable[[str, int], str]
"""Shortens a text to at most so many characters, without leaving half of a secret."""


@dataclass
class Excerpt:
    total: int
    is_raw: bool
    rows: list[str] = field(default_factory=list)
    shown: set[int] = field(default_factory=set)
    """The numbers of the lines that it has whole."""
    remaining: list[LineRange] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def as_data(self) -> dict[str, Any]:
        data: dict[str, Any] = {"total": self.total, "text": "\n".join(self.rows)}
        if self.remaining:
            data["next"] = ":" + ",".join(map(str, self.remaining))
        if self.notices and not self.is_raw:
            data["notice"] = " ".join(self.notices)
        return data


def take_lines(lines: Sequence[str], selector: Selector, cut: Cut) -> Excerpt:
    lines = hide_private_keys(lines)
    excerpt = Excerpt(len(lines), selector.is_raw)
    if past := [str(part) for part in selector.ranges if part.first > len(lines)]:
        length = format_count(len(lines), "line")
        excerpt.notices.append(f"Past the end of its {length}: {', '.join(past)}.")
    ranges = [part for part in selector.ranges or [LineRange(1)] if part.first <= len(lines)]

    size = 0
    for index, (first, last) in enumerate(ranges):
        for number in range(first, min(last, len(lines)) + 1):
            line = clean_text(lines[number - 1], REPLACEMENT_CHARACTER)
            row = line if selector.is_raw else f"{number}:{line}"
            size += len(row.encode()) + 1
            if excerpt.rows and (size > MAX_BYTES or len(excerpt.rows) == MAX_LINES):
                excerpt.remaining = [LineRange(number, last), *ranges[index + 1 :]]
                excerpt.notices.append("Stopped at the limit. Add `next` to the path to go on.")
                return excerpt
            if size > MAX_BYTES:
                excerpt.rows.append(cut(row, _CUT_LINE_CHARS) + "…")
                excerpt.notices.append(f"Line {number} is cut: it has {len(line):,} characters.")
            else:
                excerpt.rows.append(row)
                excerpt.shown.add(number)
    return excerpt


def hide_private_keys(lines: Sequence[str]) -> list[str]:
    """Redaction knows a key by its first line, which an excerpt or a match may leave out."""
    hidden = list(lines)
    for start, line in enumerate(lines):
        if "PRIVATE KEY" in line and _KEY_START.search(line):
            for index in range(start + 1, min(start + _MAX_KEY_LINES, len(lines))):
                if "-----" in lines[index]:
                    break
                if _BASE64_LINE.fullmatch(lines[index]):
                    hidden[index] = REDACTED
    return hidden
