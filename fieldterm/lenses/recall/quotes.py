"""Ranks the statements in some passages by how likely each is to answer a question."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fieldterm.chatlog.terms import terms_of
from fieldterm.lenses.recall.passages import Passage
from fieldterm.lenses.recall.statements import Statement, statements_in

# Words that give a cause or an outcome, in the statement or in its heading.
_EXPLAINS = re.compile(
    r"\b(?:because|caus(?:e|ed|es|ing)|reason|instead|so that|which means|turns out|now(?= )|"
    r"no longer|fix(?:ed)?|problem|issue|bug|solution|decided|recommend\w*)\b",
    re.IGNORECASE,
)
_ANSWERS_ANOTHER_QUESTION = re.compile(r"(?:yes|no|right|exactly)(?:[,.!]| [—–-])", re.IGNORECASE)
# A shorter statement says little, and a longer one has more of the keywords by chance.
_MIN_USUAL_CHARS = 60
_MAX_USUAL_CHARS = 180

# The keywords that a statement has itself score up to 1. These are added to that.
_KEYWORDS_IN_BLOCK = 0.5
_EXPLANATION = 0.25
_MOMENT = 0.1
_OPENING = 0.2
"""A reply tends to begin with its conclusion."""
# These multiply the sum.
_EACH_LOWER_CHAT = 0.7
_LIST_ITEM = 0.85
_OUT_OF_CONTEXT = 0.7
_NOT_A_REPLY = 0.8
"""A request or a summary often repeats the question, where a reply answers it."""


class Quote(NamedTuple):
    score: float
    passage: Passage
    position: int
    """The statement's place in its block."""
    text: str


def rank_quotes(passages: Sequence[Passage], keywords: set[str]) -> list[Quote]:
    """Every statement in the passages that are prose, best first."""
    prose = [passage for passage in passages if passage.is_prose]
    weights = _keyword_weights(prose, keywords)
    quotes = []
    for passage in prose:
        in_block = _weight_of(passage.block.text, weights)
        for position, statement in enumerate(statements_in(passage.block)):
            score = _weight_of(statement.text, weights) + _KEYWORDS_IN_BLOCK * in_block
            if position == 0 and passage.block.kind == "reply":
                score += _OPENING * in_block
            score = _adjust(score, statement, passage)
            quotes.append(Quote(score, passage, position, statement.text))
    return sorted(quotes, key=lambda quote: -quote.score)


def _keyword_weights(passages: Sequence[Passage], keywords: set[str]) -> dict[str, float]:
    """Weights that add up to 1. The fewer passages have a keyword, the more it weighs."""
    counts: Counter[str] = Counter()
    for passage in passages:
        counts.update(keywords.intersection(terms_of(passage.block.text)))
    weights = {keyword: math.log(1 + len(passages) / count) for keyword, count in counts.items()}
    total = sum(weights.values())
    return {keyword: weight / total for keyword, weight in weights.items()}


def _weight_of(text: str, weights: dict[str, float]) -> float:
    terms = set(terms_of(text))
    return math.fsum(weight for keyword, weight in weights.items() if keyword in terms)


def _adjust(score: float, statement: Statement, passage: Passage) -> float:
    if _EXPLAINS.search(f"{statement.heading} {statement.text}"):
        score += _EXPLANATION
    if passage.is_moment:
        score += _MOMENT
    if statement.is_list_item:
        score *= _LIST_ITEM
    if passage.block.kind != "reply":
        score *= _NOT_A_REPLY
    if _ANSWERS_ANOTHER_QUESTION.match(statement.text):
        score *= _OUT_OF_CONTEXT
    chars = len(statement.text)
    score *= min(1, chars / _MIN_USUAL_CHARS, math.sqrt(_MAX_USUAL_CHARS / chars))
    return score * _EACH_LOWER_CHAT**passage.chat_rank
