"""Splits a block into statements, which are the pieces that make sense when quoted alone."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sentence_kinds import is_narration, refers_back, without_pleasantry
from fieldterm.chatlog.sentences import Sentence, sentences_in, with_full_stop

MAX_STATEMENT_CHARS = 300
_MIN_WORDS_IN_LEAD_IN = 8
_POINTS_AHEAD = re.compile(
    r"\b(?:following|below|like this)\b|(?:\bwill|'ll|\bcan|\bshould|\bto)(?: \w+){1,2}:$|"
    r"\b(?:is|are|was|be|to|with|as|by|like|that|it|will|now|and|or|because|"
    r"(?:see|show|say|use|include|return|print)s?):$"
)
"""Matches a sentence that is unfinished without the code or the list after its colon."""


class Statement(NamedTuple):
    """A sentence, with the sentence that it refers to or the short list that it introduces."""

    text: str
    heading: str
    """The heading that it stands under, which is not quoted."""
    is_list_item: bool


def statements_in(block: Block) -> Iterator[Statement]:
    sentences = sentences_in(block.text)
    heading = ""
    previous = ""
    for index, sentence in enumerate(sentences):
        if sentence.is_heading:
            heading, previous = sentence.text, ""
            continue
        text = without_pleasantry(sentence.text)
        if block.kind == "reply" and is_narration(text):
            text = ""
        if text.endswith(":"):
            text = _complete_lead_in(text, sentence.depth, sentences[index + 1 :])
        if text and refers_back(text):
            text = f"{previous} {text}" if previous else ""
        if text and not text.endswith("?") and not _is_too_long_a_chain(text, sentence):
            yield Statement(with_full_stop(text), heading, is_list_item=sentence.depth > 0)
        previous = with_full_stop(text) if text else ""


def _is_too_long_a_chain(text: str, last: Sentence) -> bool:
    """A single long sentence can be shortened, but a chain would lose the sentence at its end."""
    return len(text) > max(MAX_STATEMENT_CHARS, len(last.text))


def _complete_lead_in(text: str, depth: int, following: Sequence[Sentence]) -> str:
    """Join a sentence that ends in a colon to its list. Returns nothing if it would dangle."""
    items = list(takewhile(lambda sentence: sentence.depth > depth, following))
    if items and not any(item.is_heading or item.text.endswith(":") for item in items):
        joined = f"{text} {'; '.join(item.text.rstrip('.,;') for item in items)}"
        if len(joined) <= MAX_STATEMENT_CHARS:
            return joined
    if len(text.split()) < _MIN_WORDS_IN_LEAD_IN or _POINTS_AHEAD.search(text):
        return ""
    return text
