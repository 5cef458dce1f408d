"""A drawing as a pen meets it: points in order, some of which end a stroke.

Inside this package a point is a complex number, x + iy, so that a rotation is one product.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks import Array, Drawing, as_drawing

MODEL_UNIT = 8.0
"""Drawing units in one model unit."""
STEP = 0.35 * MODEL_UNIT
"""The distance between resampled points, in drawing units."""
MAX_STROKE_LENGTH = 1e6


def to_complex(points: Array) -> Array:
    joined: Array = points[..., 0] + 1j * points[..., 1]
    return joined


def to_pairs(points: Array) -> Array:
    return np.stack([points.real, points.imag], axis=-1)


def as_strokes(drawing: Any, name: str = "drawing") -> list[Array]:
    """Check a drawing, and return its strokes as complex points. A z is ignored."""
    return [to_complex(stroke) for stroke in as_drawing(drawing, name)]


def resample(stroke: Array) -> Array:
    """Space points evenly along a stroke, as near to STEP apart as keeping both ends allows."""
    along = np.concatenate([[0], np.cumsum(np.abs(np.diff(stroke)))])
    if along[-1] == 0:
        return stroke[:1]
    if along[-1] > MAX_STROKE_LENGTH:
        raise ValueError(
            f"a stroke is {along[-1]:,.0f} units long, and a pen moves {STEP:g} at a step:"
            " scale the drawing down"
        )
    places = np.linspace(0, along[-1], max(1, round(along[-1] / STEP)) + 1)
    resampled: Array = np.interp(places, along, stroke)
    return resampled


def cross(first: Array | complex, second: Array | complex) -> Array:
    product: Array = (np.conj(first) * second).imag
    return product


@dataclass(frozen=True)
class Trail:
    points: Array
    lifts: Array
    """Whether the pen lifts after each point."""

    @classmethod
    def empty(cls) -> Trail:
        return cls(np.zeros(0, complex), np.zeros(0, bool))

    @classmethod
    def from_strokes(cls, strokes: Iterable[Array], lift: bool = True) -> Trail:
        """Resample strokes of complex points. Without `lift`, the last one is left open."""
        resampled = [resample(stroke) for stroke in strokes]
        points = np.concatenate(resampled)
        lifts = np.zeros(len(points), bool)
        lifts[np.cumsum([len(stroke) for stroke in resampled]) - 1] = True
        lifts[-1] = lift
        return cls(points, lifts)

    def __len__(self) -> int:
        return len(self.points)

    def __add__(self, other: Trail) -> Trail:
        return Trail(np.append(self.points, other.points), np.append(self.lifts, other.lifts))

    def __getitem__(self, part: slice) -> Trail:
        return Trail(self.points[part], self.lifts[part])

    def split(self, values: Array) -> list[Array]:
        """Cut values, one for each point, into one array for each stroke."""
        return [part for part in np.split(values, np.flatnonzero(self.lifts) + 1) if len(part)]

    def drawing(self) -> Drawing:
        return self.split(to_pairs(self.points))

    def segments(self) -> tuple[Array, Array]:
        """The starts and ends of the lines that are drawn."""
        drawn = ~self.lifts[:-1]
        return self.points[:-1][drawn], self.points[1:][drawn]

    def around(self, centre: complex, radius: float) -> Trail:
        """A part of the trail that holds all its ink within `radius` of the centre."""
        longest = np.abs(np.diff(self.points)).max(initial=0, where=~self.lifts[:-1])
        is_kept = np.abs(self.points - centre) <= radius + longest
        lifts = self.lifts | ~np.append(is_kept, False)[1:]
        return Trail(self.points[is_kept], lifts[is_kept])

    def distances(self, points: Array) -> Array:
        """How far each point is from the nearest ink. It is infinite if there is none."""
        starts = self.points
        # A stroke's last point counts as a line of no length, so that a dot is ink too.
        lines = np.where(self.lifts, 0, np.diff(starts, append=starts[-1:]))
        offsets = points[:, None] - starts
        along = (offsets * lines.conj()).real / np.maximum(np.abs(lines) ** 2, 1e-12)
        nearest: Array = np.abs(offsets - along.clip(0, 1) * lines).min(axis=1, initial=np.inf)
        return nearest

    def is_crossed(self, start: complex, ends: Array) -> Array:
        """Whether the line from `start` to each of `ends` passes through the ink."""
        first, second = self.segments()
        moves, lines = (ends - start)[:, None], second - first
        splits_ink = cross(moves, first - start) * cross(moves, second - start) <= 0
        is_split = cross(lines, start - first) * cross(lines, ends[:, None] - first) < 0
        crossed: Array = np.logical_or.reduce(splits_ink & is_split, axis=1)
        return crossed
