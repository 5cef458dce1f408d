"""Finds the lines of a checkout that hold some text: with ripgrep if possible, or in Python."""

from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from fieldterm.agent.repo.access import open_file, read_all
from fieldterm.agent.repo.deadline import Deadline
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
        {"path": hit.path, "line": hit.line, "text": _excerpt(hit, safe_position)}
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
    if program := find_ripgrep(selection.scope.root):
        read = lru_cache(maxsize=1)(partial(_read_text, selection.scope))
        with (
            suppress(UnsupportedQueryError),
            closing(search_with_ripgrep(program, selection, query, deadline)) as hits,
        ):
            for hit in hits:
                # ripgrep opens files by name, so a folder swapped for a link could lead it out.
                if read(hit.path).lines[hit.line - 1 : hit.line] == [hit.text]:
                    yield hit
            return
    yield from _search_in_python(selection, query, deadline)


def _search_in_python(
    selection: Selection, query: Query, deadline: Deadline
) -> Generator[Hit, None, None]:
    import regex  # Unlike `re`, it takes a timeout.

    source = query.text if query.is_regex else regex.escape(query.text)
    try:
        pattern = regex.compile(source, regex.IGNORECASE if query.ignores_case else 0)
    except regex.error as error:
        raise FieldtermError(f"The query is not a regular expression: {error}.") from None

    with suppress(TimeoutError):
        for path in walk(selection, deadline):
            file = _read_text(selection.scope, path)
            if deadline.has_passed():
                return
            if not query.is_regex and not pattern.search(file.text):
                continue
            for number, line in enumerate(file.lines, 1):
                if match := pattern.search(line, timeout=deadline.seconds_left()):
                    yield Hit(path, number, line, match.start())


def _read_text(scope: Scope, path: str) -> TextFile:
    """A file that is binary, too large, gone or not allowed counts as empty."""
    try:
        with open_file(scope, path) as file:
            return TextFile.decode(read_all(file, path, MAX_SEARCHED_BYTES), path)
    except FieldtermError:
        return TextFile()


def _excerpt(hit: Hit, safe_position: SafePosition) -> str:
    text = clean_text(hit.text, REPLACEMENT_CHARACTER)
    if len(text) <= _EXCERPT_CHARS:
        return text
    wanted = max(0, hit.column - _CHARS_BEFORE_MATCH)
    start = safe_position(text, wanted)
    end = safe_position(text, wanted + _EXCERPT_CHARS)
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
