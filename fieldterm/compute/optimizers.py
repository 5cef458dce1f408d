"""Optimisers that change one flat array of weights in place. They match torch's."""

from __future__ import annotations

import numpy as np

from .checks import Array, check_number, check_positive


class RmsProp:
    """With `rho=0` this is plain gradient descent, which alone may have momentum."""

    def __init__(
        self, values: Array, rho: float = 0.9, epsilon: float = 1e-7, momentum: float = 0
    ) -> None:
        check_number(rho, "rho", 0, 0.999999)
        check_number(momentum, "momentum", 0, 0.999999)
        check_positive(epsilon, "epsilon")
        if momentum and rho:
            raise ValueError(f"momentum needs rho=0, which turns RMSProp off, but rho is {rho}")
        self._values = values
        self._rho, self._epsilon, self._momentum = rho, epsilon, momentum
        self._mean_square = np.zeros_like(values)
        self._velocity = np.zeros_like(values)

    def step(self, gradient: Array, rate: float) -> None:
        if self._rho:
            self._mean_square *= self._rho
            self._mean_square += (1 - self._rho) * gradient * gradient
            self._values -= rate * gradient / (np.sqrt(self._mean_square) + self._epsilon)
        else:
            self._velocity *= self._momentum
            self._velocity += gradient
            self._values -= rate * self._velocity


class Adam:
    def __init__(
        self, values: Array, betas: tuple[float, float] = (0.9, 0.999), epsilon: float = 1e-8
    ) -> None:
        self._values = values
        self._betas, self._epsilon = betas, epsilon
        self._mean = np.zeros_like(values)
        self._mean_square = np.zeros_like(values)
        self._steps = 0

    def step(self, gradient: Array, rate: float) -> None:
        first, second = self._betas
        self._steps += 1
        self._mean += (1 - first) * (gradient - self._mean)
        self._mean_square += (1 - second) * (gradient * gradient - self._mean_square)
        deviation = np.sqrt(self._mean_square / (1 - second**self._steps)) + self._epsilon
        self._values -= rate / (1 - first**self._steps) * self._mean / deviation
