"""Translates Jupyter's `!command`, `%pip` and `name?` lines into calls of magics.py.

Each line keeps its number, so that tracebacks refer to the code as it was written.
"""

from __future__ import annotations

import ast
import io
import re
import tokenize
from contextlib import suppress

MAGICS_NAME = "__magics__"
"""The global name under which a box has magics.py."""

_DOTTED_NAME = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_COMMAND = re.compile(rf"(?:(?P<target>{_DOTTED_NAME})\s*=\s*)?!(?!=)(?P<command>.*)")
_MAGIC = re.compile(r"(?P<name>%%?[A-Za-z]\w*)(?P<arguments>.*)")
_HELP = re.compile(rf"(?P<before>\?*)(?P<name>{_DOTTED_NAME})(?P<after>\?*)\s*(?:#.*)?")


def parse_box(code: str, filename: str) -> ast.Module:
    """Parse a box's code. Valid Python is never translated."""
    with suppress(SyntaxError):
        return ast.parse(code, filename)
    return ast.parse(_Translator(code, filename).translate(), filename)


class _Translator:
    """Feeds lines to Python's tokenizer, which tells a statement's start from a string's inside."""

    def __init__(self, code: str, filename: str) -> None:
        self._source = io.StringIO(code, newline=None)
        self._filename = filename
        self._lines: list[str] = []
        self._at_statement_start = True

    def translate(self) -> str:
        open_brackets = 0
        with suppress(tokenize.TokenError, IndentationError):  # The parser explains these better.
            for token in tokenize.generate_tokens(self._read_line):
                if token.type == tokenize.OP and token.string in ("(", "[", "{"):
                    open_brackets += 1
                elif token.type == tokenize.OP and token.string in (")", "]", "}"):
                    open_brackets -= 1
                elif token.type in (tokenize.NEWLINE, tokenize.NL):
                    self._at_statement_start = open_brackets == 0
        return "".join(self._lines) + self._source.read()

    def _read_line(self) -> str:
        line = self._source.readline()
        continuation_count = 0
        if self._at_statement_start:
            statement = line.strip()
            if _COMMAND.match(statement) or _MAGIC.match(statement):
                while statement.endswith("\\"):
                    statement = statement[:-1] + self._source.readline().strip()
                    continuation_count += 1
            if python := self._to_python(statement):
                indent = line[: len(line) - len(line.lstrip())]
                line = f"{indent}{python}\n"
        self._at_statement_start = False
        self._lines += [line, *["\n"] * continuation_count]
        return line

    def _to_python(self, statement: str) -> str:
        """Return "" if the statement is not one of Jupyter's."""
        if match := _COMMAND.fullmatch(statement):
            if match["target"]:
                return f"{match['target']} = {MAGICS_NAME}.capture({match['command']!r})"
            return f"{MAGICS_NAME}.shell({match['command']!r})"

        if match := _MAGIC.fullmatch(statement):
            if match["name"] == "%pip":
                return f"{MAGICS_NAME}.pip({match['arguments']!r})"
            if match["name"] == "%matplotlib":  # Figures are always shown in the output.
                return "pass"
            message = f"boxes do not have {match['name']}. They have %pip, !command and name?"
            raise SyntaxError(message, (self._filename, len(self._lines) + 1, 1, statement))

        match = _HELP.fullmatch(statement)
        if match and (marks := match["before"] + match["after"]):
            name = match["name"]
            return f"{MAGICS_NAME}.describe({name}, {name!r}, with_source={len(marks) > 1})"
        return ""
