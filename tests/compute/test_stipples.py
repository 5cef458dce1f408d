"""A stipple's dots follow a picture's darkness."""

import codecs

import numpy as np
import pytest

from fieldterm import compute

DARKNESS = np.array([[1, 0.1, 0.5], [0.2, 0.7, 0]])
PICTURE = np.kron(1 - DARKNESS, np.ones((20, 20)))
BRIEF = {"steps": 500, "batch": 128, "hidden": (32, 32)}


@pytest.fixture(scope="module")
def model():
    return compute.stipple(PICTURE, **BRIEF)


def test_each_cell_gets_dots_by_its_darkness(model):
    dots = model.transport(model.source(2400, grid=True))
    counts, _, _ = np.histogram2d(dots[:, 1], dots[:, 0], DARKNESS.shape, ((0, 40), (0, 60)))
    assert counts / 2400 == pytest.approx(DARKNESS / DARKNESS.sum(), abs=0.05)


def test_the_dots_come_nearer_to_the_picture_by_pots_distance(references, model):
    import ot

    rows, columns = np.mgrid[1:40:2, 1:60:2].reshape(2, -1)
    darkness = 1 - PICTURE[rows, columns]

    def distance(dots):
        costs = ot.dist(dots, np.c_[columns, rows].astype(float), "euclidean")
        return ot.emd2(ot.unif(len(dots)), darkness / darkness.sum(), costs)

    source = model.source(600, grid=True)
    assert distance(model.transport(source)) < distance(source) / 3


def test_time_runs_backwards_and_past_its_ends(model):
    starts = model.source(50)
    ends = model.transport(starts)
    assert np.abs(model.transport(ends, time=0, start=1) - starts).mean() < 0.05
    assert model.transport(starts, time=0) == pytest.approx(starts, abs=1e-4)
    further = model.transport(ends, time=1.25, start=1, steps=8)
    assert model.transport(starts, time=1.25, steps=40) == pytest.approx(further, abs=0.01)
    assert np.abs(further - ends).mean() > 0.5
    assert model.paths(starts)[:, -1] == pytest.approx(ends)
    assert (model.transport(starts, movie_time=0.7) == ends).all()


@pytest.mark.parametrize("count", [1, 7, 100])
def test_a_grid_has_exactly_the_points_asked_for(model, count):
    grid = model.source(count, grid=True)
    assert len(np.unique(grid, axis=0)) == count
    assert grid.mean(axis=0) == pytest.approx((30, 20), abs=2)


def test_the_same_dots_follow_a_movie():
    left = np.kron([[0, 1]], np.ones((20, 20)))
    movie = compute.stipple(frames=[left, 1 - left], **BRIEF)
    first, last = (movie.transport(movie.source(200), movie_time=time) for time in (0, 1))
    assert (first[:, 0] < 20).mean() > 0.9 and (last[:, 0] > 20).mean() > 0.9
    assert np.corrcoef(first[:, 1], last[:, 1])[0, 1] > 0.95


def test_a_saved_stipple_is_the_same_and_a_damaged_one_is_named(model, tmp_path):
    path = tmp_path / "dots.json"
    model.save(path)
    saved = path.read_bytes()
    path.write_bytes(codecs.BOM_UTF8 + saved + b"\r\n")
    starts = model.source(9)
    assert (compute.Stipple.load(path).transport(starts) == model.transport(starts)).all()
    for damaged, cause in [
        (saved[:100], "not a saved stipple"),
        (b"[]", "not a saved stipple"),
        (b'{"version": 1}', "no 'size'"),
        (saved.replace(b'"version": 1', b'"version": 2'), "version is 2"),
        (saved.replace(b"[32, 32]", b"[32]"), "values must have the shape"),
    ]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=cause):
            compute.Stipple.load(path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"picture": np.ones((4, 4))}, "all white"),
        ({"picture": np.zeros((4, 4, 4))}, "all white"),
        ({"picture": PICTURE * 255}, r"lie in 0\.\.1"),
        ({"picture": np.zeros(4)}, "must have the shape"),
        ({"frames": [PICTURE, PICTURE.T]}, "frame 1 is not 60 × 40"),
        ({}, "either a picture or frames"),
    ],
)
def test_bad_pictures_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        compute.stipple(**arguments)
