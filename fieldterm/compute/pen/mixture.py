"""The network's outputs as a mixture of correlated Gaussians, and a chance of lifting.

A row of outputs has six blocks with a value for each component, and then the logit of a lift. The
blocks are the weights' logits, the two means, the two spreads' logarithms, and the correlation.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..mlp import sigmoid

# Resampled moves all have about one length, so without these limits a component would collapse.
MIN_SPREAD = 0.02
MAX_CORRELATION = 0.95


class Gaussians(NamedTuple):
    mean_x: Array
    mean_y: Array
    spread_x: Array
    spread_y: Array
    correlation: Array

    @classmethod
    def from_blocks(cls, blocks: Array) -> Gaussians:
        spreads = np.exp(np.minimum(blocks[3:5], 10)) + MIN_SPREAD
        correlation = MAX_CORRELATION * np.tanh(blocks[5])
        return cls(blocks[1], blocks[2], spreads[0], spreads[1], correlation)


def output_size(components: int) -> int:
    return 6 * components + 1


def split_blocks(outputs: Array) -> Array:
    """The mixture's part of the outputs, with the shape (6, components, rows)."""
    return outputs[:, :-1].T.reshape(6, -1, len(outputs))


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=0)
    result: Array = shifted - np.log(np.exp(shifted).sum(axis=0))
    return result


def loss_and_gradient(outputs: Array, targets: Array) -> tuple[float, Array]:
    """The mean negative log-likelihood of rows of (x, y, lift), and its gradient by the outputs."""
    blocks = np.ascontiguousarray(split_blocks(outputs))
    mean_x, mean_y, spread_x, spread_y, correlation = Gaussians.from_blocks(blocks)
    x, y = (targets[:, 0] - mean_x) / spread_x, (targets[:, 1] - mean_y) / spread_y
    unexplained = 1 - correlation**2
    pull_x, pull_y = (x - correlation * y) / unexplained, (y - correlation * x) / unexplained
    log_weights = log_softmax(blocks[0])
    areas = 2 * np.pi * spread_x * spread_y * np.sqrt(unexplained)
    log_joint = log_weights - np.log(areas) - (x * pull_x + y * pull_y) / 2
    log_shares = log_softmax(log_joint)
    log_density = log_joint.max(axis=0) - log_shares.max(axis=0)
    lift_logits, lifts = outputs[:, -1], targets[:, 2]
    loss = np.logaddexp(0, lift_logits) - lifts * lift_logits - log_density

    # Shares that are too small to matter would become subnormal numbers, which are slow.
    shares = np.exp(np.maximum(log_shares, -40))
    by_correlation = -shares * (correlation / unexplained + pull_x * pull_y)
    gradient = np.concatenate(
        [
            np.exp(log_weights) - shares,
            -shares * pull_x / spread_x,
            -shares * pull_y / spread_y,
            shares * (1 - x * pull_x) * (1 - MIN_SPREAD / spread_x),
            shares * (1 - y * pull_y) * (1 - MIN_SPREAD / spread_y),
            by_correlation * (MAX_CORRELATION - correlation**2 / MAX_CORRELATION),
            [sigmoid(lift_logits) - lifts],
        ]
    )
    return float(loss.mean()), gradient.T / len(outputs)


def sample(
    outputs: Array, temperature: float, noise: float, lift_bias: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw a complex point and a lift for each row."""
    blocks = split_blocks(outputs)
    # The largest logit after Gumbel noise is a draw from the softmax, also at temperature 0.
    chosen = (blocks[0] + rng.gumbel(0, temperature, blocks.shape[1:])).argmax(axis=0)
    gaussians = Gaussians.from_blocks(blocks[:, chosen, np.arange(len(outputs))])
    first, second = rng.normal(0, noise, (2, len(outputs)))
    second = gaussians.correlation * first + np.sqrt(1 - gaussians.correlation**2) * second
    x = gaussians.mean_x + gaussians.spread_x * first
    y = gaussians.mean_y + gaussians.spread_y * second
    return x + 1j * y, outputs[:, -1] > rng.logistic(-lift_bias, 1, len(outputs))
