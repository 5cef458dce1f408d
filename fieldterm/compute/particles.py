"""Animates a trained flow with particles that leave its source, arrive, rest and start again."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from .checks import Array, check_count, check_number, check_positive
from .flows import FlowField, model_velocity
from .mlp import MlpWeights
from .velocity import integrate
from .views import View, animate

_START_COLOUR = np.array([0.15, 0.45, 1])
_END_COLOUR = np.array([1, 0.62, 0.22])
_INTENSITY = 0.5
_ARRIVAL_WEIGHT = 0.8
_STEPS_A_SECOND = 60
_DOT_PIXELS = 2


class Particles:
    """Each particle travels for `frames` steps, and then rests `rest` times as long.

    `jitter` and `half_height` are in the units of training, in which the data has variance 1.
    """

    def __init__(
        self,
        field: FlowField,
        count: int = 5000,
        *,
        frames: int = 150,
        rest: float = 3,
        jitter: float = 0.02,
        half_height: float = 2.6,
        seed: int = 1,
    ) -> None:
        if not isinstance(field, FlowField):
            raise ValueError(f"field must come from flow_match, not be a {type(field).__name__}")
        check_count(count, "count")
        check_count(frames, "frames")
        check_number(rest, "rest", low=0)
        check_number(jitter, "jitter", low=0)
        check_positive(half_height, "half_height")
        self._field = field
        self._weights = field.weights
        self._frames = frames
        self._cycle = frames + max(1, round(rest * frames))
        self._half_height = half_height

        random = np.random.default_rng(seed)
        self._homes = field._draw_source(random, count)
        self._homes += jitter * random.standard_normal(self._homes.shape, np.float32)
        self._ages = np.arange(count) * self._cycle // count
        self._points = integrate(self._velocity, self._homes, 0, self.times[:, None], steps=32)

    @property
    def weights(self) -> MlpWeights:
        """The network that moves the particles. Another may be put here while they run."""
        return self._weights

    @weights.setter
    def weights(self, weights: MlpWeights) -> None:
        if not isinstance(weights, MlpWeights):
            raise ValueError(f"weights must be MlpWeights, not {type(weights).__name__}")
        inputs, *_, outputs = self._weights.sizes
        if (weights.sizes[0], weights.sizes[-1]) != (inputs, outputs):
            raise ValueError(f"weights need {inputs} inputs and {outputs} outputs, not {weights}")
        self._weights = weights

    @property
    def points(self) -> Array:
        """Where the particles are, in the units of the flow's data."""
        return self._field._from_model(self._points, self._field._centre)

    @property
    def times(self) -> Array:
        """How far each particle has come, from 0 to 1."""
        return np.minimum(self._ages / self._frames, 1, dtype=np.float32)

    def step(self, count: int = 1) -> None:
        check_count(count, "count", minimum=0)
        for _ in range(count):
            moving = np.flatnonzero(self._ages < self._frames)
            if len(moving):
                start = self.times[moving, None]
                end = start + 1 / self._frames
                self._points[moving] = integrate(
                    self._velocity, self._points[moving], start, end, 1
                )
            self._ages += 1
            finished = np.flatnonzero(self._ages == self._cycle)
            self._ages[finished] = 0
            self._points[finished] = self._homes[finished]

    def view(self, size: tuple[int, int] = (480, 360)) -> View:
        """Draw the particles as light on black, from blue at the start to amber on arrival."""
        for side in size:
            check_count(side, "a side of size", minimum=_DOT_PIXELS)
        width, height = size[0] // _DOT_PIXELS, size[1] // _DOT_PIXELS
        scale = height / (2 * self._half_height)
        x, y = self._points[:, 0] * scale + width / 2, self._points[:, 1] * scale + height / 2
        visible = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        cells = y[visible].astype(np.int32) * width + x[visible].astype(np.int32)

        # Only the lit cells are worked on, since they are few beside the whole picture.
        lit, lit_index = np.unique(cells, return_inverse=True)
        times = self.times[visible]
        light = 255 * _INTENSITY * (1 - _ARRIVAL_WEIGHT + _ARRIVAL_WEIGHT * times)
        colours = np.full((len(lit), 4), 255, np.uint8)
        for channel, (first, last) in enumerate(zip(_START_COLOUR, _END_COLOUR)):
            total = np.bincount(lit_index, light * (first + (last - first) * times), len(lit))
            colours[:, channel] = np.minimum(np.rint(total), 255)

        black = np.array([0, 0, 0, 255], np.uint8).view(np.uint32)[0]
        pixels = np.full((height, _DOT_PIXELS, width, _DOT_PIXELS), black)
        rows, columns = np.divmod(lit, width)
        for down, across in itertools.product(range(_DOT_PIXELS), repeat=2):
            pixels[rows, down, columns, across] = colours.view(np.uint32)[:, 0]
        image = Image.fromarray(pixels.view(np.uint8).reshape(height * _DOT_PIXELS, -1, 4))
        return View(image, f"{len(self._ages):,} particles", is_line_art=True)

    async def play(self, seconds: float | None = 10, fps: float = 12) -> None:
        """Animate the particles at 60 steps a second. With None, go on until the box is stopped."""
        check_positive(fps, "fps")
        frames = self._views(max(1, round(_STEPS_A_SECOND / fps)))
        if seconds is not None:
            check_positive(seconds, "seconds")
            frames = itertools.islice(frames, max(1, round(seconds * fps)))
        await animate(frames, fps)

    def _fieldterm_view_(self) -> View:
        return self.view()

    def _views(self, steps_between: int) -> Iterator[View]:
        while True:
            self.step(steps_between)
            yield self.view()

    def _velocity(self, points: Array, time: Any) -> Array:
        return model_velocity(self._weights, points, time)
