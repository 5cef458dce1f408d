"""Collections of invented drawings."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..checks import Drawing, check_choice, check_count
from ..views import View, draw
from . import generators
from .measures import curliness
from .pen import Pen
from .trail import to_pairs

GENERATORS = {
    "hershey": generators.hershey,
    "harmonograph": generators.harmonograph,
    "plant": generators.plant,
    "truchet": generators.truchet,
    "boids": generators.boids,
    "michaux": generators.michaux,
    "cracks": generators.cracks,
    "echoes": generators.echoes,
}
NAMES = (*GENERATORS, "two_hands", "rounder")
DEFAULT_COUNT = 60
ROUNDER_COUNT = 300
SCRIBBLES_FOR_EACH_KEPT = 8
SCRIBBLE_POINTS = 120


class Corpus(list[Drawing]):
    """A list of drawings. `labels` has a list for each, with a number for each stroke."""

    def __init__(self, drawings: Iterable[Drawing], labels: list[list[int]] | None = None) -> None:
        super().__init__(drawings)
        self.labels = labels

    def __repr__(self) -> str:
        return f"<Corpus of {len(self)} drawings>"

    def _fieldterm_view_(self) -> View:
        return draw(self[0], caption=f"the first of {len(self)} drawings")


def pen_corpus(
    name: str, count: int | None = None, *, seed: int = 1, model: Any = "hershey"
) -> Corpus:
    """Make `count` drawings. `rounder` keeps the curliest eighth of what `model` scribbles."""
    check_choice(name, "name", NAMES)
    if count is None:
        count = ROUNDER_COUNT if name == "rounder" else DEFAULT_COUNT
    check_count(count, "count")
    if name == "rounder":
        pen = Pen(model, temperature=1, noise=1, seed=seed)
        scribbles = pen.futures(count=SCRIBBLES_FOR_EACH_KEPT * count, steps=SCRIBBLE_POINTS - 1)
        return Corpus(sorted(scribbles, key=curliness, reverse=True)[:count])

    rng = np.random.default_rng(seed)
    labels = None
    if name == "two_hands":
        labelled = [generators.two_hands(rng) for _ in range(count)]
        drawings = [strokes for strokes, _ in labelled]
        labels = [stroke_labels for _, stroke_labels in labelled]
    else:
        drawings = [GENERATORS[name](rng) for _ in range(count)]
    return Corpus(([to_pairs(stroke) for stroke in strokes] for strokes in drawings), labels)
