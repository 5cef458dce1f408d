"""Flow matching (Lipman et al. 2023): a velocity field that carries one cloud to another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .assignment import pair_by_distance
from .blas import one_thread
from .checks import Array, as_array, as_points, check_choice, check_count, check_number
from .clouds import as_cloud
from .mlp import MlpWeights
from .optimizers import RmsProp
from .training import train
from .velocity import as_column, integrate, octaves, squared_error, trajectory
from .views import View, draw

_TIME_OCTAVES = 4
_POINTS_AT_ONCE = 12_000


class FlowField:
    """What `flow_match` returns. Points go in and come out in the caller's units."""

    def __init__(
        self, weights: MlpWeights, centre: Array, scale: float, source: Array | None
    ) -> None:
        self.weights = weights
        self.losses: Array = np.zeros(0)
        self._centre = centre
        self._scale = scale
        self._axes = weights.sizes[-1]  # Fewer than the centre has, if z is constant.
        self._source = None if source is None else self._to_model(source)

    def __repr__(self) -> str:
        return f"<FlowField in {self._axes}D, trained for {len(self.losses):,} steps>"

    def velocity(self, points: Any, t: Any) -> Array:
        """Return the velocity of one point, or of each. `t` is one time, or one for each point."""
        rows = self._checked(points)
        times = as_array(t, "t")
        if times.shape not in ((), (len(rows),)):
            raise ValueError(f"t must be one time or {len(rows)}, not of the shape {times.shape}")
        result = np.zeros_like(rows)
        result[:, : self._axes] = model_velocity(self.weights, self._to_model(rows), times)
        result *= self._scale
        return result.reshape(np.shape(points))

    def source(self, n: int, seed: int = 1) -> Array:
        """Return random points of the source."""
        check_count(n, "n")
        return self._from_model(self._draw_source(np.random.default_rng(seed), n), self._centre)

    def transport(
        self,
        points: Any,
        start: float = 0,
        end: float = 1,
        steps: int = 32,
        method: str = "midpoint",
    ) -> Array:
        """Carry points from one time to another, which may be earlier."""
        check_number(start, "start")
        check_number(end, "end")
        rows = self._checked(points)
        moved = integrate(self._velocity, self._to_model(rows), start, end, steps, method)
        return self._from_model(moved, rows).reshape(np.shape(points))

    def sample(self, n: int, seed: int = 1, steps: int = 32, method: str = "midpoint") -> Array:
        """Return new points of the target."""
        return self.transport(self.source(n, seed), steps=steps, method=method)

    @one_thread()
    def paths(self, n: int, seed: int = 1, steps: int = 32, method: str = "midpoint") -> Array:
        """Return the ways that `sample`'s points take: a drawing of shape (n, steps + 1, axes)."""
        starts = self._to_model(self.source(n, seed))
        places = trajectory(self._velocity, starts, 0, 1, steps, method)
        return np.stack([self._from_model(moved, self._centre) for moved in places], axis=1)

    def _fieldterm_view_(self) -> View:
        return draw(points=self.sample(1500), caption="1,500 samples of a flow")

    def _velocity(self, points: Array, time: Any) -> Array:
        return model_velocity(self.weights, points, time)

    def _draw_source(self, random: np.random.Generator, count: int) -> Array:
        if self._source is None:
            return random.standard_normal((count, self._axes), np.float32)
        return self._source[random.integers(len(self._source), size=count)]

    def _checked(self, points: Any) -> Array:
        rows = np.atleast_2d(as_array(points, "points"))
        return as_points(rows, dimensions=sorted({self._axes, len(self._centre)}))

    def _to_model(self, points: Array) -> Array:
        offsets: Array = points[:, : self._axes] - self._centre[: self._axes]
        return (offsets / self._scale).astype(np.float32)

    def _from_model(self, points: Array, others: Array) -> Array:
        """A z that the model does not have is taken from `others`."""
        result = np.empty((len(points), others.shape[-1]))
        result[:] = others
        result[:, : self._axes] = self._centre[: self._axes] + self._scale * points.astype(float)
        return result


def flow_match(
    to: Any,
    source: Any = None,
    *,
    coupling: str = "independent",
    steps: int = 3000,
    batch: int = 48,
    hidden: Sequence[int] = (64, 64),
    activation: str = "leaky",
    rate: float = 1e-2,
    final_rate: float = 3e-4,
    rho: float = 0.9,
    epsilon: float = 1e-7,
    momentum: float = 0,
    seed: int = 1,
    progress: bool = True,
) -> FlowField:
    """Learn a flow from the points of `source`, or from a Gaussian, to the points of `to`.

    `coupling` pairs the two at random ("independent"), at the least cost in each batch
    ("minibatch_ot"), or by their index ("paired").
    """
    check_choice(coupling, "coupling", ("independent", "minibatch_ot", "paired"))
    check_count(batch, "batch")
    targets = as_cloud(to, "to")
    sources = None if source is None else as_cloud(source, "source")
    if sources is not None and sources.shape[1] != targets.shape[1]:
        raise ValueError(f"to is {targets.shape[1]}D, but source is {sources.shape[1]}D")
    if coupling == "paired" and (sources is None or len(sources) != len(targets)):
        given = "there is none" if sources is None else f"it has {len(sources)}"
        raise ValueError(f"paired coupling needs a source of {len(targets)} points, but {given}")

    everything = targets if sources is None else np.concatenate([targets, sources])
    spans = np.ptp(everything, axis=0)
    if not spans.any():
        raise ValueError("all the points are at one place, so there is no shape to learn")
    axes = 3 if len(spans) == 3 and spans[2] > 1e-9 * spans.max() else 2
    scale = float(np.sqrt(everything[:, :axes].var(axis=0).mean()))

    random = np.random.default_rng(seed)
    weights = MlpWeights((axes + 1 + 2 * _TIME_OCTAVES, *hidden, axes), activation, seed=random)
    field = FlowField(weights, everything.mean(axis=0), scale, sources)
    optimizer = RmsProp(weights.values, rho, epsilon, momentum)
    batches = _batches(field, field._to_model(targets), coupling, batch, random)

    def step(index: int, step_rate: float) -> float:
        loss, gradient = squared_error(weights, *next(batches))
        optimizer.step(gradient, step_rate)
        return loss

    field.losses = train(step, steps, (rate, final_rate), "Flow matching", progress)
    return field


def model_velocity(weights: MlpWeights, points: Array, time: Any) -> Array:
    """Return velocities in the units of training."""
    return weights.forward(_inputs(points, as_column(time, len(points))))


def _inputs(points: Array, times: Array) -> Array:
    return np.concatenate([points, times, octaves(times, _TIME_OCTAVES)], axis=1, dtype=np.float32)


def _batches(
    field: FlowField, targets: Array, coupling: str, batch: int, random: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Yield inputs and wanted velocities. Many batches are made at once, which is quicker."""
    count = max(1, _POINTS_AT_ONCE // batch)
    shape = (count, batch, -1)
    while True:
        chosen = random.integers(len(targets), size=count * batch)
        ends = targets[chosen]
        if coupling == "paired":
            assert field._source is not None
            starts = field._source[chosen]
        else:
            starts = field._draw_source(random, count * batch)
        if coupling == "minibatch_ot":
            ends = pair_by_distance(starts.reshape(shape), ends.reshape(shape)).reshape(ends.shape)
        times = random.random((count * batch, 1), np.float32)
        inputs = _inputs((1 - times) * starts + times * ends, times)
        yield from zip(inputs.reshape(shape), (ends - starts).reshape(shape))
