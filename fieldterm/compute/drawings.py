"""The geometry of strokes."""

from __future__ import annotations

import numpy as np

from .checks import Array


def arc_lengths(stroke: Array) -> Array:
    """Return the distance along the stroke to each of its points."""
    steps = np.linalg.norm(np.diff(stroke, axis=0), axis=1)
    return np.concatenate([[0], np.cumsum(steps)])


def points_along(stroke: Array, distances: Array) -> Array:
    """Return the points at these distances from the stroke's start."""
    lengths = arc_lengths(stroke)
    return np.stack([np.interp(distances, lengths, column) for column in stroke.T], axis=1)


def squared_distances(a: Array, b: Array) -> Array:
    """Return a matrix with a row for each point of `a`, and a column for each of `b`."""
    total = np.zeros((len(a), len(b)))
    for a_column, b_column in zip(a.T, b.T):
        total += np.subtract.outer(a_column, b_column) ** 2
    return total
