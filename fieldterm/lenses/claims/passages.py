"""Finds the passages of some cited blocks that bear on a sentence."""

import math
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import Stemmer

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sentences import sentences_in, with_full_stop
from fieldterm.chatlog.text import without_colour_codes

_MAX_LINE_CHARS = 300
_MAX_LINES_PER_PASSAGE = 3
_MAX_PASSAGE_CHARS = 420
_MAX_BLOCK_CHARS = 40_000
_TOOL_WEIGHT = 0.6
"""Code and logs share many words with any sentence, and the model understands them less."""
_LENGTH_PENALTY = 0.08
"""Each further line of a passage must add this much of its score to be worth including."""
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
_COMMON_WORDS = frozenset(
    _WORD.findall(
        "a an the and or but of to in on at by for from with as into that this these those it its"
        " is are was were be been being has have had do does did s t so then than which who when"
        " i we you they he she their them there also user person assistant agent"
    )
)


class Passage(NamedTuple):
    block: Block
    text: str


class _Line(NamedTuple):
    """A sentence of prose, a row of a table, or a line of code or of a tool's output."""

    block: Block
    text: str
    stems: frozenset[str]


class PassageIndex:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self._stemmer = Stemmer.Stemmer("english")
        self._lines = [
            _Line(block, text, self.stems(text)) for block in blocks for text in _lines_of(block)
        ]
        self._lines_with: dict[str, list[int]] = defaultdict(list)
        for number, line in enumerate(self._lines):
            for stem in line.stems:
                self._lines_with[stem].append(number)

    def stems(self, text: str) -> frozenset[str]:
        words = {word.lower() for word in _WORD.findall(text)}
        return frozenset(self._stemmer.stemWords(list(words - _COMMON_WORDS)))

    def best(self, sentence: str, limit: int) -> list[Passage]:
        """Return the passages that share most rare words with the sentence. None overlap."""
        weights = {
            stem: math.log(2 + len(self._lines) / len(self._lines_with[stem]))
            for stem in self.stems(sentence)
            if stem in self._lines_with
        }
        starts = {number for stem in weights for number in self._lines_with[stem]}
        scores: Counter[range] = Counter()
        for start in sorted(starts):
            for span in self._spans_from(start):
                shared = {stem for n in span for stem in self._lines[n].stems & weights.keys()}
                score = math.fsum(weights[stem] for stem in shared)
                score *= 1 - _LENGTH_PENALTY * (len(span) - 1)
                if self._lines[start].block.tool:
                    score *= _TOOL_WEIGHT
                scores[span] = score
        passages: dict[str, Passage] = {}
        used: set[int] = set()
        for span, _ in scores.most_common():
            if len(passages) == limit:
                break
            if used.isdisjoint(span):
                used.update(span)
                text = " ".join(self._lines[number].text for number in span)
                passages.setdefault(text, Passage(self._lines[span.start].block, text))
        return list(passages.values())

    def _spans_from(self, start: int) -> Iterator[range]:
        size = 0
        for stop, line in enumerate(self._lines[start : start + _MAX_LINES_PER_PASSAGE], start + 1):
            size += len(line.text)
            if line.block is not self._lines[start].block or size > _MAX_PASSAGE_CHARS:
                return
            yield range(start, stop)


def _lines_of(block: Block) -> Iterator[str]:
    text = block.text
    if len(text) > _MAX_BLOCK_CHARS:  # A long log says how it went at its end.
        text = f"{text[: _MAX_BLOCK_CHARS // 2]}\n{text[-_MAX_BLOCK_CHARS // 2 :]}"
    for line in without_colour_codes(text).splitlines():
        if block.tool or line.lstrip().startswith("|"):
            parts = [" ".join(line.replace("|", ",").replace("**", "").strip(", ").split())]
        else:
            parts = [with_full_stop(sentence.text) for sentence in sentences_in(line)]
        for part in parts:
            if _WORD.search(part):
                yield from textwrap.wrap(part, _MAX_LINE_CHARS) if len(part) > _MAX_LINE_CHARS else [part]
