"""Finds the syntax of some lines of Python, by parsing only the code around them.

tree-sitter can parse incrementally, but while a line of Python is half typed it reuses very little.
"""

import re
from collections import defaultdict
from functools import cache, lru_cache
from typing import Any

from textual._tree_sitter import get_language
from textual.widgets import TextArea
from textual.widgets.text_area import Highlight, SyntaxAwareDocument

_MAX_CONTEXT_LINES = 40
_STARTS_STATEMENT = re.compile(r"(?!(?:else|elif|except|finally)\b)[\w@]")
_COMMENT_OR_STRING = re.compile(
    r"""
    \#[^\n]*
    | (?P<long>'''|\"\"\") (?:\\.|.)*? (?:(?P<closed>(?P=long))|\Z)
    | (?P<short>['"]) (?:\\.|[^\n])*? (?:(?P=short)|$)
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def highlights(lines: list[str], rows: range) -> defaultdict[int, list[Highlight]]:
    """Return the spans of these rows, in bytes, each with the name of its kind of syntax."""
    first = rows.start
    while first > max(0, rows.start - _MAX_CONTEXT_LINES):
        if _STARTS_STATEMENT.match(lines[first]):
            break
        first -= 1
    stop = rows.stop
    while stop < min(len(lines), rows.stop + _MAX_CONTEXT_LINES):
        if _STARTS_STATEMENT.match(lines[stop]):
            break
        stop += 1

    # A string may begin above these lines, or end below them. Its quotes get lines of their own.
    code = "\n".join([_open_quotes("\n".join(lines[:first])), *lines[first:stop], ""])
    document = _parse(code + _open_quotes(code))
    offset = first - 1
    result: defaultdict[int, list[Highlight]] = defaultdict(list)
    visible = (rows.start - offset, 0), (rows.stop - offset, 0)
    for name, nodes in document.query_syntax_tree(_query(), *visible).items():
        for node in nodes:
            first_row, first_column = node.start_point
            last_row, last_column = node.end_point
            for row in range(first_row, last_row + 1):
                start = first_column if row == first_row else 0
                end = last_column if row == last_row else None
                if end != 0:
                    result[row + offset].append((start, end, name))
    return result


@lru_cache(maxsize=4)  # The code above the view stays the same while the user types.
def _open_quotes(code: str) -> str:
    """Return the triple quotes of the string that is still open at the end, if there is one."""
    for match in _COMMENT_OR_STRING.finditer(code + "\n"):
        if match["long"] and not match["closed"]:
            return match["long"]
    return ""


def _parse(code: str) -> SyntaxAwareDocument:
    language = get_language("python")
    assert language
    return SyntaxAwareDocument(code, language)


@cache
def _query() -> Any:
    return _parse("").prepare_query(TextArea._get_builtin_highlight_query("python"))
