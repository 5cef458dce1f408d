"""The SEARCH/REPLACE blocks in which Aider, Cline and Roo have a model write its edits."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_OPENING = re.compile(r"[<-]{3,} SEARCH>?\s*")
_DIVIDER = re.compile(r"={5,9}\s*")
_CLOSING = re.compile(r"[>+]{3,} REPLACE>?\s*")
_LINE_HINTS = (":start_line:", ":end_line:")


class Replacement(NamedTuple):
    old: str
    new: str
    line: int
    """The index of the line that opens the block."""


def replacements_in(lines: Sequence[str]) -> Iterator[Replacement]:
    """Yield each block that is complete."""
    opening = divider = None
    for index, line in enumerate(lines):
        if _OPENING.fullmatch(line):
            opening, divider = index, None
        elif opening is not None and divider is None and _DIVIDER.fullmatch(line):
            divider = index
        elif opening is not None and divider is not None and _CLOSING.fullmatch(line):
            old = _without_line_hints(lines[opening + 1 : divider])
            yield Replacement(_joined(old), _joined(lines[divider + 1 : index]), opening)
            opening = divider = None


def _without_line_hints(lines: Sequence[str]) -> Sequence[str]:
    """Roo's blocks start by saying where to look, above a rule."""
    while lines and lines[0].startswith(_LINE_HINTS):
        lines = lines[1:]
    return lines[1:] if lines and lines[0] == "-------" else lines


def _joined(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
