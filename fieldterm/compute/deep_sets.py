"""Learns how neighbours steer a particle, from examples of a rule (Zaheer et al. 2017).

ψ reads each neighbour, and φ reads the sum and the mean of what ψ gave.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .blas import one_thread
from .checks import Array, check_count, check_positive
from .mlp import MlpWeights, Tape
from .neighbourhoods import Neighbourhoods, from_examples, from_flock, from_lists
from .optimizers import Adam
from .training import train
from .views import View, draw

_LENGTH_FLOOR = 1e-6  # Added to a squared length, whose root has no gradient at zero.
_Backward = Callable[[Array], tuple[Array, Array]]
"""From the gradient by the outputs to the gradients by ψ's weights and by φ's."""


class _Scales(NamedTuple):
    radius: float
    velocity_scale: float
    accel_scale: float
    sum_scale: float
    min_separation: float


class Steering(ABC):
    """A learned rule. Call it with a velocity and rows of dx, dy, dvx, dvy for an acceleration."""

    def __init__(self, scales: _Scales, width: int, hidden: Sequence[int], seed: int) -> None:
        for name, value in scales._asdict().items():
            check_positive(value, name)
        check_count(seed, "seed", minimum=0)
        self._scales = _Scales(*map(float, scales))
        random = np.random.default_rng(seed)
        self.psi, self.phi = (
            MlpWeights((inputs, *hidden, outputs), "tanh", seed=random)
            for inputs, outputs in self._ends(width)
        )
        self.losses: Array = np.zeros(0)

    def __call__(self, velocity: Any, neighbours: Any) -> Array:
        packed = from_lists([velocity], [neighbours], self._scales.radius)
        acceleration: Array = self._accelerations(packed)[0]
        return acceleration

    def __repr__(self) -> str:
        return f"<Steering by {self.psi} and {self.phi}>"

    @one_thread()
    def accelerations(self, positions: Any, velocities: Any) -> Array:
        """Steer each particle of a flock by the others within the radius."""
        return self._accelerations(from_flock(positions, velocities, self._scales.radius))

    @one_thread()
    def error(self, examples: Any) -> float:
        """Return the root mean square of the error, over that of the targets."""
        packed, targets = from_examples(examples, self._scales.radius)
        if not targets.any():
            raise ValueError("every target is zero, so there is no relative error")
        errors = self._accelerations(packed) - targets
        return float(np.linalg.norm(errors) / np.linalg.norm(targets))

    def view(self) -> View:
        """Draw, at each place where a lone neighbour could rest, how it would push the centre."""
        radius = self._scales.radius
        line = np.linspace(-radius, radius, 14)
        places = np.array([(x, y) for x in line for y in line if np.hypot(x, y) < radius])
        neighbours = np.hstack([places, np.zeros_like(places)])[:, None]
        pushes = self._accelerations(from_lists(np.zeros_like(places), neighbours, radius))
        sizes = np.maximum(np.linalg.norm(pushes, axis=1, keepdims=True), 1e-12)
        tips = places + pushes / np.sqrt(sizes * sizes.max()) * (line[1] - line[0])
        colours = ["#2a6fb0" if pull > 0 else "#c8452d" for pull in (pushes * places).sum(axis=1)]
        caption = "a lone neighbour's pull (blue) or push (red)"
        return draw(np.stack([places, tips], axis=1), places, colours=colours, caption=caption)

    def _fieldterm_view_(self) -> View:
        return self.view()

    def _accelerations(self, packed: Neighbourhoods) -> Array:
        return self._forward(packed)[0] * self._scales.accel_scale

    def _loss_and_gradients(self, examples: Any) -> tuple[float, tuple[Array, Array]]:
        packed, targets = from_examples(examples, self._scales.radius)
        outputs, backward = self._forward(packed)
        errors = outputs - targets / self._scales.accel_scale
        return float(np.mean(errors * errors)), backward(errors * (2 / errors.size))

    def _closeness(self, packed: Neighbourhoods) -> Array:
        nearest = self._scales.min_separation
        closeness: Array = nearest / np.maximum(packed.distances, nearest)
        return closeness

    @abstractmethod
    def _ends(self, width: int) -> tuple[tuple[int, int], tuple[int, int]]:
        """The numbers of inputs and outputs of ψ, and of φ."""

    @abstractmethod
    def _forward(self, packed: Neighbourhoods) -> tuple[Array, _Backward]:
        """Return the accelerations, in units of `accel_scale`."""


class _DeepSets(Steering):
    def _ends(self, width: int) -> tuple[tuple[int, int], tuple[int, int]]:
        check_count(width, "messages")
        return (8, width), (2 + 2 * width, 2)

    def _forward(self, packed: Neighbourhoods) -> tuple[Array, _Backward]:
        scales = self._scales
        closeness = self._closeness(packed)
        near = packed.directions * closeness
        relative = packed.relative_velocities / scales.velocity_scale
        features = np.hstack([packed.offsets / scales.radius, relative, near, near * closeness])
        psi_tape: Tape = []
        phi_tape: Tape = []
        totals = packed.total(self.psi.forward(features, psi_tape))
        own = packed.velocities / scales.velocity_scale
        summary = np.hstack([own, totals / scales.sum_scale, totals * packed.mean_weights])

        def backward(by_outputs: Array) -> tuple[Array, Array]:
            by_phi, by_summary = self.phi.backward(phi_tape, by_outputs)
            by_sums, by_means = np.hsplit(by_summary[:, 2:], 2)
            by_totals = by_sums / scales.sum_scale + by_means * packed.mean_weights
            return self.psi.backward(psi_tape, by_totals[packed.owners])[0], by_phi

        return self.phi.forward(summary, phi_tape), backward


class _Equivariant(Steering):
    """The networks see no direction. They only weigh vectors, so the result turns with those."""

    def _ends(self, width: int) -> tuple[tuple[int, int], tuple[int, int]]:
        check_count(width, "channels")
        return (5, 2 * width), (2 * width + 1, 2 * width + 1)

    def _forward(self, packed: Neighbourhoods) -> tuple[Array, _Backward]:
        scales, channels = self._scales, self.psi.sizes[-1] // 2
        closeness, directions = self._closeness(packed), packed.directions
        relative = packed.relative_velocities / scales.velocity_scale
        speed = np.hypot(relative[:, :1], relative[:, 1:])
        parting = (directions * relative).sum(axis=1, keepdims=True)
        reach = packed.distances / scales.radius
        features = np.hstack([reach, closeness, closeness**2, speed, parting])
        psi_tape: Tape = []
        phi_tape: Tape = []
        basis = np.stack([directions, relative], axis=1)
        factors = self.psi.forward(features, psi_tape).reshape(-1, channels, 2)
        totals = packed.total(factors @ basis)
        mean_weights = packed.mean_weights[:, :, None]
        own = packed.velocities[:, None] / scales.velocity_scale
        vectors = np.hstack([totals / scales.sum_scale, totals * mean_weights, own])
        lengths = np.sqrt((vectors * vectors).sum(axis=2) + _LENGTH_FLOOR)
        weights = self.phi.forward(lengths, phi_tape)[:, :, None]

        def backward(by_outputs: Array) -> tuple[Array, Array]:
            by_weights = (vectors * by_outputs[:, None]).sum(axis=2)
            by_phi, by_lengths = self.phi.backward(phi_tape, by_weights)
            by_vectors = weights * by_outputs[:, None] + vectors * (by_lengths / lengths)[..., None]
            by_sums, by_means = np.hsplit(by_vectors[:, :-1], 2)
            by_totals = by_sums / scales.sum_scale + by_means * mean_weights
            by_factors = by_totals[packed.owners] @ basis.transpose(0, 2, 1)
            return self.psi.backward(psi_tape, by_factors.reshape(-1, 2 * channels))[0], by_phi

        return (weights * vectors).sum(axis=1), backward


def train_deep_sets(
    examples: Callable[[int], Any],
    radius: float,
    velocity_scale: float,
    accel_scale: float,
    sum_scale: float,
    min_separation: float,
    *,
    steps: int = 4000,
    rates: tuple[float, float] = (3e-3, 2e-4),
    messages: int = 6,
    hidden: Sequence[int] = (16, 16),
    seed: int = 1,
    progress: bool = True,
) -> Steering:
    """`examples(step)` gives a batch, usually 16, of (velocity, neighbours, acceleration)."""
    scales = _Scales(radius, velocity_scale, accel_scale, sum_scale, min_separation)
    model = _DeepSets(scales, messages, hidden, seed)
    return _fit(model, examples, steps, rates, "Deep sets", progress)


def train_equivariant(
    examples: Callable[[int], Any],
    radius: float,
    velocity_scale: float,
    accel_scale: float,
    sum_scale: float,
    min_separation: float,
    *,
    steps: int = 4000,
    rates: tuple[float, float] = (3e-3, 2e-4),
    channels: int = 6,
    hidden: Sequence[int] = (16, 16),
    seed: int = 1,
    progress: bool = True,
) -> Steering:
    """Like `train_deep_sets`, but the result turns and mirrors exactly with its input."""
    scales = _Scales(radius, velocity_scale, accel_scale, sum_scale, min_separation)
    model = _Equivariant(scales, channels, hidden, seed)
    return _fit(model, examples, steps, rates, "Equivariant deep sets", progress)


def _fit(
    model: Steering,
    examples: Callable[[int], Any],
    steps: int,
    rates: tuple[float, float],
    title: str,
    progress: bool,
) -> Steering:
    if not callable(examples):
        raise ValueError(f"examples must be a function of the step, not {type(examples).__name__}")
    optimizers = Adam(model.psi.values), Adam(model.phi.values)

    def step(index: int, rate: float) -> float:
        batch = examples(index)
        try:
            loss, gradients = model._loss_and_gradients(batch)
        except ValueError as error:
            raise ValueError(f"in examples({index}), {error}") from None
        for optimizer, gradient in zip(optimizers, gradients):
            optimizer.step(gradient, rate)
        return loss

    model.losses = train(step, steps, rates, title, progress)
    return model
