"""Narrowing a list by words that may be partial or mistyped."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
_LEAST_LIKENESS = 75


def fuzzy_filter(items: Sequence[Item], typed: str, label: Callable[[Item], str]) -> list[Item]:
    """The items whose label is like every typed word; the closest first, then in their order.

    A word that some label holds exactly is not taken for a slip.
    """
    from rapidfuzz import fuzz, process

    labels = {number: label(item).lower() for number, item in enumerate(items)}
    scores = dict.fromkeys(labels, 0.0)
    for word in typed.lower().split():
        alike = process.extract(
            word, labels, scorer=fuzz.partial_ratio, score_cutoff=_LEAST_LIKENESS, limit=None
        )
        alike = [found for found in alike if word in found[0]] or alike
        scores = {number: scores[number] + score for _, score, number in alike}
        labels = {number: labels[number] for number in scores}
    return [items[number] for number in sorted(scores, key=lambda n: (-scores[n], n))]
