"""A multilayer perceptron whose weights are one array, with its backward pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .checks import Array, as_array, check_choice, check_count, check_number

_ACTIVATIONS = ("leaky", "relu", "tanh", "sigmoid", "silu", "linear")
_LEAKY_SLOPE = np.float32(0.01)

Tape = list[tuple[Array, Array]]
"""Each layer's input, and its output before the activation."""


class MlpWeights:
    """A network of these layer sizes, from input to output. The last layer is linear.

    `values` is one float32 array: for each layer, a matrix with a row for each output, then the
    biases. A float32 array is shared, not copied. Without one, the weights are Xavier's.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str = "leaky",
        values: Any = None,
        seed: int | np.random.Generator = 1,
    ) -> None:
        if len(sizes) < 2:
            raise ValueError(f"sizes must have an input and an output, not {tuple(sizes)}")
        for size in sizes:
            check_count(size, "a layer's size")
        check_choice(activation, "activation", _ACTIVATIONS)
        self.sizes = tuple(map(int, sizes))
        self.activation = activation

        count = sum((inputs + 1) * outputs for inputs, outputs in zip(sizes, sizes[1:]))
        self.values: Array = np.zeros(count, np.float32)
        if values is None:
            random = np.random.default_rng(seed)
            for matrix, _ in self.layers:
                limit = np.sqrt(6 / sum(matrix.shape))
                matrix[:] = random.uniform(-limit, limit, matrix.shape)
        else:
            self.values = as_array(values, "values", np.float32)
        if self.values.shape != (count,):
            raise ValueError(
                f"values must have the shape ({count},) for layers of {self.sizes},"
                f" not {self.values.shape}"
            )

    @property
    def layers(self) -> list[tuple[Array, Array]]:
        """Each layer's matrix and biases, as views of `values`."""
        return self._split(self.values)

    def __call__(self, inputs: Any) -> Array:
        """Return the outputs for one input, or for each row of inputs."""
        rows = as_array(inputs, "inputs", np.float32)
        if rows.shape[-1:] != self.sizes[:1]:
            raise ValueError(f"inputs must have the shape (n, {self.sizes[0]}), not {rows.shape}")
        return self.forward(rows)

    def __repr__(self) -> str:
        return f"MlpWeights({self.sizes}, {self.activation!r})"

    def blend(self, other: MlpWeights, t: float) -> MlpWeights:
        """Return weights that are these at t = 0, and the other's at t = 1."""
        check_number(t, "t")
        if (self.sizes, self.activation) != (other.sizes, other.activation):
            raise ValueError(f"only weights of one shape can be blended, not {self} and {other}")
        return MlpWeights(self.sizes, self.activation, (1 - t) * self.values + t * other.values)

    def forward(self, inputs: Array, tape: Tape | None = None) -> Array:
        """Return the outputs of unchecked float32 rows. An empty tape is filled for `backward`."""
        signal = inputs
        for index, (matrix, biases) in enumerate(self.layers):
            if index:
                signal = _activate(self.activation, signal)
            total = signal @ matrix.T
            total += biases
            if tape is not None:
                tape.append((signal, total))
            signal = total
        return signal

    def backward(self, tape: Tape, output_gradient: Array) -> tuple[Array, Array]:
        """Return the loss's gradients by `values` and by the inputs."""
        gradient = np.empty_like(self.values)
        layers, layer_gradients = self.layers, self._split(gradient)
        delta = output_gradient.astype(np.float32, copy=False)
        for index in reversed(range(len(layers))):
            layer_input = tape[index][0]
            matrix_gradient, bias_gradient = layer_gradients[index]
            np.matmul(delta.T, layer_input, out=matrix_gradient)
            delta.sum(axis=0, out=bias_gradient)
            delta = delta @ layers[index][0]
            if index:
                delta *= _slope(self.activation, tape[index - 1][1], layer_input)
        return gradient, delta

    def _split(self, flat: Array) -> list[tuple[Array, Array]]:
        layers = []
        start = 0
        for inputs, outputs in zip(self.sizes, self.sizes[1:]):
            middle = start + inputs * outputs
            layers.append((flat[start:middle].reshape(outputs, inputs), flat[middle:][:outputs]))
            start = middle + outputs
        return layers


def sigmoid(values: Array) -> Array:
    """By way of tanh, which cannot overflow."""
    result: Array = 0.5 + 0.5 * np.tanh(0.5 * values)
    return result


def _activate(activation: str, total: Array) -> Array:
    result = total
    if activation == "leaky":
        result = total * _LEAKY_SLOPE
        np.maximum(result, total, out=result)
    elif activation == "relu":
        result = np.maximum(total, 0)
    elif activation == "tanh":
        result = np.tanh(total)
    elif activation == "sigmoid":
        result = sigmoid(total)
    elif activation == "silu":
        result = total * sigmoid(total)
    return result


def _slope(activation: str, total: Array, activated: Array) -> Any:
    if activation == "leaky":
        return np.maximum(total > 0, _LEAKY_SLOPE, dtype=np.float32)
    if activation == "relu":
        return total > 0
    if activation == "tanh":
        return 1 - activated * activated
    if activation == "sigmoid":
        return activated * (1 - activated)
    if activation == "silu":
        return activated + sigmoid(total) * (1 - activated)
    return 1
