"""Finds where a query's terms are in a text, for snippets and highlights."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct

from fieldterm.chatlog.search.query import WORD
from fieldterm.chatlog.store.index_entries import searchable
from fieldterm.chatlog.store.queries import Term
from fieldterm.chatlog.text import escape_controls, without_colour_codes

Span = tuple[int, int]
_SNIPPET_CHARS_BEFORE = 30
_SNIPPET_CHARS_AFTER = 200
_END_OF_ALPHABETS = 0x2000


class _FoldingTable(dict[int, str]):
    """A table for `str.translate` that works out each character when it is first met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if code < _END_OF_ALPHABETS:
            character = unicodedata.normalize("NFD", character.lower())[0]
        self[code] = character
        return character


_FOLDING_TABLE = _FoldingTable()


def fold(text: str) -> str:
    """The text in lower case and without accents. Every character keeps its position."""
    return text.lower() if text.isascii() else text.translate(_FOLDING_TABLE)


def words_of(text: str) -> list[str]:
    """The words of a text, as the index has them."""
    return WORD.findall(fold(searchable(text)))


class _Pattern(Struct):
    regex: re.Pattern[str]
    must_start_word: bool
    must_end_word: bool

    def spans(self, folded_text: str) -> Iterator[Span]:
        # Word boundaries are checked here, and not in the regex: a class of all the scripts without
        # spaces takes milliseconds to compile, and a matcher is made for each keystroke.
        for match in self.regex.finditer(folded_text):
            if self.must_start_word and is_inside_word(folded_text, match.start()):
                continue
            if self.must_end_word and is_inside_word(folded_text, match.end()):
                continue
            yield match.span()


class Matcher:
    """Matches `terms` as whole words, as the index does, and `literal` anywhere."""

    def __init__(self, terms: Iterable[Term] = (), *, literal: str = "") -> None:
        self._patterns = []
        if literal:
            regex = re.compile(re.escape(fold(literal)))
            self._patterns.append(_Pattern(regex, must_start_word=False, must_end_word=False))
        for term in terms:
            if words := words_of(term.text):
                regex = re.compile(r"[\W_]*".join(map(re.escape, words)))
                pattern = _Pattern(regex, must_start_word=True, must_end_word=not term.prefix)
                self._patterns.append(pattern)

    def spans(self, text: str, limit: int = 200) -> list[Span]:
        """The start and the end of each of the first matches, in order."""
        folded_text = fold(text)
        spans: list[Span] = []
        for pattern in self._patterns:
            spans += islice(pattern.spans(folded_text), limit)
        return sorted(spans)[:limit]

    def snippet(self, text: str) -> str:
        """One line around the first match, which is safe to print."""
        text = without_colour_codes(text)
        spans = self.spans(text, 1)
        match_start = spans[0][0] if spans else 0
        start = max(0, match_start - _SNIPPET_CHARS_BEFORE)
        return snippet_line(text, start, match_start, match_start + _SNIPPET_CHARS_AFTER)


def is_inside_word(text: str, position: int) -> bool:
    """Whether the characters on both sides of a position belong to one word."""
    pair = text[max(0, position - 1) : position + 1]
    return len(pair) == 2 and pair.isalnum() and searchable(pair) == pair


def snippet_line(text: str, start: int, match_start: int, end: int) -> str:
    """Cut out one line that is safe to print, with an ellipsis wherever text is left off."""
    if start > 0 and (space := re.search(r"\s", text[start:match_start])):
        start += space.end()  # Begin with a whole word.
    line = " ".join(escape_controls(text[start:end]).split())
    if start > 0:
        line = f"…{line}"
    if end < len(text):
        line = f"{line}…"
    return line
