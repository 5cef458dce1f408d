"""Where a query's terms stand in a text, for snippets and highlights."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

from fieldterm.chatlog.search.query import Term
from fieldterm.chatlog.store.index_entries import searchable
from fieldterm.chatlog.text import escape_controls, without_colour_codes

Span = tuple[int, int]
_WORD = re.compile(r"[^\W_]+")
_SNIPPET_BEFORE, _SNIPPET_LENGTH = 30, 200


class _Folding(dict[int, str]):
    """Lower case without accents, a character for a character so that positions hold."""

    def __missing__(self, code: int) -> str:
        base = unicodedata.normalize("NFD", chr(code).lower())[0] if code < 0x2000 else chr(code)
        self[code] = base
        return base


_FOLDING = _Folding()


def fold(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_FOLDING)


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(searchable(text)))


def _inside_word(text: str, at: int) -> bool:
    pair = text[max(0, at - 1) : at + 1]
    return len(pair) == 2 and pair.isalnum() and searchable(pair) == pair


class Matcher:
    def __init__(self, terms: Iterable[Term] = (), *, literal: str = "") -> None:
        """Terms match whole words, as the index does; `literal` matches anywhere."""
        # Word boundaries are checked outside the patterns: a class of all the unspaced scripts
        # takes milliseconds to compile, and a matcher is made for each keystroke.
        self._patterns = [(re.compile(re.escape(fold(literal))), False, False)] if literal else []
        for term in terms:
            if words := words_of(term.text):
                pattern = re.compile(r"[\W_]*".join(map(re.escape, words)))
                self._patterns.append((pattern, True, not term.prefix))

    def spans(self, text: str, limit: int = 200) -> list[Span]:
        text = fold(text)
        spans: list[Span] = []
        for pattern, starts_word, ends_word in self._patterns:
            whole = (
                match.span()
                for match in pattern.finditer(text)
                if not (starts_word and _inside_word(text, match.start()))
                and not (ends_word and _inside_word(text, match.end()))
            )
            spans += islice(whole, limit)
        return sorted(spans)[:limit]

    def snippet(self, text: str) -> str:
        """One safe line around the first match."""
        text = without_colour_codes(text)
        at = next(iter(self.spans(text, 1)), (0, 0))[0]
        start = max(0, at - _SNIPPET_BEFORE)
        if start and (space := re.search(r"\s", text[start:at])):
            start += space.end()
        end = at + _SNIPPET_LENGTH
        line = " ".join(escape_controls(text[start:end]).split())
        return "…" * (start > 0) + line + "…" * (end < len(text))
