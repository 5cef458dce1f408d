"""Converts between places in a text and a language server's positions."""

import re
from itertools import pairwise
from typing import NamedTuple

from fieldterm.errors import FieldtermError

_LINE_END = re.compile(r"\r\n|\r|\n")


class Position(NamedTuple):
    """As the protocol has it: from 0, with the character in the units of the server's encoding."""

    line: int
    character: int


class Edit(NamedTuple):
    start: Position
    end: Position
    text: str


class Lines:
    """`counts_utf16` is for a server that counts an emoji as two characters."""

    def __init__(self, text: str, counts_utf16: bool) -> None:
        self._text = text
        self._counts_utf16 = counts_utf16
        self._lines = _LINE_END.split(text)
        self._starts = [0, *(match.end() for match in _LINE_END.finditer(text))]

    def line(self, index: int) -> str:
        return self._lines[index] if index < len(self._lines) else ""

    def position(self, line: int, column: int) -> Position:
        """Convert a line and a column that count from 1."""
        if not 1 <= line <= len(self._lines):
            raise FieldtermError(f"There is no line {line}. Lines count from 1.")
        text = self._lines[line - 1]
        if not 1 <= column <= len(text) + 1:
            raise FieldtermError(f"Line {line} has columns 1 to {len(text) + 1}.")
        return Position(line - 1, sum(map(self._width, text[: column - 1])))

    def column(self, position: Position) -> int:
        """Return a position's column, from 1."""
        text = self.line(position.line)
        units = 0
        for index, character in enumerate(text):
            if units >= position.character:
                return index + 1
            units += self._width(character)
        return len(text) + 1

    def edited(self, edits: list[Edit]) -> str:
        """Return the text after edits whose positions all count in the original."""
        spans = [(self._offset(edit.start), self._offset(edit.end), edit.text) for edit in edits]
        spans.sort(key=lambda span: span[:2])
        bounds = [offset for start, end, _ in spans for offset in (start, end)]
        if any(earlier > later for earlier, later in pairwise(bounds)):
            raise FieldtermError("The language server's edits overlap. Nothing was written.")
        pieces = []
        kept_from = 0
        for start, end, text in spans:
            pieces += [self._text[kept_from:start], text]
            kept_from = end
        return "".join([*pieces, self._text[kept_from:]])

    def _offset(self, position: Position) -> int:
        if position.line >= len(self._starts):
            return len(self._text)
        return self._starts[position.line] + self.column(position) - 1

    def _width(self, character: str) -> int:
        return 2 if self._counts_utf16 and ord(character) > 0xFFFF else 1
