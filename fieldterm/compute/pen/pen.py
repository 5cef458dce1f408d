"""A pen in the middle of a drawing."""

from __future__ import annotations

import copy
import os
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..checks import Array, Drawing, as_array, check_count, check_number
from ..mlp import sigmoid
from ..views import View, draw
from .batch import Controls, run_futures, sample_moves
from .encoding import encode_trail, frames_of, headings_of, moves_of
from .lstm import Memory
from .mixture import Gaussians, log_softmax, split_blocks
from .model import PenModel
from .trail import Trail, as_strokes, to_complex, to_pairs

ORIGIN = [[0, 0]]


class Step(NamedTuple):
    x: float
    y: float
    lift: bool
    """Whether the stroke ends here."""


class Proposals(NamedTuple):
    points: Array
    lifts: Array


class Distribution(NamedTuple):
    """Where the next point may be, in drawing units, with the pen's controls applied."""

    weights: Array
    means: Array
    covariances: Array
    lift: float


class Guide(Protocol):
    @property
    def candidates(self) -> int: ...

    def score(self, pen: Pen, proposals: Proposals) -> Array:
        """A score for each proposal. The lowest is drawn, and an infinite one never is."""


def as_model(source: Any) -> PenModel:
    """Take a model, a pen, a shipped pen's name, or a path."""
    if isinstance(source, Pen):
        return source.model
    if isinstance(source, (str, os.PathLike)):
        return PenModel.load(source)
    if not isinstance(source, PenModel):
        raise ValueError(f"model must be a PenModel, a name or a path, not {type(source).__name__}")
    return source


class Pen:
    """Continues what it is fed. One that is fed nothing starts at (0, 0).

    `temperature` scales the choice among the mixture's components, and `noise` their spreads.
    `lift_bias` is added to the logit of lifting, and `drift` to each move. All may be changed.
    """

    def __init__(
        self,
        model: Any = "hershey",
        *,
        temperature: float = 0.65,
        noise: float = 0.65,
        lift_bias: float = 0,
        drift: tuple[float, float] = (0, 0),
        guide: Guide | None = None,
        seed: int = 1,
    ) -> None:
        self.model = as_model(model)
        self.temperature, self.noise = temperature, noise
        self.lift_bias, self.drift = lift_bias, drift
        self.guide = guide
        self._checked_controls()
        # These three are replaced and never changed, so forks can share them.
        self.trail = Trail.empty()
        self.added_ink = Trail.empty()
        self._memory = self.model.network.blank_memory(1)
        self._rng = np.random.default_rng(seed)

    def __repr__(self) -> str:
        return f"<Pen after {len(self.trail)} points>"

    def _fieldterm_view_(self) -> View:
        drawing = (self.added_ink + self.trail).drawing()
        return draw(drawing or [ORIGIN], caption=repr(self)[1:-1])

    @property
    def drawing(self) -> Drawing:
        """All that the pen has been fed and has drawn."""
        return self.trail.drawing()

    @property
    def position(self) -> Array:
        return to_pairs(self.trail.points[-1]) if self.trail else np.zeros(2)

    @property
    def is_down(self) -> bool:
        """Whether the next move draws a line."""
        return not self.trail.lifts[-1:].any()

    @property
    def cells(self) -> Array:
        cells: Array = self._memory.cells[0].copy()
        return cells

    def set_cell(self, index: int, value: float) -> None:
        """The next move is predicted already, so this is felt from the one after it."""
        check_cell(self.model, index)
        check_number(value, "value")
        self._start()
        cells = self._memory.cells.copy()
        cells[0, index] = value
        self._memory = Memory(self._memory.hidden, cells)

    def add_ink(self, drawing: Any) -> Pen:
        """Put ink on the page for sensing and guides, without moving the pen."""
        self.added_ink += Trail.from_strokes(as_strokes(drawing))
        return self

    def feed(self, drawing: Any, lift: bool = False) -> Pen:
        """Move the pen along a drawing. Without `lift`, what comes next joins its last stroke."""
        strokes = as_strokes(drawing)
        if self.trail and self.is_down:
            strokes[0] = np.append(self.trail.points[-1], strokes[0])
            joined = Trail.from_strokes(strokes, lift)
            if joined.lifts[0]:
                self._end_stroke()
            self._absorb(joined[1:])
        else:
            self._absorb(Trail.from_strokes(strokes, lift))
        return self

    def propose(self, count: int = 1) -> Proposals:
        """Sample next points, without moving."""
        check_count(count, "count")
        outputs, frame = self._prediction()
        controls = self._checked_controls()
        moves, lifts = sample_moves(outputs.repeat(count, axis=0), frame, controls, self._rng)
        return Proposals(to_pairs(self.trail.points[-1] + moves), lifts)

    def next(self) -> Step:
        """Draw one more point."""
        proposals = self.propose(self.guide.candidates if self.guide else 1)
        best = self._choose(self.guide, proposals) if self.guide else 0
        point, lift = proposals.points[best], bool(proposals.lifts[best])
        self._absorb(Trail(to_complex(point[None]), np.array([lift])))
        return Step(float(point[0]), float(point[1]), lift)

    def fork(self, seed: int | None = None) -> Pen:
        """A copy that goes its own way. Without a seed, it draws just what this pen would."""
        forked = copy.copy(self)
        forked._rng = copy.deepcopy(self._rng) if seed is None else np.random.default_rng(seed)
        return forked

    def distribution(self) -> Distribution:
        outputs, frame = self._prediction()
        temperature, noise, lift_bias, drift = self._checked_controls()
        blocks = split_blocks(outputs.astype(float))[:, :, 0]
        mean_x, mean_y, spread_x, spread_y, correlation = Gaussians.from_blocks(blocks)
        shared = correlation * spread_x * spread_y
        relative = np.array([[spread_x**2, shared], [shared, spread_y**2]]).transpose(2, 0, 1)
        turn = noise * to_pairs(np.append(frame, 1j * frame)).T
        return Distribution(
            np.exp(log_softmax(blocks[0] / max(temperature, 1e-9))),
            to_pairs(self.trail.points[-1] + (mean_x + 1j * mean_y) * frame + drift),
            turn @ relative @ turn.T,
            float(sigmoid(outputs[0, -1] + lift_bias)),
        )

    def continue_line(self, drawing: Any = None, steps: int = 300) -> Drawing:
        """New strokes that go on from the drawing's end. This pen stays where it is."""
        check_count(steps, "steps")
        return PenLine(self._primed(drawing)).grow(steps).strokes

    def futures(self, drawing: Any = None, count: int = 16, steps: int = 60) -> list[Drawing]:
        """Several ways to go on from the drawing's end. This pen stays where it is."""
        check_count(count, "count")
        check_count(steps, "steps")
        pen = self._primed(drawing)
        if self.guide:
            return [pen.continue_line(steps=steps) for _ in range(count)]
        ink, controls = pen.added_ink.points, pen._checked_controls()
        network, sensing = pen.model.network, pen.model.sensing
        trails = run_futures(
            network, sensing, pen._memory, pen.trail, ink, controls, pen._rng, count, steps
        )
        return [_new_strokes(trail) for trail in trails]

    def _primed(self, drawing: Any) -> Pen:
        pen = self.fork(int(self._rng.integers(2**63)))
        if drawing is not None:
            pen.feed(drawing)
        pen._start()
        return pen

    def _start(self) -> None:
        if not self.trail:
            self.feed(ORIGIN)

    def _checked_controls(self) -> Controls:
        check_number(self.temperature, "temperature", 0)
        check_number(self.noise, "noise", 0)
        check_number(self.lift_bias, "lift_bias")
        drift = as_array(self.drift, "drift")
        if drift.shape != (2,):
            raise ValueError(f"drift must be (x, y), not {self.drift!r}")
        return Controls(self.temperature, self.noise, self.lift_bias, complex(*drift))

    def _prediction(self) -> tuple[Array, Array]:
        """The network's outputs, and the frame that they are relative to."""
        self._start()
        heading = headings_of(moves_of(self.trail[-2:])[-1:])
        outputs = self.model.network.head(self._memory.hidden)
        return outputs, frames_of(heading, self.trail.lifts[-1:])

    def _choose(self, guide: Guide, proposals: Proposals) -> int:
        scores = np.asarray(guide.score(self, proposals), float)
        if scores.shape != proposals.lifts.shape or np.isnan(scores).any():
            raise ValueError(
                f"a guide must give {len(proposals.lifts)} scores, none of them NaN, not {scores}"
            )
        if self.is_down and scores.min() == np.inf:
            self._end_stroke()  # No line is allowed, so the pen goes through the air.
            return self._choose(guide, proposals)
        return int(scores.argmin())

    def _end_stroke(self) -> None:
        self.trail = Trail(self.trail.points, np.append(self.trail.lifts[:-1], True))

    def _absorb(self, added: Trail) -> None:
        if not added:
            return
        sensing, trail = self.model.sensing, self.trail + added
        # A turn needs the two points before it. Older points matter only as ink.
        cut = max(0, len(self.trail) - max(2, sensing.recent if sensing else 0))
        ink = np.append(self.added_ink.points, trail.points[:cut])
        memory = self._memory
        for inputs in encode_trail(trail[cut:], sensing, ink, len(self.trail) - cut):
            memory = self.model.network.step(inputs[None], memory)
        self.trail, self._memory = trail, memory


class Moment(NamedTuple):
    """A step of a line, with the pen's prediction before it and its cells after it."""

    step: Step
    distribution: Distribution
    cells: Array


class PenLine:
    """A line that a pen draws bit by bit, after the drawing that primes it."""

    def __init__(self, pen: Pen, drawing: Any = None) -> None:
        self.pen = pen if drawing is None else pen.feed(drawing)
        pen._start()
        self.history: list[Moment] = []
        self._first = len(pen.trail) - 1

    def _fieldterm_view_(self) -> View:
        return self.pen._fieldterm_view_()

    @property
    def strokes(self) -> Drawing:
        """What the pen has drawn since it was primed."""
        return _new_strokes(self.pen.trail[self._first :])

    def grow(self, steps: int = 1) -> PenLine:
        check_count(steps, "steps", minimum=0)
        for _ in range(steps):
            distribution = self.pen.distribution()
            self.history.append(Moment(self.pen.next(), distribution, self.pen.cells))
        return self


def check_cell(model: PenModel, index: int) -> None:
    check_count(index, "a cell's index", minimum=0)
    if index >= model.network.size:
        raise ValueError(f"there is no cell {index}: this pen has {model.network.size}")


def _new_strokes(trail: Trail) -> Drawing:
    """A trail starts at the last old point, which is part of a new stroke if the pen was down."""
    return (trail[1:] if trail.lifts[0] else trail).drawing()
