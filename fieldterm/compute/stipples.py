"""Stipple transport: a flow from an even rectangle to the darkness of a picture, or of a movie."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .assignment import pair_by_distance
from .blas import one_thread
from .checks import (
    Array,
    as_array,
    as_pixels,
    as_points,
    check_count,
    check_number,
    check_positive,
)
from .mlp import MlpWeights
from .optimizers import Adam
from .training import train
from .velocity import as_column, integrate, octaves, squared_error, trajectory
from .views import View, draw

_FORMAT_VERSION = 1
_POSITION_OCTAVES = 4
_INPUTS = 4 + 4 * _POSITION_OCTAVES
_LUMA = np.array([0.299, 0.587, 0.114])
_R2_STEP = 1 / 1.324717957244746 ** np.array([1, 2])  # Roberts's low-discrepancy sequence.
_TIME_GAIN = 6
"""Times are spread over -3..3, or the network would hardly notice them beside the waves."""
_PAIRING_BATCH = 64
_PAIRS_AT_ONCE = 16_384
_USES_OF_A_PAIR = 8
"""Pairing costs far more than a step of training, so each pair is used at several times."""


class Stipple:
    """What `stipple` returns. Points are in the picture's pixels, with y down."""

    def __init__(self, weights: MlpWeights, size: tuple[int, int], is_movie: bool) -> None:
        self.weights = weights
        self.size = size
        self.is_movie = is_movie
        self.losses: Array = np.zeros(0)
        self._centre = np.array(size) / 2
        self._scale = max(size) / 2

    def __repr__(self) -> str:
        return f"<Stipple of {self.size[0]} × {self.size[1]} pixels>"

    def source(self, n: int, seed: int = 1, grid: bool = False) -> Array:
        """Return `n` random points of the rectangle, or `n` in even rows."""
        check_count(n, "n")
        if not grid:
            return np.random.default_rng(seed).random((n, 2)) * self.size
        width, height = self.size
        row_count = min(n, max(1, round((n * height / width) ** 0.5)))
        rows = []
        for row, members in enumerate(np.array_split(np.arange(n), row_count)):
            x = (np.arange(len(members)) + 0.5) * width / len(members)
            rows.append(np.stack([x, np.full_like(x, (row + 0.5) * height / row_count)], axis=1))
        return np.concatenate(rows)

    def transport(
        self, points: Any, time: float = 1, movie_time: float = 0, steps: int = 32, start: float = 0
    ) -> Array:
        """Carry any points from `start` to `time`. Times may run backwards, or pass 0..1."""
        moved = integrate(*self._problem(points, time, movie_time, start), steps)
        return self._from_model(moved)

    @one_thread()
    def paths(
        self, points: Any, time: float = 1, movie_time: float = 0, steps: int = 32, start: float = 0
    ) -> Array:
        """Return the ways that `transport` takes: a drawing of shape (n, steps + 1, 2)."""
        places = trajectory(*self._problem(points, time, movie_time, start), steps)
        return self._from_model(np.stack(list(places), axis=1))

    def view(self, n: int = 5000, time: float = 1, movie_time: float = 0) -> View:
        """Draw `n` dots, which start evenly spread, but not in rows that would show as streaks."""
        check_count(n, "n")
        starts = (0.5 + np.arange(n)[:, None] * _R2_STEP) % 1 * self.size
        dots = self.transport(starts, time, movie_time)
        drawn = draw(points=dots, bounds=(0, 0, *self.size))
        # A stipple is made of tones, which Braille does not have.
        return View(drawn.image, f"a stipple of {n:,} dots")

    def save(self, path: Any) -> None:
        """Write the network as JSON, for `Stipple.load`."""
        stored = {
            "version": _FORMAT_VERSION,
            "size": self.size,
            "is_movie": self.is_movie,
            "hidden": self.weights.sizes[1:-1],
            "values": self.weights.values.tolist(),
        }
        Path(path).expanduser().write_text(json.dumps(stored))

    @classmethod
    def load(cls, path: Any) -> Stipple:
        try:
            stored = json.loads(Path(path).expanduser().read_bytes())
            if stored["version"] != _FORMAT_VERSION:
                raise ValueError(f"its version is {stored['version']!r}, not {_FORMAT_VERSION}")
            width, height = stored["size"]
            check_count(width, "its width")
            check_count(height, "its height")
            values = as_array(stored["values"], "values")
            weights = MlpWeights((_INPUTS, *stored["hidden"], 2), "silu", values)
            return cls(weights, (width, height), bool(stored["is_movie"]))
        except KeyError as error:
            raise ValueError(f"{path} is not a saved stipple: it has no {error}") from None
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a saved stipple: {error}") from None

    def _fieldterm_view_(self) -> View:
        return self.view()

    def _problem(
        self, points: Any, time: float, movie_time: float, start: float
    ) -> tuple[Any, Array, float, float]:
        for name, value in (("time", time), ("movie_time", movie_time), ("start", start)):
            check_number(value, name)
        velocity = partial(self._velocity, movie_time=movie_time if self.is_movie else 0)
        return velocity, self._to_model(as_points(points, dimensions=(2,))), start, time

    def _velocity(self, points: Array, time: Any, movie_time: float) -> Array:
        return self.weights.forward(_inputs(points, time, movie_time))

    def _to_model(self, points: Array) -> Array:
        offsets: Array = points - self._centre
        return (offsets / self._scale).astype(np.float32)

    def _from_model(self, points: Array) -> Array:
        result: Array = self._centre + self._scale * points.astype(float)
        return result


def stipple(
    picture: Any = None,
    *,
    frames: Sequence[Any] | None = None,
    gamma: float = 1,
    steps: int = 6000,
    batch: int = 256,
    hidden: Sequence[int] = (64, 64, 64),
    rate: float = 1.5e-2,
    final_rate: float = 1e-4,
    seed: int = 1,
    progress: bool = True,
) -> Stipple:
    """Learn to move even dots to where a picture is dark. Their density is darkness ** `gamma`.

    With `frames` in place of a picture, movie time runs from 0 at the first to 1 at the last.
    """
    if (picture is None) == (frames is None):
        raise ValueError("give either a picture or frames")
    check_positive(gamma, "gamma")
    check_count(batch, "batch")
    if frames is None:
        densities = [_density(picture, "picture", gamma)]
    else:
        densities = [_density(frame, f"frame {index}", gamma) for index, frame in enumerate(frames)]
        if len(densities) < 2:
            raise ValueError(f"a movie needs at least 2 frames, not {len(densities)}")
    height, width = densities[0].shape
    for index, density in enumerate(densities):
        if density.shape != (height, width):
            raise ValueError(f"frame {index} is not {width} × {height} pixels, as the first is")

    random = np.random.default_rng(seed)
    weights = MlpWeights((_INPUTS, *hidden, 2), "silu", seed=random)
    weights.layers[-1][0][:] = 0  # So that the dots start at rest.
    model = Stipple(weights, (width, height), is_movie=frames is not None)
    optimizer = Adam(weights.values)
    batches = _batches(model, densities, batch, random)

    def step(index: int, step_rate: float) -> float:
        loss, gradient = squared_error(weights, *next(batches))
        optimizer.step(gradient, step_rate)
        return loss

    model.losses = train(step, steps, (rate, final_rate), "Stipple", progress)
    return model


def _density(picture: Any, name: str, gamma: float) -> Array:
    darkness: Array = ((1 - as_pixels(picture, name)) @ _LUMA) ** gamma
    if not darkness.any():
        raise ValueError(f"{name} is all white, so there is nowhere for the dots to go")
    return darkness


def _inputs(points: Array, time: Any, movie_time: Any) -> Array:
    times = [_TIME_GAIN * (as_column(value, len(points)) - 0.5) for value in (time, movie_time)]
    waves = octaves(points, _POSITION_OCTAVES)
    return np.concatenate([points, *times, waves], axis=1, dtype=np.float32)


def _points_by_density(density: Array, batches: int, random: np.random.Generator) -> Array:
    """Return batches of points. Each batch takes one point from each equal share of the ink."""
    ink = np.cumsum(density)
    shape = (batches, _PAIRING_BATCH)
    shares = (np.arange(_PAIRING_BATCH) + random.random(shape)) / _PAIRING_BATCH
    pixels = np.minimum(np.searchsorted(ink, shares * ink[-1], side="right"), density.size - 1)
    rows, columns = np.divmod(pixels, density.shape[1])
    points: Array = np.stack([columns, rows], axis=-1) + random.random((*shape, 2))
    return points


def _batches(
    model: Stipple, densities: list[Array], batch: int, random: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Yield inputs and wanted velocities, from pairs that cost least within their batch."""
    each_frame = -(-max(_PAIRS_AT_ONCE, batch) // (_PAIRING_BATCH * len(densities)))
    movie_times = np.linspace(0, 1, len(densities)).repeat(each_frame * _PAIRING_BATCH)
    white = np.ones_like(densities[0])
    while True:
        starts = model._to_model(_points_by_density(white, each_frame * len(densities), random))
        dots = [_points_by_density(density, each_frame, random) for density in densities]
        ends = pair_by_distance(starts, model._to_model(np.concatenate(dots)))
        starts, moves = starts.reshape(-1, 2), (ends - starts).reshape(-1, 2)
        for _ in range(_USES_OF_A_PAIR * len(starts) // batch):
            chosen = random.integers(len(starts), size=batch)
            # Late times are favoured, since that is when edges become sharp.
            times = 1 - random.random((batch, 1), np.float32) ** 2
            between = starts[chosen] + times * moves[chosen]
            yield _inputs(between, times, movie_times[chosen]), moves[chosen]
