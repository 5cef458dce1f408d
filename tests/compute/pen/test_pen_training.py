"""Corpora, training, and the files of trained pens."""

import sys

import numpy as np
import pytest

from fieldterm.compute import Pen, PenModel, Sensing, curliness, joins, pen_corpus, train_pen
from fieldterm.compute.pen import generators
from fieldterm.compute.pen.corpora import NAMES
from fieldterm.compute.pen.model import SHIPPED_FOLDER, shipped_names
from fieldterm.compute.pen.trail import Trail, as_strokes
from fieldterm.compute.pen.training import mean_loss


def first(name):
    return pen_corpus(name, 1)[0]


def extent(drawing):
    return np.ptp(np.concatenate(drawing), axis=0)


def length(stroke):
    return np.linalg.norm(np.diff(stroke, axis=0), axis=1).sum()


def test_corpora_have_their_stated_shapes():
    assert np.concatenate(first("hershey"))[:, 1].min() == pytest.approx(9.4 - 22, abs=0.5)
    assert np.linalg.norm(first("harmonograph")[0], axis=1).max() == pytest.approx(70)
    (plant,) = first("plant")
    assert extent([plant])[1] == pytest.approx(140)
    assert (plant[0] == plant[-1]).all()
    assert extent(first("truchet")) == pytest.approx([9 * 18, 5 * 18])
    assert sum(map(length, first("truchet"))) == pytest.approx(90 * np.pi * 4.5, rel=0.01)
    assert sum(np.allclose(curve[0], curve[-1]) for curve in first("truchet")) + 14 == len(
        first("truchet")
    )
    assert np.shape(first("boids")) == (10, 161, 2)
    assert 0 < np.min(first("boids")) < np.max(first("boids")) < 160
    assert [np.ptp(line[:, 0]) for line in first("michaux")] == [200] * 28
    assert len(first("cracks")) == 27
    assert joins(first("cracks")) > 0.95
    assert 3 < len(first("echoes")) <= 24


def test_two_hands_labels_its_zigzags():
    corpus = pen_corpus("two_hands", 3)
    for words, labels in zip(corpus, corpus.labels, strict=True):
        assert [int((np.diff(word[:, 0]) > 0).all()) for word in words] == labels
        assert len(words) == 6


def test_rounder_keeps_the_curliest_scribbles():
    kept = pen_corpus("rounder", 5, model="boids")
    usual = Pen("boids", temperature=1, noise=1, seed=5).futures(count=40, steps=119)
    assert [sum(map(len, drawing)) for drawing in kept] == [120] * 5
    assert min(map(curliness, kept)) > np.median([curliness(drawing) for drawing in usual])


def test_the_hershey_corpus_names_the_package_that_it_lacks(monkeypatch):
    generators._script_font.cache_clear()
    monkeypatch.setitem(sys.modules, "HersheyFonts", None)
    with pytest.raises(ImportError, match="hershey-fonts"):
        pen_corpus("hershey")


@pytest.mark.parametrize("name", NAMES)
def test_each_shipped_pen_still_fits_its_corpus(name):
    """This fails if a corpus or the encoding changes and scripts/train_pens.py is not run."""
    model = PenModel.load(name)
    trails = [Trail.from_strokes(as_strokes(drawing)) for drawing in pen_corpus(name, 3, seed=7)]
    assert mean_loss(model, trails) < model.held_out_loss + 1 < -1
    assert shipped_names() == sorted(NAMES)


def test_training_learns_circles():
    angles = np.linspace(0, 6 * np.pi, 200)
    turns = [angles + start for start in range(10)]
    circles = [15 * np.column_stack([np.cos(turn), np.sin(turn)]) for turn in turns]
    model = train_pen(circles, steps=150, cells=8, components=2, rate=0.03)
    assert model.held_out_loss < model.losses[0] - 4
    line = Pen(model, noise=0).continue_line(circles[0], steps=40)
    assert curliness(line) == pytest.approx(1 / 15, rel=0.15)


def test_training_repeats_and_never_sees_the_tenth_drawing():
    corpus = pen_corpus("two_hands", 10)
    options = {"steps": 3, "cells": 4, "sensing": Sensing(4)}
    model, other = train_pen(corpus, **options), train_pen([*corpus[:9], corpus[0]], **options)
    assert model.losses == other.losses != train_pen(corpus, seed=2, **options).losses
    assert model.held_out_loss != other.held_out_loss
    assert train_pen(corpus[:9], **options).held_out_loss is None


def test_a_saved_pen_draws_the_same(tmp_path):
    model = train_pen(pen_corpus("echoes", 1), steps=2, cells=4, sensing=Sensing(5, 12.5, 3, 40))
    model.save(tmp_path / "my pen")
    loaded = PenModel.load(tmp_path / "my pen")
    assert (loaded.sensing, loaded.held_out_loss) == (model.sensing, None)
    assert loaded.losses == pytest.approx(model.losses)
    lines = [np.concatenate(Pen(each).continue_line(steps=9)) for each in (model, loaded)]
    assert (lines[0] == lines[1]).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 2}, "version 2, not 1"),
        ({"gate_biases": np.zeros(3)}, r"gate_biases have the shape \(3,\)"),
        ({"head_biases": np.full(49, np.nan)}, "head_biases hold NaN"),
        ({"sensing": None}, "it has no 'sensing'"),
        ({"losses": np.array([{}])}, "Object arrays cannot be loaded"),
    ],
)
def test_a_wrong_file_names_its_fault(tmp_path, changes, cause):
    with np.load(SHIPPED_FOLDER / "boids.npz") as stored:
        arrays = {name: value for name, value in {**stored, **changes}.items() if value is not None}
    np.savez(tmp_path / "pen.npz", **arrays)
    with pytest.raises(ValueError, match=cause):
        Pen(tmp_path / "pen.npz")


def test_a_damaged_or_missing_file_is_refused(tmp_path):
    whole = (SHIPPED_FOLDER / "boids.npz").read_bytes()
    for damaged in (b"", whole[:500], whole[:9000] + b"xx" + whole[9002:]):
        (tmp_path / "pen.npz").write_bytes(damaged)
        with pytest.raises(ValueError, match="cannot be read as a pen"):
            Pen(tmp_path / "pen.npz")
    with pytest.raises(FileNotFoundError, match="the shipped pens are boids, cracks"):
        Pen("hershy")
