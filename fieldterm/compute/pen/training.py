"""Training a pen by likelihood."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..blas import one_thread
from ..checks import Array, check_count, check_positive
from ..optimizers import Adam
from ..training import train
from .encoding import encode_trail, targets_of
from .lstm import Lstm, Memory
from .mixture import loss_and_gradient, output_size
from .model import PenModel, input_size
from .sensing import Sensing
from .trail import Trail, as_strokes

HELD_OUT_EVERY = 10
SEQUENCES = 32
WINDOW = 32
"""How many steps back the gradient reaches. The memory itself is carried from window to window."""
RESTART_CHANCE = 0.1
MAX_GRADIENT_NORM = 1.0
LAST_RATE_SHARE = 0.02


def examples_of(trails: list[Trail], sensing: Sensing | None) -> tuple[Array, Array]:
    """The inputs and targets of the drawings, end to end."""
    inputs = [encode_trail(trail, sensing, np.zeros(0))[:-1] for trail in trails]
    return np.concatenate(inputs), np.concatenate([targets_of(trail) for trail in trails])


@one_thread()
def mean_loss(model: PenModel, trails: list[Trail]) -> float:
    """The negative log-likelihood of a point, where each drawing starts from a blank memory."""
    network, losses, counts = model.network, [], []
    for trail in trails:
        inputs, targets = examples_of([trail], model.sensing)
        hidden = network.forward(inputs[:, None], network.blank_memory(1)).hidden[1:, 0]
        losses.append(loss_and_gradient(network.head(hidden), targets)[0])
        counts.append(len(targets))
    return float(np.average(losses, weights=counts))


class _Trainer:
    def __init__(self, model: PenModel, trails: list[Trail], rng: np.random.Generator) -> None:
        self.network, self.rng = model.network, rng
        self.inputs, self.targets = examples_of(trails, model.sensing)
        self.optimizers = [Adam(values, (0.9, 0.99)) for values in self.network.parameters()]
        self.memory = self.network.blank_memory(SEQUENCES)
        self.places = rng.integers(len(self.inputs), size=SEQUENCES)

    def step(self, index: int, rate: float) -> float:
        # Some sequences start afresh, since a pen in use may be started anywhere in a drawing.
        restarts = self.rng.random(SEQUENCES) < RESTART_CHANCE
        self.places[restarts] = self.rng.integers(len(self.inputs), size=restarts.sum())
        self.memory.hidden[restarts] = self.memory.cells[restarts] = 0
        rows = (self.places + np.arange(WINDOW)[:, None]) % len(self.inputs)
        self.places += WINDOW

        recording = self.network.forward(self.inputs[rows], self.memory)
        self.memory = Memory(recording.hidden[-1], recording.cells[-1])
        outputs = self.network.head(recording.hidden[1:].reshape(rows.size, -1))
        loss, by_outputs = loss_and_gradient(outputs, self.targets[rows.ravel()])
        gradients = self.network.backward(recording, by_outputs.astype(np.float32))
        norm = float(np.sqrt(sum(np.vdot(gradient, gradient) for gradient in gradients)))
        for optimizer, gradient in zip(self.optimizers, gradients):
            optimizer.step(gradient / max(1, norm / MAX_GRADIENT_NORM), rate)
        return loss


def train_pen(
    drawings: Iterable[Any],
    *,
    steps: int = 1000,
    cells: int = 64,
    components: int = 8,
    sensing: Sensing | None = None,
    rate: float = 0.015,
    seed: int = 1,
    progress: bool = True,
) -> PenModel:
    """Learn to draw like these drawings. Every tenth is held out, and gives `held_out_loss`."""
    check_count(cells, "cells")
    check_count(components, "components")
    check_positive(rate, "rate")
    trained, held_out = [], []
    for index, drawing in enumerate(drawings):
        trail = Trail.from_strokes(as_strokes(drawing, f"drawing {index}"))
        if len(trail) < 2:
            raise ValueError(f"drawing {index} is a single point, so it has no move to learn")
        if (index + 1) % HELD_OUT_EVERY:
            trained.append(trail)
        else:
            held_out.append(trail)
    if not trained:
        raise ValueError("drawings is empty: there is nothing to learn from")

    rng = np.random.default_rng(seed)
    model = PenModel(Lstm.random(input_size(sensing), cells, output_size(components), rng), sensing)
    trainer = _Trainer(model, trained, rng)
    rates = (rate, rate * LAST_RATE_SHARE)
    model.losses = train(trainer.step, steps, rates, "Pen", progress).tolist()
    if held_out:
        model.held_out_loss = mean_loss(model, held_out)
    return model
