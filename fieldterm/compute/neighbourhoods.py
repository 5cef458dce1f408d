"""Particles with their neighbours, packed so that a network reads all the neighbours at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from .checks import Array, as_array, as_points

_PAIRS_AT_ONCE = 1_000_000


class Neighbourhoods:
    """`neighbours` has rows of dx, dy, dvx, dvy, and `owners` the particle that each belongs to.

    Those beyond the radius are left out.
    """

    def __init__(self, velocities: Array, neighbours: Array, owners: Array, radius: float) -> None:
        distances = np.hypot(neighbours[:, :1], neighbours[:, 1:2])
        in_reach = distances[:, 0] <= radius
        self.velocities = velocities
        self.offsets = neighbours[in_reach, :2]
        self.relative_velocities = neighbours[in_reach, 2:]
        self.distances = distances[in_reach]
        self.owners = owners[in_reach]
        counts = np.bincount(self.owners, minlength=len(velocities))
        self.mean_weights = 1 / np.maximum(counts[:, None], 1).astype(np.float32)
        self._has_neighbours = counts > 0
        self._starts = (np.cumsum(counts) - counts)[self._has_neighbours]

    @property
    def directions(self) -> Array:
        """Unit vectors to the neighbours. One at the very same place has none, and gets zero."""
        directions: Array = self.offsets / np.maximum(self.distances, np.finfo(np.float32).tiny)
        return directions

    def total(self, values: Array) -> Array:
        """Add up a row for each neighbour into a row for each particle."""
        totals = np.zeros((len(self.velocities), *values.shape[1:]), np.float32)
        totals[self._has_neighbours] = np.add.reduceat(values, self._starts)
        return totals


def from_examples(examples: Any, radius: float) -> tuple[Neighbourhoods, Array]:
    """Pack a batch of (velocity, neighbours, target), and also return the targets."""
    try:
        batch = [(velocity, neighbours, target) for velocity, neighbours, target in examples]
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"examples must be a list of (velocity, neighbours, target): {error}"
        ) from error
    if not batch:
        raise ValueError("the batch of examples is empty")
    velocities, neighbours, targets = zip(*batch)
    return from_lists(velocities, neighbours, radius), _vectors(targets, "the targets")


def from_lists(velocities: Any, neighbours: Any, radius: float) -> Neighbourhoods:
    groups = [_neighbour_rows(group) for group in neighbours]
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    rows = as_array(np.concatenate(groups), "the neighbours", np.float32)
    return Neighbourhoods(_vectors(velocities, "the velocities"), rows, owners, radius)


def from_flock(positions: Any, velocities: Any, radius: float) -> Neighbourhoods:
    """Make each particle a neighbour of all others within the radius."""
    places = as_points(positions, "positions", dimensions=(2,))
    speeds = _vectors(velocities, "velocities")
    if len(places) != len(speeds):
        raise ValueError(f"there are {len(speeds)} velocities for {len(places)} positions")
    pairs = []
    chunk = max(1, _PAIRS_AT_ONCE // len(places))
    for start in range(0, len(places), chunk):
        x, y = places[start : start + chunk].T[:, :, None]
        in_reach = (places[:, 0] - x) ** 2 + (places[:, 1] - y) ** 2 <= radius**2
        pairs.append(np.argwhere(in_reach) + np.array([start, 0]))
    owners, others = np.concatenate(pairs).T
    owners, others = owners[owners != others], others[owners != others]
    rows = np.hstack([places[others] - places[owners], speeds[others] - speeds[owners]])
    return Neighbourhoods(speeds, rows.astype(np.float32), owners, radius)


def _vectors(values: Any, name: str) -> Array:
    return as_points(values, name, dimensions=(2,)).astype(np.float32)


def _neighbour_rows(group: Any) -> Array:
    try:
        rows = np.asarray(group, np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"neighbours must be an array of numbers: {error}") from None
    if not rows.size:
        return rows.reshape(0, 4)
    if rows.shape[1:] != (4,):
        raise ValueError(
            f"neighbours must have the shape (n, 4), for dx, dy, dvx and dvy, not {rows.shape}"
        )
    return rows
