"""Finds the lines of a checkout that hold some text: with ripgrep if possible, or in Python."""

import codecs
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import groupby, islice, takewhile
from typing import Any

from fieldterm.agent.repo.access import open_folder, read_small_file
from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.repo.excerpts import hide_private_keys
from fieldterm.agent.repo.listing import Selection, walk
from fieldterm.agent.repo.ripgrep import (
    MAX_SEARCHED_BYTES,
    Hit,
    Query,
    UnsupportedQueryError,
    find_ripgrep,
    search_with_ripgrep,
)
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.repo.text_file import TextFile
from fieldterm.errors import FieldtermError
from fieldterm.text import REPLACEMENT_CHARACTER, clean_text

_EXCERPT_CHARS = 300
_CHARS_BEFORE_MATCH = 100
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LITERAL_START = re.compile(r"(?:\^|\\b)?([\w ]+)(?![*+?{])")

SafePosition = Callable[[str, int], int]
"""Moves a position in a text back, if need be, so that it is not inside a secret."""


def search_files(
    scope: Scope,
    query: Query,
    glob: str,
    limit: int,
    deadline: Deadline,
    safe_position: SafePosition,
) -> dict[str, Any]:
    if not query.text or any(character in query.text for character in "\r\n\0"):
        raise FieldtermError("The query must be one line of text.")
    selection = Selection(scope, glob)
    with closing(_find_hits(selection, query, deadline)) as found:
        hits = list(islice(found, limit + 1))

    matches = [
        {"path": hit.path, "line": hit.line, "text": excerpt(hit, safe_position)}
        for hit in sorted(hits[:limit])
    ]
    if len(hits) > limit:
        notice = f"Stopped at {limit} matches. Narrow the query or the glob."
    elif deadline.has_passed():
        notice = f"Stopped after {deadline.seconds:g} seconds. Narrow the query or the glob."
    else:
        return {"matches": matches, "complete": True, **({} if hits else selection.hint())}
    return {"matches": matches, "complete": False, "notice": notice}


def _find_hits(
    selection: Selection, query: Query, deadline: Deadline
) -> Generator[Hit, None, None]:
    with open_folder(selection.scope, ""):  # This refuses a root that has become a link.
        program = find_ripgrep(selection.scope.root)
    if program:
        with (
            suppress(UnsupportedQueryError),
            closing(search_with_ripgrep(program, selection, query, deadline)) as hits,
        ):
            # ripgrep opens files by name, so a folder swapped for a link could lead it outside.
            for path, in_file in groupby(hits, key=lambda hit: hit.path):
                for _, file in _read_files(selection.scope, [path]):
                    lines = hide_private_keys(file.lines)
                    yield from (hit for hit in in_file if _is_in(hit, lines))
            return
    yield from _search_in_python(selection, query, deadline)


def _is_in(hit: Hit, lines: Sequence[str]) -> bool:
    return hit.line <= len(lines) and lines[hit.line - 1] == hit.text


def _search_in_python(
    selection: Selection, query: Query, deadline: Deadline
) -> Generator[Hit, None, None]:
    import regex  # Unlike `re`, it takes a timeout.

    source = query.text if query.is_regex else regex.escape(query.text)
    flags = regex.MULTILINE | (regex.IGNORECASE if query.ignores_case else 0)
    try:
        pattern = regex.compile(source, flags)
    except regex.error as error:
        raise FieldtermError(f"The query is not a regular expression: {error}.") from None
    # One search of a whole file rules most files out, unless the pattern can tell it from a line.
    can_rule_out = not regex.search(r"\(\?(?!:)|\\[AZzG]|[*+?}]\+", source)

    required = _required_bytes(query) if can_rule_out else b""

    paths = takewhile(lambda _: not deadline.has_passed(), walk(selection, deadline))
    with suppress(TimeoutError):
        for path, file in _read_files(selection.scope, paths, required):
            text = file.text.replace("\r\n", "\n")
            if can_rule_out and not pattern.search(text, timeout=deadline.seconds_left()):
                continue
            for number, line in enumerate(hide_private_keys(file.lines), 1):
                if match := pattern.search(line, timeout=deadline.seconds_left()):
                    yield Hit(path, number, line, match.start())


def _required_bytes(query: Query) -> bytes:
    """Return bytes that every match in UTF-8 has. Looking for them is far quicker than matching."""
    if query.ignores_case:
        return b""
    if not query.is_regex:
        return query.text.encode() if query.text.isprintable() else b""
    start = _LITERAL_START.match(query.text)
    return start[1].encode() if start and "|" not in query.text else b""


def _read_files(
    scope: Scope, paths: Iterable[str], required: bytes = b""
) -> Iterator[tuple[str, TextFile]]:
    """Read paths that a `Selection` includes, leaving out what is binary, too large or gone.

    A UTF-8 file that lacks the `required` bytes is left out too.
    """
    for folder, in_folder in groupby(paths, key=lambda path: path.rpartition("/")[0]):
        with suppress(FieldtermError), open_folder(scope, folder) as handle:
            for path in in_folder:
                data = read_small_file(handle, path.rpartition("/")[2], MAX_SEARCHED_BYTES)
                if data and (required in data or data.startswith(_UTF_16_MARKS)):
                    with suppress(FieldtermError):
                        yield path, TextFile.decode(data, path)


def excerpt(hit: Hit, safe_position: SafePosition) -> str:
    text = clean_text(hit.text, REPLACEMENT_CHARACTER)
    if len(text) <= _EXCERPT_CHARS:
        return text
    wanted = max(0, hit.column - _CHARS_BEFORE_MATCH)
    start = safe_position(text, wanted)
    end = safe_position(text, wanted + _EXCERPT_CHARS)
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
