"""Moves as the network reads and predicts them.

It predicts a move relative to the one before, so that what it learns of a curve holds at every
angle. That lets a small pen learn in seconds.
"""

from __future__ import annotations

import numpy as np

from ..checks import Array
from .sensing import Sensing
from .trail import STEP, Trail

MOVE_FEATURES = 5
JUMP = 4 * STEP
"""The unit of a move through the air."""


def headings_of(moves: Array) -> Array:
    """Unit vectors along the moves. A pen that has not moved faces along x."""
    headings: Array = np.exp(1j * np.angle(moves))
    return headings


def frames_of(headings: Array, lifts: Array) -> Array:
    """What a prediction is multiplied by to give the next move."""
    frames: Array = headings * np.where(lifts, JUMP, STEP)
    return frames


def encode(
    moves: Array,
    turns: Array,
    lifts: Array,
    sensing: Sensing | None = None,
    readings: Array | None = None,
) -> Array:
    """A row of inputs for each move: dx, dy, the turn's sine and versine, the lift, and the ink."""
    inputs = np.empty((len(moves), MOVE_FEATURES), np.float32)
    # A long jump must not saturate the gates, so no move counts for more than three steps.
    shortened = moves / np.maximum(STEP, np.abs(moves) / 3)
    inputs[:, 0], inputs[:, 1] = shortened.real, shortened.imag
    inputs[:, 2], inputs[:, 3] = 3 * turns.imag, 1 - turns.real
    inputs[:, 4] = lifts
    if sensing is None or readings is None:
        return inputs
    seen = sensing.relative_to(headings_of(moves), readings)
    return np.hstack([inputs, 3 * seen.astype(np.float32)])


def moves_of(trail: Trail) -> Array:
    """The move that led to each point, which is 0 for the first."""
    return np.diff(trail.points, prepend=trail.points[:1])


def encode_trail(trail: Trail, sensing: Sensing | None, ink: Array, first: int = 0) -> Array:
    """The inputs at each point from `first` on."""
    moves = moves_of(trail)
    headings = headings_of(moves)
    turns = headings * np.append(1, headings[:-1]).conj()
    readings = sensing.read_along(trail.points, ink, first) if sensing else None
    return encode(moves[first:], turns[first:], trail.lifts[first:], sensing, readings)


def targets_of(trail: Trail) -> Array:
    """What should be predicted at each point but the last, as rows of (x, y, lift)."""
    moves = moves_of(trail)
    relative = moves[1:] / frames_of(headings_of(moves[:-1]), trail.lifts[:-1])
    return np.column_stack([relative.real, relative.imag, trail.lifts[1:]]).astype(np.float32)
