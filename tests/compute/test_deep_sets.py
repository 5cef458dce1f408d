from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from fieldterm.compute import train_deep_sets, train_equivariant
from tests.compute.boids import SCALES, boids_batch, reference_loss

both = pytest.mark.parametrize("train", [train_deep_sets, train_equivariant])
cached_batch = cache(boids_batch)


def untrained(train):
    return train(boids_batch, **SCALES, steps=0)


@both
def test_the_gradients_are_autograds(train, references):
    import autograd
    import autograd.numpy as xp

    def network(values, sizes):
        def apply(rows):
            start = 0
            for inputs, outputs in pairwise(sizes):
                middle = start + inputs * outputs
                rows = xp.tanh(rows) if start else rows
                rows = rows @ values[start:middle].reshape(outputs, inputs).T
                start = middle + outputs
                rows = rows + values[middle:start]
            return rows

        return apply

    def loss(values):
        psi, phi = network(values[0], model.psi.sizes), network(values[1], model.phi.sizes)
        return reference_loss(xp, psi, phi, batch, train is train_equivariant)

    model, batch = train(cached_batch, **SCALES, steps=5), boids_batch(7, 40)
    assert any(len(neighbours) == 0 for _, neighbours, _ in batch)
    values = model.psi.values.astype(float), model.phi.values.astype(float)
    expected_loss, expected = autograd.value_and_grad(loss)(values)
    actual_loss, actual = model._loss_and_gradients(batch)
    assert actual_loss == pytest.approx(expected_loss, rel=1e-5)
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * abs(theirs).max())


@both
def test_boids_are_learned_and_a_seed_repeats(train):
    held_out = boids_batch(10**6, 300)
    model = train(lambda step: cached_batch(step % 200), **SCALES, steps=700)
    assert model.error(held_out) < 0.15 < 0.8 < untrained(train).error(held_out)
    first, again, other = (train(cached_batch, **SCALES, steps=9, seed=s) for s in (1, 1, 2))
    assert first.losses.tolist() == again.losses.tolist() != other.losses.tolist()
    assert len(model.view().image.getcolors(10**6)) > 3


@both
def test_order_and_distant_neighbours_do_not_count(train):
    model = untrained(train)
    velocity, neighbours, _ = max(boids_batch(1), key=lambda example: len(example[1]))
    expected = model(velocity, neighbours)
    np.testing.assert_allclose(model(velocity, [[41, 0, 9, 9], *neighbours[::-1]]), expected, 1e-4)
    assert not np.allclose(model(velocity, neighbours[1:]), expected)
    assert np.isfinite([model(velocity, []), model(velocity, [[0, 0, 1, 0]])]).all()
    assert np.isfinite(train(lambda _: [((1, 0), [], (0, 1))], **SCALES, steps=2).losses).all()


@pytest.mark.parametrize("matrix", [[[0.6, -0.8], [0.8, 0.6]], [[1, 0], [0, -1]]])
def test_only_the_equivariant_network_turns_with_its_input(matrix):
    velocity, neighbours, _ = max(boids_batch(1), key=lambda example: len(example[1]))
    turned = velocity @ matrix, (neighbours.reshape(-1, 2) @ matrix).reshape(-1, 4)
    for train in (train_equivariant, train_deep_sets):
        model = untrained(train)
        turns = np.allclose(model(*turned), model(velocity, neighbours) @ matrix, atol=1e-6)
        assert turns == (train is train_equivariant)


@both
def test_a_flock_is_steered_as_each_particle_would_be(train, monkeypatch):
    monkeypatch.setattr("fieldterm.compute.neighbourhoods._PAIRS_AT_ONCE", 200)
    model = untrained(train)
    state = np.random.default_rng(1).normal(0, (40, 40, 1, 1), (30, 4))
    expected = [model(own[2:], np.delete(state, i, 0) - own) for i, own in enumerate(state)]
    np.testing.assert_allclose(model.accelerations(state[:, :2], state[:, 2:]), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        ([], r"examples\(0\), the batch of examples is empty"),
        (None, r"a list of \(velocity, neighbours, target\)"),
        ([((1, 0), [[1, 2, 3]], (0, 0))], r"shape \(n, 4\).*not \(1, 3\)"),
        ([((1, 0), [[1, np.nan, 3, 4]], (0, 0))], "neighbours has a NaN"),
        ([((1, 0, 0), [], (0, 0))], r"velocities must have the shape \(n, 2\)"),
        ([((1, 0), [], (0, np.inf))], "targets has an infinity"),
    ],
)
def test_a_bad_example_is_named(batch, cause):
    with pytest.raises(ValueError, match=cause):
        train_deep_sets(lambda step: batch, **SCALES)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="radius must be above 0"):
        train_deep_sets(boids_batch, **{**SCALES, "radius": 0})
    with pytest.raises(ValueError, match="a function of the step, not list"):
        train_equivariant(boids_batch(1), **SCALES)
    with pytest.raises(ValueError, match="1 velocities for 2 positions"):
        untrained(train_deep_sets).accelerations([[0, 0], [1, 1]], [[0, 0]])
