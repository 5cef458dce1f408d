"""Scores a turn, and each of its blocks, by BM25F over words and pairs of nearby words."""

from msgspec import Struct

from fieldterm.chatlog.search.chats.candidates import Candidate
from fieldterm.chatlog.search.chats.scope import Scope
from fieldterm.chatlog.search.chats.words import MAX_WORDS, Word
from fieldterm.chatlog.store.index_entries import BLOCKS_PER_CHUNK
from fieldterm.chatlog.store.turn_records import (
    ROLE_WEIGHTS,
    SATURATION,
    Passage,
    StoredTurn,
    occurrence_weights,
    unpack_turn,
)

Feature = int
"""The index of one of the query's words, or a higher number that stands for a pair of them."""

_NEAR = 2
"""Two words are a pair if they are at most this many terms apart."""
_PAIR_WEIGHT = 0.3
_LOOSE_PAIR_WEIGHT = 0.12
"""For two words that are not next to each other in the query."""
_EDIT_BONUS = 1.1
"""A turn that changed files did the work, and did not only mention it."""


class MatchedPassage(Struct, gc=False):
    passage: Passage
    counts: dict[Feature, float]


class ScoredTurn(Struct, gc=False):
    turn: StoredTurn
    score: float
    by_feature: dict[Feature, float]
    passages: list[MatchedPassage]
    """Those that may be shown, whether or not they have a word of the query."""


class TurnScorer:
    def __init__(self, words: list[Word], scope: Scope) -> None:
        self._scope = scope
        self._required = None if scope.required_blocks is None else set(scope.required_blocks)
        self._words_by_term: dict[str, list[tuple[int, float]]] = {}
        self.weights: dict[Feature, float] = {}
        for number, word in enumerate(words):
            self.weights[number] = word.weight
            for term, share in word.variants.items():
                self._words_by_term.setdefault(term, []).append((number, share))
            for earlier in range(number):
                share = _PAIR_WEIGHT if earlier == number - 1 else _LOOSE_PAIR_WEIGHT
                self.weights[_pair(earlier, number)] = share * (word.weight + words[earlier].weight)

    def score(self, candidate: Candidate) -> ScoredTurn:
        turn = candidate.turn
        passages = unpack_turn(turn.packed).passages if turn.packed else []
        occurrence_weight = occurrence_weights(passages)
        if self._scope.limits_blocks:
            passages = [passage for passage in passages if self._scope.allows_kind(passage.kind)]
        matched = [MatchedPassage(passage, self.count(passage.terms)) for passage in passages]
        matched += _found_as_blocks(candidate, matched)
        occurrence_weight["output"] = ROLE_WEIGHTS["output"]

        frequencies: dict[Feature, float] = {}
        for match in matched:
            weight = occurrence_weight[match.passage.role]
            if match.passage.role == "output":  # Output that is repeated says nothing more.
                for feature in match.counts:
                    frequencies.setdefault(feature, weight)
                continue
            for feature, count in match.counts.items():
                frequencies[feature] = frequencies.get(feature, 0) + count * weight
        by_feature = {
            feature: self.weights[feature] * frequency / (frequency + SATURATION)
            for feature, frequency in frequencies.items()
        }
        score = sum(by_feature.values())
        if "work" in occurrence_weight:
            score *= _EDIT_BONUS
        if self._required is not None:
            first_key = turn.key - turn.key % BLOCKS_PER_CHUNK
            matched = [
                match for match in matched if first_key + match.passage.position in self._required
            ]
        return ScoredTurn(turn, score, by_feature, matched)

    def count(self, joined_terms: str) -> dict[Feature, float]:
        """How often each word and each pair occurs in these terms."""
        words_by_term = self._words_by_term
        terms = joined_terms.split()
        counts: dict[Feature, float] = {}
        if words_by_term.keys().isdisjoint(terms):
            return counts
        last_place, last_number, last_share = -_NEAR - 1, 0, 0.0
        for place in [place for place, term in enumerate(terms) if term in words_by_term]:
            for number, share in words_by_term[terms[place]]:
                counts[number] = counts.get(number, 0) + share
                if place - last_place <= _NEAR and number != last_number:
                    pair = _pair(number, last_number)
                    counts[pair] = counts.get(pair, 0) + share * last_share
                last_place, last_number, last_share = place, number, share
        return counts


def _found_as_blocks(candidate: Candidate, matched: list[MatchedPassage]) -> list[MatchedPassage]:
    """Passages for the blocks that only the index of blocks found words in."""
    if not candidate.blocks:
        return []
    counted: dict[int, set[Feature]] = {}
    for match in matched:
        counted.setdefault(match.passage.position, set()).update(match.counts)
    return [
        MatchedPassage(Passage(position, "tool", "output", ""), dict.fromkeys(numbers, 1.0))
        for position, numbers in candidate.blocks.items()
        if position not in counted or not numbers <= counted[position]
    ]


def _pair(number: int, other: int) -> Feature:
    if number < other:
        number, other = other, number
    return number * MAX_WORDS + other
