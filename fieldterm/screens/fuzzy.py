"""Filters a list by words that may be incomplete or mistyped."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
_MIN_SCORE = 75


def fuzzy_filter(items: Sequence[Item], typed: str, label_of: Callable[[Item], str]) -> list[Item]:
    """Return the items whose label matches every typed word, best first.

    If some label contains a word exactly, near matches of that word are left out.
    """
    from rapidfuzz import fuzz, process

    labels = {index: label_of(item).lower() for index, item in enumerate(items)}
    scores = dict.fromkeys(labels, 0.0)
    for word in typed.lower().split():
        matches = process.extract(
            word, labels, scorer=fuzz.partial_ratio, score_cutoff=_MIN_SCORE, limit=None
        )
        exact_matches = [(label, score, index) for label, score, index in matches if word in label]
        scores = {index: scores[index] + score for _, score, index in exact_matches or matches}
        labels = {index: labels[index] for index in scores}
    best_first = sorted(scores, key=lambda index: (-scores[index], index))
    return [items[index] for index in best_first]
