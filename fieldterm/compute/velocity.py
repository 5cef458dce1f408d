"""What flows and stipples share: a network's inputs, its loss, and following its velocities."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .blas import one_thread
from .checks import Array, check_choice, check_count
from .mlp import MlpWeights, Tape

Velocity = Callable[[Array, Any], Array]
"""Takes points, and one time or a column of times."""


def octaves(columns: Array, count: int) -> Array:
    """Return the sines, then the cosines, of each column at the frequencies π, 2π, 4π…"""
    frequencies = (np.pi * 2.0 ** np.arange(count)).astype(np.float32)
    angles = (columns[:, :, None] * frequencies).reshape(len(columns), -1)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1)


def as_column(value: Any, length: int) -> Array:
    """Return a float32 column from one number, or from one for each row."""
    column = np.empty((length, 1), np.float32)
    column[:] = np.reshape(value, (-1, 1))
    return column


def squared_error(weights: MlpWeights, inputs: Array, wanted: Array) -> tuple[float, Array]:
    """Return the mean squared error, and its gradient by the weights."""
    tape: Tape = []
    error = weights.forward(inputs, tape) - wanted
    gradient, _ = weights.backward(tape, error * (2 / error.size))
    return float(np.vdot(error, error)) / error.size, gradient


def trajectory(
    velocity: Velocity, points: Array, start: Any, end: Any, steps: int, method: str = "midpoint"
) -> Iterator[Array]:
    """Yield the points at the start, and after each step."""
    check_count(steps, "steps")
    check_choice(method, "method", ("midpoint", "euler"))
    interval = (end - start) / steps
    yield points
    for index in range(steps):
        time = start + index * interval
        slope = velocity(points, time)
        if method == "midpoint":
            slope = velocity(points + interval / 2 * slope, time + interval / 2)
        points = points + interval * slope
        yield points


@one_thread()
def integrate(
    velocity: Velocity, points: Array, start: Any, end: Any, steps: int, method: str = "midpoint"
) -> Array:
    """Return where the points end."""
    for moved in trajectory(velocity, points, start, end, steps, method):  # noqa: B007
        pass
    return moved
