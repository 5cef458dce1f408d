"""Ranks items by their words and their names. A ranking is a list of positions, the best first."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from fieldterm.agent.search.items import Item
from fieldterm.chatlog.terms import terms_of

DEPTH = 100
"""How much of each ranking is fused."""
# The usual constants of BM25, and of reciprocal rank fusion.
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
_RANK_OFFSET = 60


def by_words(items: Sequence[Item], query: str) -> list[int]:
    """BM25. It is worked out for each query, since the filters decide which items count."""
    lengths = [item.words.total() for item in items]
    mean_length = max(1.0, sum(lengths) / max(1, len(items)))
    scores: dict[int, float] = defaultdict(float)
    for term in dict.fromkeys(terms_of(query)):
        counts = {at: item.words[term] for at, item in enumerate(items) if term in item.words}
        rarity = math.log(1 + (len(items) - len(counts) + 0.5) / (len(counts) + 0.5))
        for at, count in counts.items():
            length = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths[at] / mean_length
            scores[at] += rarity * count / (count + _SATURATION * length)
    return _best_first(scores)


def by_name_words(items: Sequence[Item], query: str) -> list[int]:
    """Rank the definitions of which at least half the name is in the query."""
    terms = set(terms_of(query))
    scores = {}
    for at, item in enumerate(items):
        shared = len(terms & item.name_words)
        if shared and 2 * shared >= len(item.name_words):
            scores[at] = shared / len(terms | item.name_words)
    return _best_first(scores)


def by_name(items: Sequence[Item], query: str) -> list[int]:
    """Rank all definitions whose names hold the query. Equals keep the order of `items`."""
    wanted = _folded(query)
    terms = set(terms_of(query))
    grades = {}
    for at, item in enumerate(items):
        if not item.name:
            continue
        short = item.name.rpartition(".")[2]
        name = _folded(item.name if "." in query else short)
        if query in (item.name, short):
            grades[at] = 0
        elif wanted and name == wanted:
            grades[at] = 1
        elif wanted and name.startswith(wanted):
            grades[at] = 2
        elif wanted and wanted in name:
            grades[at] = 3
        elif terms and terms <= item.name_words:
            grades[at] = 4
    return sorted(grades, key=grades.__getitem__)


def fuse(rankings: Iterable[Sequence[int]]) -> list[int]:
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for rank, at in enumerate(ranking[:DEPTH], 1):
            scores[at] += 1 / (_RANK_OFFSET + rank)
    return _best_first(scores)


def _folded(name: str) -> str:
    return name.casefold().replace("_", "").replace(" ", "")


def _best_first(scores: dict[int, float]) -> list[int]:
    return sorted(scores, key=lambda at: -scores[at])
