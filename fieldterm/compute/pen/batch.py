"""Many futures of one pen, advanced together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..blas import one_thread
from ..checks import Array
from . import mixture
from .encoding import encode, frames_of, headings_of, moves_of
from .lstm import Lstm, Memory
from .sensing import Sensing
from .trail import Trail


class Controls(NamedTuple):
    temperature: float
    noise: float
    lift_bias: float
    drift: complex


def sample_moves(
    outputs: Array, frames: Array, controls: Controls, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw a move in drawing units, and a lift, for each row of outputs."""
    temperature, noise, lift_bias, drift = controls
    relative, lifts = mixture.sample(outputs, temperature, noise, lift_bias, rng)
    return relative * frames + drift, lifts


@one_thread()
def run_futures(
    network: Lstm,
    sensing: Sensing | None,
    memory: Memory,
    trail: Trail,
    ink: Array,
    controls: Controls,
    rng: np.random.Generator,
    count: int,
    steps: int,
) -> list[Trail]:
    """Continue the trail `count` times. Each result starts at the trail's last point."""
    memory = Memory(memory.hidden.repeat(count, axis=0), memory.cells.repeat(count, axis=0))
    headings = headings_of(moves_of(trail)[-1:])
    known = np.append(ink, trail.points) if sensing else trail.points[-1:]
    start = len(known) - 1
    points = np.tile(np.append(known, np.zeros(steps)), (count, 1))
    lifts = np.full((count, steps + 1), trail.lifts[-1])
    readings = None
    for step in range(1, steps + 1):
        frames = frames_of(headings, lifts[:, step - 1])
        moves, lifts[:, step] = sample_moves(network.head(memory.hidden), frames, controls, rng)
        here = start + step
        points[:, here] = points[:, here - 1] + moves
        if sensing:
            visible = max(len(ink), here + 1 - sensing.recent)
            readings = sensing.read(points[:, here], points[:, :visible])
        before, headings = headings, headings_of(moves)
        inputs = encode(moves, headings / before, lifts[:, step], sensing, readings)
        memory = network.step(inputs, memory)
    return [Trail(*future) for future in zip(points[:, start:], lifts)]
