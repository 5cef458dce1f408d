"""Finds a query's words in a text in any of their forms, and cuts out the line that has most."""

import re

from fieldterm.chatlog.search.chats.words import Word
from fieldterm.chatlog.search.matcher import Matcher, Span, fold, snippet_line
from fieldterm.chatlog.store.queries import Term
from fieldterm.chatlog.terms import stem
from fieldterm.chatlog.text import without_colour_codes

_SNIPPET_CHARS = 200
_CHARS_BEFORE = 30
_WINDOW_CHARS = 110
"""Matches are compared within this length, because a narrow terminal shows little more."""
_MAX_MATCHES_PER_TERM = 8
_PHRASE_WEIGHT = 100.0
_LETTERS = re.compile("[a-z]*")
_START_OF_PART = re.compile("(?<=[a-z])[A-Z]|(?<=[A-Z])[A-Z][a-z]{2}")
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
        line = snippet_line(text, start, first, first + _SNIPPET_CHARS)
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
                for first, end in _spans_of(text, folded, word, term, start):
                    matches.append((first, end, number))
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


def _spans_of(text: str, folded: str, word: Word, term: str, start: str) -> list[Span]:
    """Searching for the term's start is much quicker than stemming every word of the text."""
    spans: list[Span] = []
    at = folded.find(start)
    while at >= 0 and len(spans) < _MAX_MATCHES_PER_TERM:
        end = at + len(start)
        if not start.isascii():
            spans.append((at, end))
        elif at == 0 or not "a" <= folded[at - 1] <= "z" or _START_OF_PART.match(text, at):
            end = _end_of_part(text, folded, end)
            found = folded[at:end]
            if stem(found) == term or (word.is_prefix and found.startswith(word.text)):
                spans.append((at, end))
        at = folded.find(start, end)
    return spans


def _end_of_part(text: str, folded: str, at: int) -> int:
    """Where the word ends that goes on here, or its part if it is like `camelCase`."""
    letters = _LETTERS.match(folded, at)
    assert letters
    next_part = _START_OF_PART.search(text, at, letters.end())
    return next_part.start() if next_part else letters.end()
