"""Finds the passages of some cited blocks that bear on a sentence."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import Stemmer

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sentences import sentences_in, with_full_stop
from fieldterm.chatlog.text import without_colour_codes

_MAX_LINE_CHARS = 300
_MAX_PASSAGE_CHARS = 420
_MAX_BLOCK_CHARS = 40_000
_SPOKEN_KINDS = ("user", "reply", "summary")
_UNSPOKEN_WEIGHT = 0.6
"""For thinking, which is tentative, and for code and logs, which the model understands less."""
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
    matching_text: str
    """Only the lines of `text` that share a word with the sentence."""


class _Line(NamedTuple):
    """A sentence of prose, a row of a table, or a line of code or of a tool's output."""

    block: Block
    text: str
    stems: frozenset[str]


class PassageIndex:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self._stemmer = Stemmer.Stemmer("english")
        self._lines = [
            _Line(block, text, self._stems(text)) for block in blocks for text in _lines_of(block)
        ]
        self._lines_with: dict[str, list[int]] = defaultdict(list)
        for number, line in enumerate(self._lines):
            for stem in line.stems:
                self._lines_with[stem].append(number)

    def best(self, sentence: str, limit: int, max_lines: int) -> list[Passage]:
        """Return the passages that share most rare words with the sentence. None overlap."""
        weights = {
            stem: math.log(2 + len(self._lines) / len(self._lines_with[stem]))
            for stem in self._stems(sentence)
            if stem in self._lines_with
        }
        starts = {number for stem in weights for number in self._lines_with[stem]}
        scores: dict[range, float] = {}
        for start in sorted(starts):
            for span in self._spans_from(start, max_lines):
                shared = {stem for n in span for stem in self._lines[n].stems & weights.keys()}
                score = math.fsum(weights[stem] for stem in shared)
                score *= 1 - _LENGTH_PENALTY * (len(span) - 1)
                if self._lines[start].block.kind not in _SPOKEN_KINDS:
                    score *= _UNSPOKEN_WEIGHT
                scores[span] = score
        passages: dict[str, Passage] = {}
        used: set[int] = set()
        for span in sorted(scores, key=lambda span: -scores[span]):
            if len(passages) == limit:
                break
            if used.isdisjoint(span):
                used.update(span)
                lines = self._lines[span.start : span.stop]
                text = " ".join(line.text for line in lines)
                matching = " ".join(line.text for line in lines if line.stems & weights.keys())
                passages.setdefault(text, Passage(lines[0].block, text, matching))
        return list(passages.values())

    def _stems(self, text: str) -> frozenset[str]:
        words = {word.lower() for word in _WORD.findall(text)}
        return frozenset(self._stemmer.stemWords(list(words - _COMMON_WORDS)))

    def _spans_from(self, start: int, max_lines: int) -> Iterator[range]:
        size = 0
        for stop, line in enumerate(self._lines[start : start + max_lines], start + 1):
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
            if len(part) > _MAX_LINE_CHARS:
                yield from textwrap.wrap(part, _MAX_LINE_CHARS)
            elif _WORD.search(part):
                yield part
