"""Where a query's terms stand in a text, for snippets and highlights."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

from fieldterm.chatlog.search.query import Term
from fieldterm.chatlog.store.text_index import UNSPACED, searchable
from fieldterm.chatlog.text import visible, without_colour_codes

Span = tuple[int, int]
_WORD = re.compile(r"[^\W_]+")
_SPACED_LETTER = rf"[^\W_{UNSPACED}]"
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


class Matcher:
    def __init__(self, terms: Iterable[Term] = (), *, literal: str = "") -> None:
        """Terms match whole words, as the index does; `literal` matches anywhere."""
        patterns = [re.escape(fold(literal))] if literal else []
        for term in terms:
            if words := words_of(term.text):
                spaced = [bool(re.match(_SPACED_LETTER, word)) for word in (words[0], words[-1])]
                first, *rest = map(re.escape, words)
                # The look-behind comes after the word so that `re` can scan for the word itself.
                pattern = first + (f"(?<!{_SPACED_LETTER}{first})" if spaced[0] else "")
                pattern += "".join(rf"[\W_]*{word}" for word in rest)
                whole = spaced[1] and not term.prefix
                patterns.append(pattern + (f"(?!{_SPACED_LETTER})" if whole else ""))
        self._pattern = re.compile("|".join(patterns) or r"\A(?!)")

    def spans(self, text: str, limit: int = 200) -> list[Span]:
        return [match.span() for match in islice(self._pattern.finditer(fold(text)), limit)]

    def snippet(self, text: str) -> str:
        """One safe line around the first match."""
        text = without_colour_codes(text)
        at = next(iter(self.spans(text, 1)), (0, 0))[0]
        start = max(0, at - _SNIPPET_BEFORE)
        if start and (space := re.search(r"\s", text[start:at])):
            start += space.end()
        end = at + _SNIPPET_LENGTH
        line = " ".join(visible(text[start:end]).split())
        return "…" * (start > 0) + line + "…" * (end < len(text))
