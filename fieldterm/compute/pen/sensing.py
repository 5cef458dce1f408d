"""What a sensing pen sees of the ink around it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..checks import Array, check_count, check_positive

POSITIONS_AT_ONCE = 256


@dataclass(frozen=True)
class Sensing:
    """Equal wedges around the pen, counted from angle −π, and the way to the middle of the ink.

    The pen does not see its own last `recent` points. Lengths are in drawing units.
    """

    sectors: int = 16
    radius: float = 20.0
    recent: int = 6
    centre_scale: float = 100.0

    def __post_init__(self) -> None:
        check_count(self.sectors, "sectors")
        check_positive(self.radius, "radius")
        check_count(self.recent, "recent")
        check_positive(self.centre_scale, "centre_scale")

    @property
    def size(self) -> int:
        return self.sectors + 2

    def sector_of(self, offsets: Array) -> Array:
        share = (np.angle(offsets) + np.pi) / (2 * np.pi)
        sectors: Array = (share * self.sectors).astype(int) % self.sectors
        return sectors

    def read(self, positions: Array, ink: Array, visible: Array | bool = True) -> Array:
        """A row of readings for each position. `ink` and `visible` may have a row for each too."""
        offsets = ink - positions[:, None]
        seen = np.broadcast_to(visible, offsets.shape)
        closeness = 1 - np.abs(offsets) / self.radius
        near = np.nonzero(seen & (closeness > 0))
        readings = np.zeros((len(positions), self.size))
        np.maximum.at(readings, (near[0], self.sector_of(offsets[near])), closeness[near])
        centre = offsets.sum(axis=1, where=seen) / np.maximum(seen.sum(axis=1), 1)
        readings[:, -2] = np.tanh(centre.real / self.centre_scale)
        readings[:, -1] = np.tanh(centre.imag / self.centre_scale)
        return readings

    def read_along(self, points: Array, ink: Array, first: int = 0) -> Array:
        """What a pen saw at each of its points from `first` on, among ink that was there before."""
        rows = []
        for start in range(first, len(points), POSITIONS_AT_ONCE):
            indices = np.arange(start, min(start + POSITIONS_AT_ONCE, len(points)))
            drawn = np.append(ink, points[: indices[-1]])
            visible_counts = len(ink) + np.maximum(indices + 1 - self.recent, 0)
            visible = np.arange(len(drawn)) < visible_counts[:, None]
            rows.append(self.read(points[indices], drawn, visible))
        return np.concatenate(rows)

    def relative_to(self, headings: Array, readings: Array) -> Array:
        """Turn readings so that the wedges are counted from behind the pen."""
        shifts = np.angle(headings)[:, None] * self.sectors / (2 * np.pi)
        places = np.arange(self.sectors) + shifts
        lower = np.floor(places).astype(int)
        rows, share = np.arange(len(readings))[:, None], places - lower
        wedges = (1 - share) * readings[rows, lower % self.sectors]
        wedges += share * readings[rows, (lower + 1) % self.sectors]
        centre = (readings[:, -2] + 1j * readings[:, -1]) * headings.conj()
        return np.column_stack([wedges, centre.real, centre.imag])
