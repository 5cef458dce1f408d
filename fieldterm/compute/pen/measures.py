"""Numbers that describe a drawing, and what a pen's cells do along one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..checks import Array, as_array
from .encoding import encode_trail
from .lstm import Recording
from .model import PenModel
from .pen import as_model
from .trail import Trail, as_strokes

MIN_CURLY_POINTS = 6
OLDER_BY = 8
FOLLOWING_DISTANCE = 8
JOINING_DISTANCE = 4


def curliness(drawing: Any) -> float:
    """Radians turned for each unit of length, in strokes of 6 points or more. Without any, 0."""
    trail = Trail.from_strokes(as_strokes(drawing))
    turned = length = 0.0
    for stroke in trail.split(trail.points):
        if len(stroke) >= MIN_CURLY_POINTS:
            moves = np.diff(stroke)
            turned += np.abs(np.angle(moves[1:] * moves[:-1].conj())).sum()
            length += np.abs(moves).sum()
    return float(turned / length) if length else 0.0


def _share_near_older_ink(trail: Trail, indices: Array, distance: float) -> float:
    def is_near(index: int) -> bool:
        older = trail.points[: max(0, index - OLDER_BY)]
        return bool((np.abs(older - trail.points[index]) <= distance).any())

    return float(np.mean([is_near(index) for index in indices]))


def following(drawing: Any) -> float:
    """The share of points within 8 of a point that is more than 8 points older."""
    trail = Trail.from_strokes(as_strokes(drawing))
    return _share_near_older_ink(trail, np.arange(len(trail)), FOLLOWING_DISTANCE)


def joins(drawing: Any) -> float:
    """The share of strokes that end within 4 of a point that is more than 8 points older."""
    trail = Trail.from_strokes(as_strokes(drawing))
    return _share_near_older_ink(trail, np.flatnonzero(trail.lifts), JOINING_DISTANCE)


def replay(model: PenModel, trail: Trail) -> Recording:
    inputs = encode_trail(trail, model.sensing, np.zeros(0))
    return model.network.forward(inputs[:, None], model.network.blank_memory(1))


def probe(model: Any, drawings: Sequence[Any], labels: Sequence[Any]) -> list[tuple[int, float]]:
    """Each cell with its correlation to the labels, strongest first.

    A drawing's label is one number, or one for each of its strokes.
    """
    model = as_model(model)
    if not len(drawings) or len(drawings) != len(labels):
        raise ValueError(f"there are {len(labels)} labels for {len(drawings)} drawings")
    cells, point_labels = [], []
    for index, (drawing, label) in enumerate(zip(drawings, labels)):
        strokes = as_strokes(drawing, f"drawing {index}")
        values = as_array(label, f"label {index}")
        if values.shape not in ((), (len(strokes),)):
            raise ValueError(f"drawing {index} has {values.size} labels for {len(strokes)} strokes")
        trail = Trail.from_strokes(strokes)
        stroke_numbers = np.cumsum(trail.lifts) - trail.lifts
        point_labels.append(np.broadcast_to(values, len(strokes))[stroke_numbers])
        cells.append(replay(model, trail).cells[1:, 0])
    table = np.column_stack([np.concatenate(cells), np.concatenate(point_labels)])
    if np.ptp(table[:, -1]) == 0:
        raise ValueError("the labels are all the same, so nothing correlates with them")
    table -= table.mean(axis=0)
    table /= np.maximum(np.linalg.norm(table, axis=0), 1e-12)
    correlations = table[:, -1] @ table[:, :-1]
    return [(int(cell), float(correlations[cell])) for cell in np.argsort(-np.abs(correlations))]
