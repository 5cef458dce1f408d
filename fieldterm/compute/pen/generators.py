"""Invented drawings to learn from. Each function makes one, as strokes of complex points."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from ..checks import Array
from .trail import STEP, Trail, resample

TURN = 2 * np.pi
ECHO_GAP = 5


def _direction(rng: Generator) -> complex:
    return complex(np.exp(1j * rng.uniform(0, TURN)))


def _waves(rng: Generator, count: int, period: float) -> Array:
    """Smooth noise of about unit size, whose waves are about `period` points long."""
    rates = rng.uniform(0.5, 1.5, (3, 1)) * TURN / period
    waves: Array = np.sin(rates * np.arange(count) + rng.uniform(0, TURN, (3, 1))).sum(axis=0)
    return waves / 1.5


def _curve(rng: Generator, start: complex, heading: complex, count: int, bend: float) -> Array:
    angles = np.cumsum(bend * _waves(rng, count, 45))
    curve: Array = start + np.append(0, np.cumsum(STEP * heading * np.exp(1j * angles)))
    return curve


def _until_near(stroke: Array, ink: Array, distance: float) -> Array:
    """The stroke up to its first point that is within `distance` of one of the ink's."""
    is_near = np.abs(stroke[:, None] - ink).min(axis=1, initial=np.inf) < distance
    return stroke[: np.argmax(np.append(is_near, True))]


def _with_tremor(rng: Generator, stroke: Array) -> Array:
    """A pen that has seen only exact copies of a letter is lost after its own first error."""
    shaken: Array = stroke + rng.normal(0, 0.1, (len(stroke), 2)) @ [1, 1j]
    return shaken


@cache
def _script_font() -> Any:
    try:
        from HersheyFonts import HersheyFonts
    except ImportError:
        raise ImportError(
            "The hershey corpus needs the hershey-fonts package. The shipped pen does not."
        ) from None
    font = HersheyFonts()
    font.load_default_font("scripts")
    return font


def hershey(rng: Generator) -> list[Array]:
    """Five invented words in a joined script, whose tall letters are 22 high."""
    words = [
        "".join(
            rng.choice(list("bcdfghllmmnnprrsstvwy")) + rng.choice(list("aaeeioou"))
            for _ in range(rng.integers(2, 5))
        )
        for _ in range(5)
    ]
    strokes: list[Array] = []
    for points in _script_font().strokes_for_text(" ".join(words)):
        stroke = np.array([complex(x, y) for x, y in points]) * 22 / 21
        if strokes and abs(strokes[-1][-1] - stroke[0]) < 1:
            strokes[-1] = np.append(strokes[-1], stroke)
        else:
            strokes.append(stroke)
    return [_with_tremor(rng, stroke) for stroke in strokes]


def harmonograph(rng: Generator) -> list[Array]:
    """Two damped pendulums on each axis, near whole ratios, for 14 turns within a radius of 70."""
    time = np.linspace(0, 14 * TURN, 3000)[:, None]
    ratio = rng.integers(2, 4)
    rates = np.array([1, ratio, 1, ratio]) + rng.normal(0, 0.012, 4)
    phases = np.tile(rng.uniform(0, TURN, 2), 2) + np.array([0, 0, 1, rng.choice([-1, 1])]) * 1.57
    swings = np.sin(rates * time + phases) * np.exp(-rng.uniform(0.008, 0.02, 4) * time)
    second = rng.uniform(0.3, 0.8)
    stroke = swings @ np.array([1, second, 1j, second * 1j])
    return [70 * stroke / np.abs(stroke).max()]


def plant(rng: Generator) -> list[Array]:
    """Four generations of an L-system, 140 high, in one stroke out and back along each branch."""
    rule = str(rng.choice(["F[+X][-X]FX", "F[+X]F[-X]+X", "F[-X]F[+X]-X"]))
    word = "X"
    for _ in range(4):
        word = word.translate({ord("X"): rule, ord("F"): "FF"})
    angle = rng.uniform(0.35, 0.55)
    heading, stem, path = -1j, [0j], [0j]
    forks: list[tuple[int, complex]] = []
    for symbol in f"[{word}]":
        if symbol in "FX":
            heading *= np.exp(1j * rng.normal(0, 0.04))
            stem.append(stem[-1] + heading)
            path.append(stem[-1])
        elif symbol in "+-":
            heading *= np.exp(1j * angle * (1 if symbol == "+" else -1))
        elif symbol == "[":
            forks.append((len(stem), heading))
        else:
            length, heading = forks.pop()
            path += reversed(stem[length - 1 : -1])
            del stem[length:]
    stroke = np.array(path)
    return [140 * stroke / np.ptp(stroke.imag)]


def truchet(rng: Generator) -> list[Array]:
    """Nine by five tiles of 18 with two quarter circles each, and a stroke for each whole curve."""
    # In half tiles, the middle of every edge is a whole number, so arcs meet exactly.
    arcs: dict[complex, list[tuple[complex, complex]]] = {}
    for column, row in np.ndindex(9, 5):
        middle = complex(2 * column + 1, 2 * row + 1)
        diagonal = complex(1, rng.choice([-1, 1]))
        for corner in (middle + diagonal, middle - diagonal):
            one, other = complex(corner.real, middle.imag), complex(middle.real, corner.imag)
            arcs.setdefault(one, []).append((other, corner))
            arcs.setdefault(other, []).append((one, corner))
    strokes = []
    # Open curves come first, so that each is followed from one of its ends.
    for here in sorted(arcs, key=lambda point: len(arcs[point])):
        parts = []
        while arcs[here]:
            there, corner = arcs[here].pop()
            arcs[there].remove((here, corner))
            quarter = np.angle((there - corner) / (here - corner))
            parts.append(corner + (here - corner) * np.exp(1j * np.linspace(0, quarter, 9)))
            here = there
        if parts:
            strokes.append(9 * np.concatenate(parts))
    return strokes


def boids(rng: Generator) -> list[Array]:
    """The trails of ten flocking birds, for 160 steps in a square of 160."""
    places = rng.uniform(30, 130, 10) + 1j * rng.uniform(30, 130, 10)
    headings = np.exp(1j * rng.uniform(0, TURN, 10))
    trails = [places]
    for _ in range(160):
        offsets = places - places[:, None]
        distances = np.abs(offsets)
        is_neighbour = distances < 35
        flocking = ((0.08 * headings + 0.004 * offsets) * is_neighbour).sum(axis=1)
        separation = -(offsets / (distances**2 + 1) * (distances < 10)).sum(axis=1)
        inside = places.real.clip(25, 135) + 1j * places.imag.clip(25, 135)
        wanted = flocking / is_neighbour.sum(axis=1) + 0.6 * separation + 0.04 * (inside - places)
        headings = headings * np.exp(1j * np.angle(1 + wanted / headings).clip(-0.3, 0.3))
        places = places + 2 * headings
        trails.append(places)
    return list(np.transpose(trails))


def michaux(rng: Generator) -> list[Array]:
    """Two columns of 14 trembling lines, 200 long and 5 apart, to and fro, echoing the last."""
    along = np.linspace(0, 200, 72)
    strokes = []
    for column in range(2):
        shape = 3 * _waves(rng, 72, 30)
        for line in range(14):
            shape = 0.97 * shape + 0.5 * _waves(rng, 72, 18) + 0.25 * _waves(rng, 72, 5)
            stroke = 220 * column + along + 1j * (5 * line + shape)
            strokes.append(stroke[::-1] if line % 2 else stroke)
    return strokes


def cracks(rng: Generator) -> list[Array]:
    """An outline of size 110, and then 26 cracks, each of which runs from ink to ink."""
    angles = np.linspace(0, TURN, 160)
    bulges = sum(np.sin(lobes * angles + rng.uniform(0, TURN)) for lobes in (2, 3, 5))
    strokes = [resample(55 * (1 + 0.05 * bulges) * np.exp(1j * angles))]
    while len(strokes) < 27:
        ink = Trail.from_strokes(strokes)
        starts, ends = ink.segments()
        index = rng.integers(len(starts))
        across = rng.choice([-1j, 1j]) * (ends[index] - starts[index])
        crack = _curve(rng, starts[index], across / abs(across), 50, 0.05)
        clear = len(_until_near(crack[1:], ink.points, 0.8 * STEP))
        # A crack that heads out of the outline meets nothing.
        if 3 <= clear < 50:
            met = ink.points[np.abs(ink.points - crack[clear + 1]).argmin()]
            strokes.append(np.append(crack[: clear + 1], met))
    return strokes


def _pass_beside(stroke: Array, side: int, gap: float) -> Array:
    """The way back along a stroke, `gap` to one side, without the loops of its tight bends."""
    tangents = np.gradient(stroke)
    beside = stroke + side * gap * 1j * tangents / np.abs(tangents)
    is_clear = np.abs(beside[:, None] - stroke).min(axis=1) > 0.97 * gap
    kept: Array = beside[is_clear][::-1]
    return kept


def _with_slips(rng: Generator, stroke: Array) -> Array:
    """Add a few sideways slips that die away, from which a pen learns to steer back."""
    times = np.arange(len(stroke))
    kicks = rng.normal(0, 0.5, len(stroke)) * (rng.random(len(stroke)) < 0.12)
    slips = np.convolve(kicks, times * 0.65 ** (times - 1.0))[: len(stroke)]
    slips += rng.normal(0, 0.5) * 0.75**times
    tangents = np.gradient(stroke)
    slipped: Array = stroke + 1j * slips * tangents / np.abs(tangents)
    return slipped


def echoes(rng: Generator) -> list[Array]:
    """Three guide strokes, each with up to seven passes to and fro, 5 apart, stopped by ink."""
    strokes: list[Array] = []
    guides = 0
    while guides < 3:
        other_ink = np.concatenate([np.zeros(0), *strokes])
        start = complex(*rng.uniform(0, 110, 2))
        guide = _curve(rng, start, _direction(rng), int(rng.integers(15, 80)), 0.1 * rng.random())
        stroke = _until_near(guide, other_ink, ECHO_GAP)
        if len(stroke) < 12:
            continue
        guides += 1
        strokes.append(stroke)
        side = int(rng.choice([-1, 1]))
        for _ in range(7):
            stroke = _until_near(_pass_beside(stroke, side, ECHO_GAP), other_ink, 4)
            if len(stroke) < 4:
                break
            stroke, side = resample(stroke), -side
            strokes.append(_with_slips(rng, stroke))
    return strokes


def two_hands(rng: Generator) -> tuple[list[Array], list[int]]:
    """Six words, each of loops or of zigzags, with the labels 0 for loops and 1 for zigzags."""
    strokes, left = [], 0.0
    labels = [int(label) for label in rng.integers(0, 2, 6)]
    for is_zigzag in labels:
        letters = int(rng.integers(4, 8))
        heights = rng.uniform(11, 22, letters)
        if is_zigzag:
            tops = np.column_stack([np.zeros(letters), heights]).ravel()
            word = 5 * np.arange(2 * letters + 1) - 1j * np.append(tops, 0)
        else:
            angles = np.linspace(0, letters * TURN, 24 * letters)
            rise = np.repeat(heights, 24) * (1 - np.cos(angles)) / 2
            word = 10 * angles / TURN + 5 * np.sin(angles) - 1j * rise
        strokes.append(left + word)
        left += 10 * letters + 12
    return strokes, labels
