"""The pen's arithmetic, beside torch, scipy, autograd and brute force."""

import math

import numpy as np
import pytest

from fieldterm.compute import Pen, PenModel, Sensing
from fieldterm.compute.pen.lstm import Lstm, Memory
from fieldterm.compute.pen.mixture import loss_and_gradient
from tests.compute.pen.torch_lstm import torch_lstm


def test_steps_match_torch(references):
    import torch

    network = PenModel.load("hershey").network
    inputs = np.random.default_rng(1).normal(size=(12, 16, 5)).astype(np.float32)
    with torch.no_grad():
        hidden, (_, cells) = torch_lstm(network)(torch.from_numpy(inputs))

    memory = network.blank_memory(16)
    assert network.forward(inputs, memory).hidden[1:] == pytest.approx(hidden.numpy(), abs=1e-4)
    for rows in inputs:
        memory = network.step(rows, memory)
    assert memory.hidden == pytest.approx(hidden[-1].numpy(), abs=1e-4)
    assert memory.cells == pytest.approx(cells[0].numpy(), abs=1e-4)


def test_likelihood_matches_scipy(references):
    from scipy import special, stats

    rng = np.random.default_rng(2)
    outputs = rng.normal(size=(6, 19))
    targets = np.column_stack([rng.normal(size=(6, 2)), [0, 1] * 3])
    expected = []
    for row, (x, y, lift) in zip(outputs, targets, strict=True):
        components = row[:-1].reshape(6, 3).T
        density = 0
        for weight, component in zip(special.softmax(components[:, 0]), components, strict=True):
            spreads, correlation = np.exp(component[3:5]) + 0.02, 0.95 * np.tanh(component[5])
            covariance = np.outer(spreads, spreads) * [[1, correlation], [correlation, 1]]
            density += weight * stats.multivariate_normal(component[1:3], covariance).pdf([x, y])
        expected.append(-np.log(density) - stats.bernoulli(special.expit(row[-1])).logpmf(lift))
    assert loss_and_gradient(outputs, targets)[0] == pytest.approx(np.mean(expected))


def test_gradients_match_autograd(references):
    import autograd
    import autograd.numpy as anp

    rng = np.random.default_rng(3)
    parameters = [rng.normal(0, 0.5, shape) for shape in [(5, 16), (4, 16), 16, (4, 13), 13]]
    inputs, start = rng.normal(size=(6, 3, 5)), Memory(*rng.normal(size=(2, 3, 4)))
    targets = np.dstack([rng.normal(size=(6, 3, 2)), rng.integers(0, 2, (6, 3))])

    def logistic(values):
        return 1 / (1 + anp.exp(-values))

    def loss(parameters):
        from_inputs, from_hidden, biases, head, head_biases = parameters
        (hidden, cells), total = start, 0
        for rows, target in zip(inputs, targets, strict=True):
            i, f, o, g = anp.split(rows @ from_inputs + hidden @ from_hidden + biases, 4, axis=1)
            cells = logistic(f) * cells + logistic(i) * anp.tanh(g)
            hidden = logistic(o) * anp.tanh(cells)
            outputs = hidden @ head + head_biases
            logits, mx, my, sx, sy, rho = anp.split(outputs[:, :-1], 6, axis=1)
            sx, sy, rho = anp.exp(sx) + 0.02, anp.exp(sy) + 0.02, 0.95 * anp.tanh(rho)
            x, y = (target[:, :1] - mx) / sx, (target[:, 1:2] - my) / sy
            density = anp.exp(-(x**2 + y**2 - 2 * rho * x * y) / (2 * (1 - rho**2)))
            density = density / (2 * np.pi * sx * sy * anp.sqrt(1 - rho**2))
            mixed = anp.sum(anp.exp(logits) * density, 1) / anp.sum(anp.exp(logits), 1)
            total -= anp.sum(anp.log(mixed * logistic((2 * target[:, 2] - 1) * outputs[:, -1])))
        return total / 18

    network = Lstm(*parameters)
    recording = network.forward(inputs, start)
    outputs = network.head(recording.hidden[1:].reshape(18, 4))
    value, by_outputs = loss_and_gradient(outputs, targets.reshape(18, 3))
    assert value == pytest.approx(loss(parameters))
    expected = autograd.grad(loss)(parameters)
    for ours, theirs in zip(network.backward(recording, by_outputs), expected, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-10)


def test_sensing_matches_brute_force():
    rng = np.random.default_rng(4)
    points, ink = (rng.uniform(0, 80, (count, 2)) @ [1, 1j] for count in (270, 10))
    readings = Sensing(sectors=7, radius=15, recent=3, centre_scale=30).read_along(points, ink)
    for index, position in enumerate(points):
        offsets = [point - position for point in [*ink, *points[: index + 1][:-3]]]
        wedges = [0] * 7
        for offset in offsets:
            wedge = int((math.atan2(offset.imag, offset.real) + math.pi) / (2 * math.pi / 7))
            wedges[wedge] = max(wedges[wedge], 1 - abs(offset) / 15)
        centre = sum(offsets) / len(offsets) / 30
        expected = [*wedges, math.tanh(centre.real), math.tanh(centre.imag)]
        assert readings[index] == pytest.approx(expected)


def test_a_pen_with_no_ink_in_sight_reads_zeros():
    assert not Sensing().read_along(np.array([0j, 3j]), np.zeros(0)).any()


def test_proposals_follow_the_stated_distribution():
    pen = Pen("boids", temperature=1.5, noise=2, lift_bias=5, drift=(1, -2))
    weights, means, covariances, lift = pen.feed([[5, 5], [20, 31]]).distribution()
    points, lifts = pen.propose(200_000)
    mean = weights @ means
    spread = np.tensordot(weights, covariances, 1) + (means - mean).T * weights @ (means - mean)
    assert points.mean(axis=0) == pytest.approx(mean, abs=0.02)
    assert np.cov(points.T) == pytest.approx(spread, abs=0.05 * spread.max())
    assert 0.02 < lift < 0.98
    assert lifts.mean() == pytest.approx(lift, abs=0.01)
