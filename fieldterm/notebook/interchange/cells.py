"""A cell: what a notebook, a script and a box have in common."""

import ast
import io
import re
import tokenize
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from fieldterm.notebook.model import Entry


class Picture(NamedTuple):
    data: bytes
    suffix: str


class CellOutput(NamedTuple):
    entry: Entry
    picture: Picture | None = None


@dataclass
class Cell:
    source: str
    is_markdown: bool = False
    name: str = ""
    parents: list[str] | None = None
    """The names of earlier cells. None means the cell just above, as in any notebook."""
    outputs: list[CellOutput] = field(default_factory=list)


def markdown_as_code(text: str) -> str:
    """Return the code of a box that shows this Markdown, written so that it is easy to edit."""
    readable = f'markdown(r"""\n{text}\n""")'
    if '"""' not in text and markdown_of(readable) == text:
        return readable
    return f"markdown({text!r})"


def markdown_of(code: str) -> str | None:
    """Return the text of a box that does nothing but show Markdown, else None."""
    if not code.startswith("markdown(") or not code.rstrip().endswith(")"):
        return None
    match parse(code):
        case ast.Module([ast.Expr(ast.Call(ast.Name("markdown"), [ast.Constant(str(text))], []))]):
            return text.removeprefix("\n").removesuffix("\n")
    return None


def parse(code: str) -> ast.Module | None:
    """Return the code's syntax tree, or None if it is not plain Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def lines_inside_strings(code: str) -> set[int]:
    """Return the numbers, from 1, of the lines that begin inside a string."""
    inside: set[int] = set()
    # The code need not be valid. Whatever comes before the fault is still known.
    with suppress(tokenize.TokenError, SyntaxError), warnings.catch_warnings(action="ignore"):
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            inside.update(range(token.start[0] + 1, token.end[0] + 1))
    return inside


def comment_out(code: str, pattern: re.Pattern[str]) -> str:
    """Turn each line that matches into a comment, unless it is part of a string."""
    protected = lines_inside_strings(code)
    lines = code.split("\n")
    for index, line in enumerate(lines):
        if pattern.match(line) and index + 1 not in protected:
            lines[index] = f"# {line}"
    return "\n".join(lines)
