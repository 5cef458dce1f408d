import numpy as np
import pytest

from fieldterm import compute
from fieldterm.compute import FollowGuide, Pen, PenLine, hatch
from fieldterm.compute.pen.views import sensed_points

ALONG = np.linspace(0, 1, 60)
WAVE = np.column_stack([120 * ALONG, 12 * np.sin(6 * ALONG)])
CERTAIN = {"temperature": 0, "noise": 0, "lift_bias": -100}


def points_of(drawing):
    return np.concatenate(drawing)


def count_crossings(drawing):
    lines = np.concatenate([np.stack([stroke[:-1], stroke[1:]], axis=1) for stroke in drawing])
    start, move = lines[:, 0], lines[:, 1] - lines[:, 0]

    def side(points):
        offsets = points - start[:, None]
        return move[:, None, 0] * offsets[..., 1] - move[:, None, 1] * offsets[..., 0]

    splits = side(lines[:, 0]) * side(lines[:, 1]) < -1e-9
    return (splits & splits.T).sum() // 2


def distances(points, ink):
    return np.linalg.norm(points[:, None] - ink, axis=2).min(axis=1)


def test_a_seed_repeats_and_a_fork_leaves_its_pen_alone():
    pen, twin = Pen(seed=3).feed(WAVE), Pen(seed=3).feed(WAVE)
    same, other = pen.fork(), pen.fork(seed=4)
    other.set_cell(0, 5)
    steps = [[each.next() for _ in range(20)] for each in (same, other, pen, twin)]
    assert steps[0] == steps[2] == steps[3] != steps[1]


def test_proposing_and_continuing_do_not_move_the_pen():
    pen = Pen().feed(WAVE)
    cells = pen.cells
    pen.propose(5)
    line, futures = pen.continue_line(steps=30), pen.futures(count=3, steps=10)
    assert (pen.cells == cells).all()
    assert pen.position == pytest.approx(WAVE[-1]) == line[0][0]
    assert len(points_of(line)) == 31
    assert [len(points_of(future)) for future in futures] == [11] * 3
    assert len({tuple(future[-1][-1]) for future in futures}) == 3


def test_strokes_are_resampled_and_an_open_one_is_joined():
    pen = Pen().feed([[0, 0], [28, 0]]).feed([[28, 14]], lift=True).feed([[50, 50]])
    first, second = pen.drawing
    assert np.linalg.norm(np.diff(first, axis=0), axis=1) == pytest.approx([2.8] * 15)
    assert second.tolist() == [[50, 50]]
    assert not pen.feed([[50, 50]], lift=True).is_down
    assert len(points_of(pen.continue_line(steps=5))) == 5


@pytest.mark.parametrize("name", ["hershey", "echoes"])
def test_futures_in_a_batch_are_what_one_pen_draws(name):
    pen = Pen(name, drift=(0.1, 0), **CERTAIN).add_ink(WAVE - (0, 9)).feed(WAVE, lift=True)
    alone = points_of(pen.continue_line(steps=14))
    for future in pen.futures(count=2, steps=14):
        assert points_of(future) == pytest.approx(alone, abs=0.01)


def test_a_pen_remembers_the_same_whether_it_drew_or_was_fed():
    drew = Pen("echoes", **CERTAIN).feed([[0, 0]])
    fed = drew.fork()
    for _ in range(20):
        fed.feed([drew.next()[:2]])
    assert fed.cells == pytest.approx(drew.cells, abs=1e-4)


def test_a_set_cell_is_felt_from_the_step_after_next():
    pen = Pen(**CERTAIN).feed(WAVE)
    changed = pen.fork()
    for cell in range(10):
        changed.set_cell(cell, 3)
    assert changed.cells[4] == 3
    assert changed.next() == pen.next()
    assert changed.next() != pen.next()


def test_a_line_grows_bit_by_bit_with_a_history():
    whole, pieces = PenLine(Pen(), WAVE).grow(12), PenLine(Pen(), WAVE).grow(5).grow(7)
    assert (points_of(whole.strokes) == points_of(pieces.strokes)).all()
    assert [moment.step[:2] for moment in pieces.history] == [
        tuple(point) for point in points_of(pieces.strokes)[1:]
    ]
    assert (pieces.history[-1].cells == pieces.pen.cells).all()


def test_the_shipped_pen_writes_from_left_to_right():
    ends = np.array([future[-1][-1] for future in Pen().futures(steps=200)])
    assert ends[:, 0].min() > 100
    assert np.median(np.abs(ends[:, 1])) < 25


def test_a_guided_pen_follows_more_and_crosses_nothing():
    def drawings(guide):
        pen = Pen("boids", temperature=1, noise=1, guide=guide).feed(WAVE)
        return [pen.drawing + future for future in pen.futures(count=3, steps=250)]

    free, guided = drawings(None), drawings(FollowGuide())
    assert sum(map(compute.following, guided)) > 1.3 * sum(map(compute.following, free))
    assert sum(map(count_crossings, guided)) == 0 < sum(map(count_crossings, free))


def test_a_guided_pen_lifts_over_ink_that_it_cannot_avoid():
    wall = np.array([[31.0, -50], [31, 50]])
    pen = Pen("boids", guide=FollowGuide(), **CERTAIN).add_ink(wall).feed([[0, 0], [30, 0]])
    assert pen.next().x > 31
    assert len(pen.drawing) == 2


@pytest.mark.parametrize("gap", [2, 4, 7])
def test_hatching_echoes_a_stroke_at_the_gap(gap):
    lines = hatch(WAVE, passes=3, gap=gap)
    assert len(lines) == 3
    for number, line in enumerate(lines, 1):
        assert np.median(distances(line, WAVE)) == pytest.approx(number * gap, rel=0.2)
        assert np.ptp(line[:, 0]) > 90


def test_hatching_keeps_off_other_ink_and_stops_when_astray():
    drawing = [WAVE, np.array([[60.0, 6], [60, 60]]), np.array([[200.0, 0]])]
    lines = hatch(drawing, passes=4)
    assert len(lines) >= 5
    assert count_crossings(drawing + lines) == 0
    near = hatch(WAVE, passes=6, wander=10)
    assert 6 < distances(points_of(near), WAVE).max() < 10.2


def test_measures_of_known_shapes():
    angles = np.linspace(0, 2 * np.pi, 400)
    circle = 40 * np.column_stack([np.cos(angles), np.sin(angles)])
    assert compute.curliness(circle) == pytest.approx(1 / 40, rel=0.02)
    assert compute.curliness([[0, 0], [5.6, 0], [5.6, 5.6]]) == 0
    assert compute.curliness([[0, 0], [5.6, 0], [5.6, 8.4]]) == pytest.approx(np.pi / 2 / 14)
    line = np.array([[0, 0], [140, 0]])
    assert compute.following([line, [[0, 7.9], [140, 7.9]]]) == 0.5
    assert compute.following([line, [[0, 8.1], [140, 8.1]]]) == 0
    assert compute.joins([line, [[70, 60], [70, 3.9]], [[28, 60], [28, 4.1]]]) == 1 / 3


def test_a_probe_finds_the_cell_that_tells_loops_from_zigzags():
    corpus = compute.pen_corpus("two_hands", 6, seed=9)
    ranked = compute.probe("two_hands", corpus, corpus.labels)
    strengths = [abs(correlation) for _, correlation in ranked]
    assert strengths == sorted(strengths, reverse=True)
    assert strengths[0] > 0.6
    assert abs(compute.probe("two_hands", corpus, [0, 1] * 3)[0][1]) < 0.4


def test_views_draw_what_they_say():
    pen = Pen("echoes").add_ink([[-28, 10], [28, 10]]).feed([[0, 0]])
    sensed = sensed_points(pen)
    assert (sensed[:, 1] == 10).all()
    assert np.abs(sensed[:, 0]).min() == pytest.approx(0)
    assert compute.draw_sensing(pen).caption == f"ink in {len(sensed)} of 16 wedges"
    likely = (pen.distribution().weights > 0.01).sum()
    assert compute.draw_mixture(pen).caption.startswith(f"{likely} of 8 components")
    assert compute.draw_cells("hershey", WAVE).caption.count(",") == 11

    def has_red(view):
        pixels = np.asarray(view.image, int)
        return (pixels[..., 0] - pixels[..., 2] > 100).any()

    assert has_red(compute.draw_cell("hershey", WAVE, 3))
    assert has_red(compute.draw_futures(Pen(), WAVE, count=20, steps=10))
    thickness = (np.asarray(compute.draw_pressure("hershey", WAVE).image)[..., 0] < 140).sum(axis=0)
    assert thickness.max() >= 4
    assert pen._fieldterm_view_()._repr_png_().startswith(b"\x89PNG")


class BrokenGuide:
    candidates = 3

    def score(self, pen, proposals):
        return [0, np.nan, 1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Pen().feed([]), "drawing is empty"),
        (lambda: Pen().feed([[[0, 0], [1, np.nan]]]), "stroke 0 of drawing has a NaN"),
        (lambda: Pen().add_ink([np.zeros((3, 4))]), r"must have the shape \(n, 2\)"),
        (lambda: Pen().feed([[0, 0], [1e12, 0]]), "scale the drawing down"),
        (lambda: Pen(temperature=-1), "temperature must be at least 0"),
        (lambda: Pen(drift=(1, 2, 3)), r"drift must be \(x, y\)"),
        (lambda: Pen(7), "model must be a PenModel"),
        (lambda: Pen().set_cell(96, 1), "no cell 96: this pen has 96"),
        (lambda: Pen().futures(count=0), "count must be a whole number"),
        (lambda: Pen(guide=BrokenGuide()).next(), "3 scores, none of them NaN"),
        (lambda: FollowGuide(gap=0), "gap must be above 0"),
        (lambda: hatch(WAVE, model="hershey"), "needs a sensing pen"),
        (lambda: compute.draw_sensing(Pen()), "senses nothing"),
        (lambda: compute.probe("boids", [WAVE], [[0, 1]]), "2 labels for 1 strokes"),
        (lambda: compute.probe("boids", [WAVE], [1]), "labels are all the same"),
        (lambda: compute.pen_corpus("doodles"), "must be one of hershey"),
        (lambda: compute.train_pen([]), "drawings is empty"),
        (lambda: compute.train_pen([WAVE, [[1, 1]]]), "drawing 1 is a single point"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
