"""Flow matching, its clouds of points, and the particles that follow a flow."""

import numpy as np
import pytest

from fieldterm import compute
from fieldterm.compute.assignment import assign, pair_by_distance

SQUARE = np.array([(0, 0), (10, 0), (10, 10), (0, 10), (0, 0)], float)


def ring(seed, count=600):
    random = np.random.default_rng(seed)
    angles = random.uniform(0, 2 * np.pi, count)
    return 100 * np.c_[np.cos(angles), np.sin(angles)] + random.normal(0, 4, (count, 2))


@pytest.fixture(scope="module")
def field():
    return compute.flow_match(ring(0))


def test_the_defaults_learn_a_ring(field):
    assert compute.chamfer(field.sample(600), ring(1)) <= 2.7
    assert compute.chamfer(field.source(600), ring(1)) > 15
    assert field.weights.sizes == (11, 64, 64, 2) and len(field.losses) == 3000
    paths = field.paths(5)
    assert paths[:, 0] == pytest.approx(field.source(5), abs=1e-3)
    assert paths[:, -1] == pytest.approx(field.sample(5))


def test_transport_agrees_with_scipy_and_comes_back(references, field):
    from scipy.integrate import solve_ivp

    starts = field.source(20)
    solved = solve_ivp(
        lambda t, y: field.velocity(y.reshape(-1, 2), t).ravel(), (0, 1), starts.ravel(), rtol=1e-6
    )

    def error(**options):
        return np.abs(field.transport(starts, **options).ravel() - solved.y[:, -1]).mean()

    assert error() < 0.2 < error(method="euler") < 3
    assert error(steps=256) < 0.01
    back = field.transport(field.transport(starts), start=1, end=0)
    assert np.abs(back - starts).mean() < 0.3


def test_a_seed_repeats_and_units_do_not_matter():
    def sample(points, seed):
        return compute.flow_match(points, steps=5, seed=seed).sample(9)

    assert (sample(ring(0), 3) == sample(ring(0), 3)).all()
    assert not np.allclose(sample(ring(0), 3), sample(ring(0), 4))
    moved = sample(ring(0) / 64 + 1e6, 3)
    assert (moved - 1e6) * 64 == pytest.approx(sample(ring(0), 3), abs=0.1)


def test_a_constant_z_is_left_alone_and_any_other_is_learned():
    flat = compute.flow_match(np.c_[ring(0), np.full(600, 7)], steps=5)
    assert flat.sample(4)[:, :2] == pytest.approx(compute.flow_match(ring(0), steps=5).sample(4))
    assert flat.sample(4)[:, 2].tolist() == [7] * 4
    assert flat.transport((1, 2, 3))[2] == 3 and flat.velocity((1, 2, 3), 0.5)[2] == 0
    tilted = compute.flow_match(np.c_[ring(0), ring(0)[:, 0]], steps=400).sample(200)
    assert np.corrcoef(tilted[:, 0], tilted[:, 2])[0, 1] > 0.95


def test_each_coupling_pairs_in_its_own_way():
    source = ring(0, 100)

    def trained(coupling, target):
        return compute.flow_match(target, source, coupling=coupling, steps=250)

    turned = source[:, ::-1] * (-1, 1)
    assert np.abs(trained("paired", turned).transport(source) - turned).mean() < 8
    # A ring is already where the turned ring is, so least-cost pairs hardly move.
    losses = {
        name: trained(name, turned).losses[-50:].mean() for name in ("minibatch_ot", "independent")
    }
    assert losses["minibatch_ot"] < losses["independent"] / 5


@pytest.mark.parametrize("size", [1, 2, 7, 48])
def test_pairs_cost_what_scipys_do(references, size):
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    random = np.random.default_rng(size)
    with_ties = random.integers(0, 4, (30, size, size)).astype(float)
    for costs, columns in zip(with_ties, assign(with_ties), strict=True):
        assert sorted(columns) == list(range(size))
        assert costs[range(size), columns].sum() == costs[linear_sum_assignment(costs)].sum()

    sources, targets = random.normal(size=(2, 30, size, 3))
    for a, b, paired in zip(sources, targets, pair_by_distance(sources, targets), strict=True):
        assert (paired == b[linear_sum_assignment(cdist(a, b, "sqeuclidean"))[1]]).all()


def test_samples_are_even_by_length_and_skip_the_gaps():
    drawing = [[(0, 0), (0.1, 0), (3, 0)], [(5, 5)], [], [(9, 0), (9, 1)]]
    expected = np.array([(0.5, 0), (1.5, 0), (2.5, 0), (9, 0.5)])
    assert compute.flow_samples(drawing, 4) == pytest.approx(expected)
    noisy = compute.flow_samples([(0, 0, 1), (9, 0, 1)], 2000, jitter=2)
    assert noisy[:, 1].std() == pytest.approx(2, rel=0.1) and (noisy[:, 2] == 1).all()


def test_closed_strokes_share_the_points():
    drawings = [[SQUARE, SQUARE[:3]], [SQUARE * 3, SQUARE / 1000]]
    components = compute.contour_components(drawings, total=400)
    assert list(map(len, components)) == [100, 300, 24]
    assert np.linalg.norm(np.diff(components[0], axis=0), axis=1) == pytest.approx(0.4)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_circles_source_is_itself(direction):
    angles = 1 + direction * np.linspace(0, 2 * np.pi, 30, endpoint=False)
    circle = np.c_[5 + 2 * np.cos(angles), 2 * np.sin(angles)]
    upright = np.c_[np.ones(30), circle]
    assert compute.mixture_source([circle])[0] == pytest.approx(circle)
    assert compute.mixture_source([upright])[0] == pytest.approx(upright)
    assert compute.mixture_source([circle], 0.5, align_phase=False)[0][0] == pytest.approx((6, 0))


def test_chamfer_is_scipys(references):
    from scipy.spatial import KDTree

    a, b = ring(0, 1500), ring(1, 900) / 2
    expected = (KDTree(a).query(b)[0].mean() + KDTree(b).query(a)[0].mean()) / 2
    assert compute.chamfer(a, b) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: compute.flow_match(np.zeros((5, 4))), r"to must have the shape .* not \(5, 4\)"),
        (lambda: compute.flow_match(np.array([(0, 0), (1, np.nan)])), r"NaN at index \[1, 1\]"),
        (lambda: compute.flow_match([(0, 0), (1, np.nan)]), r"to has a NaN at index \[1, 1\]"),
        (lambda: compute.flow_match([]), "to is empty"),
        (lambda: compute.flow_match([(1, 1), (1, 1)]), "at one place"),
        (lambda: compute.flow_match(SQUARE, np.ones((2, 3))), "to is 2D, but source is 3D"),
        (
            lambda: compute.flow_match(SQUARE, SQUARE[:2], coupling="paired"),
            "5 points, but it has 2",
        ),
        (lambda: compute.flow_match(SQUARE, coupling="best"), "one of independent"),
        (lambda: compute.flow_match(SQUARE, momentum=0.9), "momentum needs rho=0"),
        (lambda: compute.flow_match(SQUARE, rho=0, rate=1e6), "diverged.* at step"),
        (lambda: compute.flow_samples([[], []]), "drawing is empty"),
        (lambda: compute.flow_samples([[(1, 1)]]), "no length"),
        (lambda: compute.contour_components([SQUARE[:3]]), "no closed stroke"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_particles_travel_rest_and_start_again(field):
    particles = compute.Particles(field, 600, jitter=0)
    assert (particles.times == 1).sum() == 450
    assert compute.chamfer(particles.points[particles.times == 1], ring(1)) < 3
    home = particles.points[0]
    particles.step(150)
    arrived = particles.points[0]
    assert arrived == pytest.approx(field.transport(home, steps=150), abs=0.01)
    particles.step(449)
    assert (particles.points[0] == arrived).all()
    particles.step()
    assert (particles.points[0] == home).all() and particles.times[0] == 0

    particles.weights = compute.MlpWeights((11, 2), values=[0] * 22 + [1, 0])
    particles.step(10)
    assert particles.points[0, 0] > home[0] and particles.points[0, 1] == home[1]
    with pytest.raises(ValueError, match="11 inputs and 2 outputs"):
        particles.weights = compute.MlpWeights((2, 2))


def test_a_particles_light_goes_from_blue_to_amber_and_adds_up():
    # One particle's path is known: it starts above the centre, and stays there.
    field = compute.flow_match([(0, 2)], [(0, 0)], steps=0, hidden=())
    field.weights.values[:] = 0

    def lit(particles):
        pixels = np.asarray(particles.view((52, 52)).image)[::2, ::2, :3]
        ((row, column),) = np.argwhere(pixels.any(axis=2))
        return row, column, pixels[row, column].tolist()

    alone = compute.Particles(field, 1, jitter=0)
    assert lit(alone) == (5, 13, [4, 11, 26])
    alone.step(150)
    assert lit(alone) == (5, 13, [128, 79, 28])
    assert lit(compute.Particles(field, 40, jitter=0)) == (5, 13, [255, 255, 255])
