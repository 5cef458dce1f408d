"""Makes clouds of points from drawings, and compares clouds."""

from __future__ import annotations

from typing import Any

import numpy as np

from .checks import Array, as_drawing, check_count, check_number, check_positive
from .drawings import arc_lengths, points_along, squared_distances

_DISTANCES_AT_ONCE = 1_000_000
_CLOSED_GAP = 0.01
"""A stroke is closed if its ends are within this share of its length."""


def as_cloud(value: Any, name: str) -> Array:
    """Return points as they are, or all the points of a list of strokes or components."""
    return np.concatenate(as_drawing(value, name))


def flow_samples(drawing: Any, count: int = 600, jitter: float = 0, seed: int = 1) -> Array:
    """Return points that are evenly spaced along a drawing, plus noise of deviation `jitter`."""
    check_count(count, "count")
    check_number(jitter, "jitter", low=0)
    strokes = as_drawing(drawing)
    ends = np.cumsum([arc_lengths(stroke)[-1] for stroke in strokes])
    if not ends[-1]:
        raise ValueError("drawing has no length: each of its strokes is a single point")
    distances = (np.arange(count) + 0.5) * ends[-1] / count
    shares = np.split(distances, np.searchsorted(distances, ends[:-1]))
    starts = [0, *ends[:-1]]
    points = np.concatenate(
        [points_along(stroke, share - at) for stroke, share, at in zip(strokes, shares, starts)]
    )
    # Noise in z would turn a flat drawing into a 3D cloud.
    axes = 3 if points.shape[1] == 3 and np.ptp(points[:, 2]) else 2
    points[:, :axes] += np.random.default_rng(seed).normal(0, jitter, (count, axes))
    return points


def contour_components(drawings: Any, total: int = 3500, minimum: int = 24) -> list[Array]:
    """Return evenly spaced points for each closed stroke of a drawing, or of a list of drawings.

    The strokes share `total` by their lengths, but each gets at least `minimum`.
    """
    check_count(total, "total")
    check_count(minimum, "minimum", minimum=3)
    if _depth(drawings) < 4:
        drawings = [drawings]
    strokes = [stroke for drawing in drawings for stroke in as_drawing(drawing)]
    loops = [np.vstack([stroke, stroke[:1]]) for stroke in strokes if _is_closed(stroke)]
    if not loops:
        raise ValueError("there is no closed stroke: a closed stroke ends where it starts")
    lengths = np.array([arc_lengths(loop)[-1] for loop in loops])
    counts = np.diff(np.rint(np.cumsum(lengths) / lengths.sum() * total), prepend=0).astype(int)
    return [
        points_along(loop, np.linspace(0, length, max(count, minimum), endpoint=False))
        for loop, length, count in zip(loops, lengths, counts)
    ]


def mixture_source(components: Any, shrink: float = 1, align_phase: bool = True) -> list[Array]:
    """Return a circle for each component, with its centre, size, direction and number of points.

    With `align_phase`, each circle is turned to lie as near to its component as it can.
    """
    check_positive(shrink, "shrink")
    circles = []
    for component in as_drawing(components, "components"):
        if len(component) < 3:
            raise ValueError(f"a component needs at least 3 points, not {len(component)}")
        centre = component.mean(axis=0)
        offsets = component - centre
        plane = np.eye(2)
        if component.shape[1] == 3:
            plane = np.linalg.svd(offsets, full_matrices=False)[2][:2]
        flat = offsets @ plane.T @ np.array([1, 1j])

        circle = np.exp(2j * np.pi * np.arange(len(flat)) / len(flat))
        signed_area = np.vdot(flat, np.roll(flat, -1)).imag
        if signed_area < 0:
            circle = circle.conj()
        if align_phase:
            circle *= np.exp(1j * np.angle(np.vdot(circle, flat)))
        circle *= shrink * np.sqrt(np.mean(np.abs(flat) ** 2))
        circles.append(centre + np.stack([circle.real, circle.imag], axis=1) @ plane)
    return circles


def chamfer(a: Any, b: Any) -> float:
    """Return the mean distance to the other cloud's nearest point, averaged over both ways."""
    first, second = as_cloud(a, "a"), as_cloud(b, "b")
    if first.shape[1] != second.shape[1]:
        raise ValueError(f"a is {first.shape[1]}D, but b is {second.shape[1]}D")
    from_first = []
    from_second = np.full(len(second), np.inf)
    rows = max(1, _DISTANCES_AT_ONCE // len(second))
    for start in range(0, len(first), rows):
        squares = squared_distances(first[start : start + rows], second)
        from_first.append(squares.min(axis=1))
        from_second = np.minimum(from_second, squares.min(axis=0))
    return float(np.sqrt(np.concatenate(from_first)).mean() + np.sqrt(from_second).mean()) / 2


def _is_closed(stroke: Array) -> bool:
    return bool(np.linalg.norm(stroke[-1] - stroke[0]) < _CLOSED_GAP * arc_lengths(stroke)[-1])


def _depth(value: Any) -> int:
    """Return how deeply lists and arrays are nested. A stroke has 2 levels."""
    if isinstance(value, np.ndarray):
        return value.ndim
    if isinstance(value, (list, tuple)):
        return 1 + max(map(_depth, value), default=0)
    return 0
