"""One LSTM layer and a linear head, with the backward pass through time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..checks import Array


class Memory(NamedTuple):
    hidden: Array
    cells: Array


class Recording(NamedTuple):
    """A forward pass. Hidden values and cells have one more step in front: the first memory."""

    inputs: Array
    gates: Array
    hidden: Array
    cells: Array


@dataclass
class Lstm:
    """The gates' columns are in the order input, forget, output, candidate."""

    input_weights: Array
    hidden_weights: Array
    gate_biases: Array
    head_weights: Array
    head_biases: Array

    @classmethod
    def random(cls, inputs: int, size: int, outputs: int, rng: np.random.Generator) -> Lstm:
        gate_biases = np.zeros(4 * size)
        gate_biases[size : 2 * size] = 1  # Remembering is the better first guess.
        arrays = [
            rng.normal(0, 1 / np.sqrt(inputs), (inputs, 4 * size)),
            rng.normal(0, 0.7 / np.sqrt(size), (size, 4 * size)),
            gate_biases,
            rng.normal(0, 0.1 / np.sqrt(size), (size, outputs)),
            rng.normal(0, 0.2, outputs),
        ]
        return cls(*(array.astype(np.float32) for array in arrays))

    @property
    def size(self) -> int:
        return len(self.hidden_weights)

    def parameters(self) -> list[Array]:
        return list(vars(self).values())

    def blank_memory(self, count: int) -> Memory:
        zeros = np.zeros((count, self.size), self.hidden_weights.dtype)
        return Memory(zeros, zeros.copy())

    def head(self, hidden: Array) -> Array:
        outputs: Array = hidden @ self.head_weights + self.head_biases
        return outputs

    def step(self, inputs: Array, memory: Memory) -> Memory:
        return self._update(inputs @ self.input_weights + self.gate_biases, memory)

    def _update(self, gates: Array, memory: Memory) -> Memory:
        """Finish a step from the inputs' share of the gates, which become the gates' values."""
        size = self.size
        gates += memory.hidden @ self.hidden_weights
        # A sigmoid is a scaled tanh, which cannot overflow.
        sigmoids = gates[:, : 3 * size]
        sigmoids *= 0.5
        np.tanh(gates, out=gates)
        sigmoids *= 0.5
        sigmoids += 0.5
        cells = gates[:, size : 2 * size] * memory.cells + gates[:, :size] * gates[:, 3 * size :]
        return Memory(gates[:, 2 * size : 3 * size] * np.tanh(cells), cells)

    def forward(self, inputs: Array, memory: Memory) -> Recording:
        """Run over inputs of shape (steps, sequences, features)."""
        gates = inputs.reshape(-1, inputs.shape[2]) @ self.input_weights + self.gate_biases
        gates = gates.reshape(*inputs.shape[:2], -1)
        memories = [memory]
        for step_gates in gates:
            memories.append(self._update(step_gates, memories[-1]))
        hidden, cells = zip(*memories)
        return Recording(inputs, gates, np.array(hidden), np.array(cells))

    def backward(self, recording: Recording, by_outputs: Array) -> list[Array]:
        """The gradient of each parameter, from that of the outputs, which have a row a point."""
        size = self.size
        steps, count = recording.inputs.shape[:2]
        by_hidden = (by_outputs @ self.head_weights.T).reshape(steps, count, size)
        by_gates = np.empty_like(recording.gates)
        later_hidden, by_cells = self.blank_memory(count)
        backward_weights = np.ascontiguousarray(self.hidden_weights.T)
        for step in reversed(range(steps)):
            gates = recording.gates[step].reshape(count, 4, size).swapaxes(0, 1)
            admit, forget, emit, candidate = np.ascontiguousarray(gates)
            squashed = np.tanh(recording.cells[step + 1])
            by_emitted = (by_hidden[step] + later_hidden) * emit
            by_cells = by_cells + by_emitted * (1 - squashed**2)
            by_admitted = by_cells * admit
            by_cells = by_cells * forget
            parts = [
                by_admitted * candidate * (1 - admit),
                by_cells * recording.cells[step] * (1 - forget),
                by_emitted * squashed * (1 - emit),
                by_admitted * (1 - candidate**2),
            ]
            later_hidden = np.concatenate(parts, axis=1, out=by_gates[step]) @ backward_weights
        by_gates = by_gates.reshape(steps * count, -1)
        return [
            recording.inputs.reshape(steps * count, -1).T @ by_gates,
            recording.hidden[:-1].reshape(-1, size).T @ by_gates,
            by_gates.sum(axis=0),
            recording.hidden[1:].reshape(-1, size).T @ by_outputs,
            by_outputs.sum(axis=0),
        ]
