"""Hatching: a guided, sensing pen goes to and fro beside each stroke of a drawing."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..checks import Array, Drawing, check_count, check_positive
from .generators import ECHO_GAP
from .guides import FollowGuide
from .pen import Pen
from .trail import STEP, Trail, as_strokes, to_complex, to_pairs

GUIDE = FollowGuide(ECHO_GAP, candidates=24)
MAX_SCORE = 0.4 * ECHO_GAP
"""A pass ends where even the best proposal is this far from the gap."""
MIN_PASS_POINTS = 3
TRIES = 4
NEVER_LIFT = -100


def hatch(
    drawing: Any,
    passes: int = 6,
    gap: float = 4,
    wander: float = 40,
    *,
    model: Any = "echoes",
    seed: int = 1,
) -> Drawing:
    """New strokes that echo each stroke in turn, `gap` apart, and cross no ink.

    The pen moves on after `passes` passes, or when it is `wander` from the stroke or has no room.
    """
    check_count(passes, "passes")
    check_positive(wander, "wander")
    check_positive(gap, "gap")
    # The pen works at the scale at which the gap is the one that it learnt.
    scale = ECHO_GAP / gap
    strokes = [scale * to_pairs(stroke) for stroke in as_strokes(drawing)]
    blank = Pen(model, temperature=1, noise=1, lift_bias=NEVER_LIFT)
    if blank.model.sensing is None:
        raise ValueError("hatch needs a sensing pen, such as echoes")
    rng = np.random.default_rng(seed)
    hatching: Drawing = []
    for index, stroke in enumerate(strokes):
        pen = blank.fork()
        if others := strokes[:index] + strokes[index + 1 :] + hatching:
            pen.add_ink(others)
        primer = pen.feed([stroke], lift=True).trail
        for _ in range(passes):
            longest = _longest_pass(pen, primer, scale * wander, rng)
            if len(longest.trail) - len(pen.trail) < MIN_PASS_POINTS:
                break
            pen = longest
        hatching += pen.drawing[1:]
    return [line / scale for line in hatching]


def _longest_pass(pen: Pen, primer: Trail, wander: float, rng: np.random.Generator) -> Pen:
    """One bad move ends a pass, and all later ones echo it, so a short one is tried again."""
    enough = len(pen.trail) + 0.9 * len(pen.drawing[-1])
    longest = pen
    for _ in range(TRIES):
        tried = _draw_pass(pen.fork(int(rng.integers(2**63))), primer, wander)
        if len(tried.trail) > len(longest.trail):
            longest = tried
        if len(longest.trail) >= enough:
            break
    return longest


def _draw_pass(pen: Pen, primer: Trail, wander: float) -> Pen:
    """Go back along the pen's last stroke, and return the pen as it is when it has lifted."""
    last = pen.trail[-len(pen.drawing[-1]) :]
    lifted = pen.fork()
    # Outside a tight bend, a pass is longer than the last by up to a circle of the gap.
    for step in range(2 * len(last) + 12):
        proposals = pen.propose(GUIDE.candidates)
        scores = GUIDE.score(pen, proposals)
        best = proposals.points[scores.argmin()]
        point = to_complex(best[None])
        if scores.min() > MAX_SCORE or last.distances(point)[0] > ECHO_GAP + MAX_SCORE:
            break
        if primer.distances(point)[0] > wander:
            break
        if step > 1 and _turns_back(pen.trail.points, point[0]):
            break
        if step > len(last) / 2 and _is_past_start(last.points, point[0]):
            break
        lifted = pen.fork().feed([best], lift=True)
        pen.feed([best])
    return lifted


def _turns_back(stroke: Array, point: complex) -> bool:
    return bool(((point - stroke[-1]) * (stroke[-1] - stroke[-2]).conjugate()).real < 0)


def _is_past_start(stroke: Array, point: complex) -> bool:
    if len(stroke) < 2:
        return True
    outwards = (stroke[0] - stroke[1]) / STEP
    beyond = ((point - stroke[0]) * outwards.conjugate()).real
    return bool(np.abs(stroke - point).argmin() == 0 and beyond > STEP / 2)
