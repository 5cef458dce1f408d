"""Splits a block's text into passages that are short enough to embed."""

import re
from collections.abc import Iterator
from itertools import islice

MAX_PASSAGE_CHARS = 800
MAX_PASSAGES_PER_BLOCK = 64
"""A pasted log is not worth hours of embedding. Search by words still sees all of it."""

_FENCE = re.compile(r"^[ \t]*(?P<marks>`{3,}(?=[^`\n]*$)|~{3,})(?P<info>.*)$", re.MULTILINE)
_BREAKS_BEST_FIRST = ("\n\n", "\n", ". ", "。", " ")


def split_passages(text: str) -> list[tuple[int, str]]:
    """The start and the text of each passage. Fenced code is never cut, however long it is."""
    not_blank = ((start, passage) for start, passage in _split(text) if passage.strip())
    return list(islice(not_blank, MAX_PASSAGES_PER_BLOCK))


def _split(text: str) -> Iterator[tuple[int, str]]:
    code_spans = list(_code_spans(text))
    start = 0
    while start < len(text):
        end = _best_end(text, start)
        for code_start, code_end in code_spans:
            if code_start < end < code_end:
                has_enough_before_code = code_start - start > MAX_PASSAGE_CHARS // 4
                end = code_start if has_enough_before_code else code_end
                break
        yield start, text[start:end]
        start = end


def _best_end(text: str, start: int) -> int:
    """Where to end a passage: after a paragraph if it can, or else a line, sentence or word."""
    latest = start + MAX_PASSAGE_CHARS
    if latest >= len(text):
        return len(text)
    earliest = start + MAX_PASSAGE_CHARS // 3
    for separator in _BREAKS_BEST_FIRST:
        position = text.rfind(separator, earliest, latest)
        if position >= 0:
            return position + len(separator)
    return latest


def _code_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and the end of each piece of fenced code."""
    opening = None
    for fence in _FENCE.finditer(text):
        if opening is None:
            opening = fence
        elif fence["marks"].startswith(opening["marks"]) and not fence["info"].strip():
            yield opening.start(), fence.end()
            opening = None
    if opening:
        yield opening.start(), len(text)
