"""A guide that keeps a pen beside other ink."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..checks import Array, check_count, check_number, check_positive
from .pen import Pen, Proposals
from .trail import to_complex


@dataclass(frozen=True)
class FollowGuide:
    """Prefers points `gap` from the nearest ink, and forbids lines that cross any.

    The last `recent` points of the stroke being drawn are not followed. All that is further than
    `reach` from ink scores the same. A lift costs `lift_cost`, and a move costs what it is longer
    than `longest`.
    """

    gap: float = 4
    candidates: int = 12
    recent: int = 10
    reach: float = 30
    lift_cost: float = 2
    longest: float = 6

    def __post_init__(self) -> None:
        check_positive(self.gap, "gap")
        check_count(self.candidates, "candidates")
        check_count(self.recent, "recent")
        check_number(self.reach, "reach", self.gap)
        check_number(self.lift_cost, "lift_cost")
        check_positive(self.longest, "longest")

    def score(self, pen: Pen, proposals: Proposals) -> Array:
        start, ends = pen.trail.points[-1], to_complex(proposals.points)
        finished = np.flatnonzero(pen.trail.lifts).max(initial=-1) + 1
        followed = pen.added_ink + pen.trail[: max(finished, len(pen.trail) - self.recent)]
        furthest = np.abs(ends - start).max()
        followed = followed.around(start, furthest + self.reach)
        scores: Array = np.abs(np.minimum(followed.distances(ends), self.reach) - self.gap)
        scores += self.lift_cost * proposals.lifts
        scores += np.maximum(np.abs(ends - start) - self.longest, 0)
        if pen.is_down:
            # The last line drawn touches every proposal, so it is left out.
            ink = (pen.added_ink + pen.trail[:-1]).around(start, furthest)
            scores[ink.is_crossed(start, ends)] = np.inf
        return scores
