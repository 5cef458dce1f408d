"""Choosing the statements that tell most within a number of words.

The choice is greedy. Each exchange offers its best addition, which is worth less if it repeats
what is already chosen, or if that exchange has already had many words.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fieldterm.lenses.drafts.exchanges import Exchange
from fieldterm.lenses.drafts.statements import Statement, count_words

_MAX_BLOCK_WORDS = 80
_MIN_VALUE = 0.45
"""A statement that adds less is left out even if there is room."""
_MIN_EXCHANGE_VALUE = 1.7
"""An exchange worth less is left out, unless it changed something or corrected the agent."""
_HALVING_WORDS = 30
"""When an exchange has this many words, further ones are worth half as much."""
_OVERHEAD_WORDS = 16
"""Added to each length, so that a fragment does not win just by being short."""
_SUGGESTION_SHARE = 0.85
_MAX_OVERLAP = 0.7


class _Offer(NamedTuple):
    priority: float
    statements: list[Statement]
    words: int


@dataclass(slots=True)
class Selection:
    """The exchanges that are told, with the statements that are chosen from each."""

    chosen: dict[Exchange, list[Statement]] = field(default_factory=dict)
    words: int = 0
    _told_terms: set[str] = field(default_factory=set)

    def add(self, exchange: Exchange, offer: _Offer) -> None:
        self.chosen.setdefault(exchange, []).extend(offer.statements)
        self.words += offer.words
        for statement in offer.statements:
            if statement not in exchange.asked:
                self._told_terms |= statement.terms

    def offer(self, exchange: Exchange) -> _Offer | None:
        return self._addition(exchange) if exchange in self.chosen else self.opening(exchange)

    def opening(self, exchange: Exchange) -> _Offer:
        """Offer the least that tells an exchange: its request, one answer, and its records."""
        statements: list[Statement] = []
        if exchange.asked:
            best = max(exchange.asked, key=lambda statement: statement.value)
            first = next((said for said in exchange.asked if said.value >= 1), best)
            statements += dict.fromkeys([first, best])
        # "run the tests" tells less than a request with several things to say.
        value = min(2.5, sum(min(said.value, 0.4 * len(said.terms)) for said in statements))
        answers = [statement for statement in exchange.answered if not statement.follows]
        if answers:
            best = max(answers, key=self._new_value)
            statements.append(best)
            value += self._new_value(best)
        if value < _MIN_EXCHANGE_VALUE and not (
            exchange.changed or exchange.records or exchange.label
        ):
            value = 0
        words = _words_of(statements, []) + sum(map(count_words, exchange.records))
        words += len(exchange.changed[:3])
        return _Offer(exchange.weight * value / (words + _OVERHEAD_WORDS), statements, words)

    def _addition(self, exchange: Exchange) -> _Offer | None:
        chosen = self.chosen[exchange]
        discount = 1 + sum(statement.words for statement in chosen) / _HALVING_WORDS
        offers = []
        for side in (exchange.asked, exchange.answered):
            told = [statement for statement in chosen if statement in side]
            # Suggestions get a block of their own.
            rooms = {
                kind: _MAX_BLOCK_WORDS - _words_of(_of_kind(told, kind), [])
                for kind in (False, True)
            }
            for statement in side:
                if not _can_add(statement, told):
                    continue
                value = statement.value if side is exchange.asked else self._new_value(statement)
                words = _words_of([statement], told)
                if value >= _MIN_VALUE and words <= rooms[statement.is_suggestion]:
                    priority = exchange.weight * value / (words + _OVERHEAD_WORDS) / discount
                    offers.append(_Offer(priority, [statement], words))
        return max(offers, key=lambda offer: offer.priority, default=None)

    def _new_value(self, statement: Statement) -> float:
        """Return the statement's value, less the part of it that has been told."""
        value = statement.value * (_SUGGESTION_SHARE if statement.is_suggestion else 1.0)
        if not statement.terms:
            return value / 2
        repeated = len(statement.terms & self._told_terms) / len(statement.terms)
        return value * (1 - 0.6 * repeated)


def select(exchanges: Sequence[Exchange], max_words: float) -> Selection:
    """Choose what to tell. The first and the last exchange are always told."""
    selection = Selection()
    for exchange in dict.fromkeys([exchanges[0], exchanges[-1]]):
        selection.add(exchange, selection.opening(exchange))
    # An offer only gets worse as others are taken, so it is made again only when its turn comes.
    queue = [(float("-inf"), index) for index in range(len(exchanges))]
    while queue:
        _, index = heapq.heappop(queue)
        offer = selection.offer(exchanges[index])
        if offer is None or not offer.priority or selection.words + offer.words > max_words:
            continue
        if queue and -offer.priority > queue[0][0]:
            heapq.heappush(queue, (-offer.priority, index))
        else:
            selection.add(exchanges[index], offer)
            heapq.heappush(queue, (float("-inf"), index))
    return selection


def _of_kind(statements: list[Statement], is_suggestion: bool) -> list[Statement]:
    return [statement for statement in statements if statement.is_suggestion == is_suggestion]


def _can_add(statement: Statement, told: list[Statement]) -> bool:
    if statement in told or (statement.follows and statement.follows not in told):
        return False
    return not any(_overlaps(statement, other) for other in told)


def _overlaps(one: Statement, other: Statement) -> bool:
    shared = len(one.terms & other.terms)
    return shared > _MAX_OVERLAP * max(len(one.terms), 0.5 * len(other.terms))


def _words_of(statements: list[Statement], told: list[Statement]) -> int:
    """Count the words that the statements add, with any topic that is not yet shown."""
    topics = {statement.topic for statement in statements} - {other.topic for other in told}
    bullets = sum(statement.is_item for statement in statements)
    return sum(said.words for said in statements) + sum(map(count_words, topics)) + bullets
