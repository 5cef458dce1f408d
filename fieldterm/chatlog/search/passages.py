"""Cutting what was said into passages that are short enough to embed."""

import re
from collections.abc import Iterator
from itertools import islice

PASSAGE_CHARS = 800
MOST_IN_A_BLOCK = 64
"""A pasted log is not worth hours of embedding. Search by words still sees all of it."""

_FENCE = re.compile(r"^[ \t]*(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.MULTILINE)
_BREAKS = ("\n\n", "\n", ". ", "。", " ")


def passages(text: str) -> list[tuple[int, str]]:
    """Where each starts, and its text. Fenced code is never cut, however long it is."""
    return list(islice(((at, p) for at, p in _cut(text) if p.strip()), MOST_IN_A_BLOCK))


def _cut(text: str) -> Iterator[tuple[int, str]]:
    fences, start = list(_fenced(text)), 0
    while start < len(text):
        end = _break_after(text, start)
        for opens, closes in fences:
            if opens < end < closes:
                end = opens if opens - start > PASSAGE_CHARS // 4 else closes
                break
        yield start, text[start:end]
        start = end


def _break_after(text: str, start: int) -> int:
    end = start + PASSAGE_CHARS
    if end >= len(text):
        return len(text)
    for mark in _BREAKS:
        if (at := text.rfind(mark, start + PASSAGE_CHARS // 3, end)) >= 0:
            return at + len(mark)
    return end


def _fenced(text: str) -> Iterator[tuple[int, int]]:
    opening = None
    for line in _FENCE.finditer(text):
        if opening is None:
            opening = line
        elif line[1].startswith(opening[1]) and not line[2].strip():
            yield opening.start(), line.end()
            opening = None
    if opening:
        yield opening.start(), len(text)
