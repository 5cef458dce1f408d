"""Finds a query's words in a text in any of their forms, and cuts out the line that has most."""

import re
from collections.abc import Iterator
from itertools import islice

from fieldterm.chatlog.search.chats.words import Word
from fieldterm.chatlog.search.matcher import Matcher, Span, fold
from fieldterm.chatlog.store.queries import Term
from fieldterm.chatlog.terms import joined_terms
from fieldterm.chatlog.text import escape_controls, without_colour_codes

_SNIPPET_CHARS = 200
_CHARS_BEFORE = 30
_WINDOW_CHARS = 110
"""Matches are compared within this length, because a narrow terminal shows little more."""
_MAX_MATCHES_PER_TERM = 12
_MAX_PLACES_PER_TERM = 100
_PHRASE_WEIGHT = 100.0
_Match = tuple[int, int, int]
"""A start, an end, and the index of the word that is there."""


class WordMarker:
    def __init__(self, words: list[Word], phrases: list[Term]) -> None:
        self._weights = [*(word.weight for word in words), _PHRASE_WEIGHT]
        self._phrases = Matcher(phrases) if phrases else None
        self._terms = [
            (number, word, term, _start_of(term))
            for number, word in enumerate(words)
            for term in word.variants
        ]

    def snippet(self, text: str) -> tuple[str, list[Span]]:
        """One line that is safe to print, and where the matched words are in it."""
        text = without_colour_codes(text)
        first = self._best_window(self._matches(text))
        start = max(0, first - _CHARS_BEFORE)
        if len(text) - start < _WINDOW_CHARS:
            start = max(0, len(text) - _WINDOW_CHARS)
        if start > 0 and (space := re.search(r"\s", text[start:first])):
            start += space.end()  # Begin with a whole word.
        end = first + _SNIPPET_CHARS
        line = " ".join(escape_controls(text[start:end]).split())
        if start > 0:
            line = f"…{line}"
        if end < len(text):
            line = f"{line}…"
        return line, self.spans(line)

    def spans(self, text: str) -> list[Span]:
        """Where the words are, in order and without overlaps."""
        spans: list[Span] = []
        for start, end, _ in self._matches(text):
            if spans and start <= spans[-1][1]:
                spans[-1] = spans[-1][0], max(end, spans[-1][1])
            else:
                spans.append((start, end))
        return spans

    def _matches(self, text: str) -> list[_Match]:
        folded = fold(text)
        matches = []
        for number, word, term, start in self._terms:
            if start in folded:
                spans = islice(_spans_of(text, folded, word, term, start), _MAX_MATCHES_PER_TERM)
                matches += [(*span, number) for span in spans]
        if self._phrases:
            matches += [(*span, len(self._weights) - 1) for span in self._phrases.spans(text, 20)]
        return sorted(matches)

    def _best_window(self, matches: list[_Match]) -> int:
        """The start of the first stretch whose distinct words weigh most."""
        best_start, best_weight = 0, 0.0
        stop = 0
        for at, (start, _, _) in enumerate(matches):
            while stop < len(matches) and matches[stop][0] < start + _WINDOW_CHARS:
                stop += 1
            numbers = {number for _, _, number in matches[at:stop]}
            weight = sum(self._weights[number] for number in numbers)
            if weight > best_weight:
                best_start, best_weight = start, weight
        return best_start


def _start_of(term: str) -> str:
    """What every word with this stem starts with. `retry` has the stem `retri`."""
    return term[:-1] if len(term) > 2 and term[-1] in "ie" else term


def _spans_of(text: str, folded: str, word: Word, term: str, start: str) -> Iterator[Span]:
    """Searching for the term's start is much quicker than stemming every word of the text."""
    at = -1
    for _ in range(_MAX_PLACES_PER_TERM):
        at = folded.find(start, at + 1)
        if at < 0:
            return
        end = at + len(start)
        if not start.isascii():
            yield at, end
        elif at == 0 or not _continues_word(text, folded, at):
            while end < len(text) and _continues_word(text, folded, end):
                end += 1
            found = folded[at:end]
            is_completion = word.is_prefix and found.startswith(word.text)
            if found == word.text or is_completion or joined_terms(found) == term:
                yield at, end


def _continues_word(text: str, folded: str, at: int) -> bool:
    """Whether two Latin letters meet here, and the second does not start a part of `camelCase`."""
    if not ("a" <= folded[at] <= "z" and "a" <= folded[at - 1] <= "z"):
        return False
    if not text[at].isupper():
        return True
    return text[at - 1].isupper() and not text[at + 1 : at + 2].islower()
