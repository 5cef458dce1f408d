"""Drawings and their Braille, and the library as a box uses it."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL
import pytest
from PIL import Image

from fieldterm import compute
from fieldterm.braille import braille_lines
from fieldterm.compute.checks import as_pixels
from fieldterm.engine import protocol as p
from fieldterm.engine.capture import capture_png, last_picture
from fieldterm.pictures import decode_picture, plain_png
from tests.engine.conftest import boxes  # noqa: F401
from tests.engine.helpers import wait_until
from tests.screens.driver import run_workspace, wait_for_text

CORNER = [(0.5, 0), (0.5, 7.5), (8, 7.5)]
UPRIGHT = re.compile("[⡇⢸⣿]")


def braille(view, columns=4, rows=2):
    return braille_lines(plain_png(view._repr_png_()), columns, rows)


@pytest.mark.parametrize(
    "style",
    [{}, {"colours": "#dddddd"}, {"widths": 12}, {"colours": "white", "background": "black"}],
)
def test_a_line_is_one_dot_wide_in_the_texts_colour(style):
    lines = braille(compute.draw(CORNER, bounds=(0, 0, 8, 8), **style))
    assert [line.plain for line in lines] == ["⡇   ", "⣇⣀⣀⣀"]
    assert not any(line.spans for line in lines)


def test_colours_are_kept_and_only_line_art_is_braille():
    view = compute.draw(
        [CORNER], [(7.5, 0.5)], colours=[["red", (1.0, 0, 0), (0, 0, 255)]], bounds=(0, 0, 8, 8)
    )
    top, bottom = braille(view)
    assert top.plain == "⡇  ⠈"
    red, blue = (line.spans[-1].style.color.triplet for line in (top, bottom))
    assert red.red > 2 * red.blue and blue.blue > 2 * blue.red
    assert braille(compute.picture(view)) == []


def test_every_form_of_a_picture_gives_the_same_pixels(tmp_path):
    grey = np.array([[0, 51], [102, 255]], np.uint8)
    Image.fromarray(grey).save(tmp_path / "grey.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    black_ink = np.dstack([0 * grey] * 3 + [255 - grey])
    expected = np.dstack([grey / 255] * 3)
    for form in (grey, (grey / 255).tolist(), black_ink, *tmp_path.glob("*.png")):
        assert as_pixels(form) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"drawing": []}, "drawing is empty"),
        ({"drawing": [CORNER, [(0, np.inf)]]}, "stroke 1 of drawing has an infinity"),
        ({"drawing": [CORNER], "colours": ["red", "blue"]}, "2 colours for 1 strokes"),
        ({"points": CORNER, "bounds": (0, 0, 0, 1)}, "bounds must be"),
    ],
)
def test_what_cannot_be_drawn_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        compute.draw(**arguments)


def test_a_python_without_fieldterm_trains_shows_progress_and_is_interrupted(boxes, tmp_path):  # noqa: F811
    environment = tmp_path / "own"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (packages,) = environment.glob("lib/python*/site-packages")
    for library in (np, PIL):
        (packages / library.__name__).symlink_to(Path(library.__file__).parent)
    boxes(p.SetPython(str(environment)))

    lazy = "import sys\nfrom fieldterm import compute\n'numpy' in sys.modules"
    assert boxes.only_entry(lazy).text == "False"
    assert boxes.run("Rest", "import fieldterm.errors").state == "failed"

    code = f"from fieldterm.compute import flow_match\nflow_match({CORNER}, steps=1_000_000)"
    running = boxes.start("Train", code)
    wait_until(lambda: any(entry.chart for entry in boxes.entries("Train")))
    boxes(p.Stop("Train"))
    assert running.result(60).state == "interrupted"
    (progress,) = [entry for entry in boxes.entries("Train") if entry.chart]
    assert "of 1,000,000; loss from" in progress.text and len(progress.chart.x) <= 150

    assert boxes.run("Short", code.replace("1_000_000", "5")).state == "ok"
    png = asyncio.run(capture_png(last_picture(boxes.entries("Short"))))
    assert png.startswith(b"\x89PNG") and len(decode_picture(png).getcolors()) > 2


async def test_the_app_keeps_a_frame_until_the_next_is_drawn(archive, boxes, monkeypatch):  # noqa: F811
    frames = f"""\
from fieldterm import compute
import asyncio, pathlib
go = pathlib.Path({str(boxes.folder / "go")!r})
display(compute.draw({CORNER}, caption="first"), "frame")
while not go.exists():
    await asyncio.sleep(0.02)
display(compute.draw([(0, 0), (9, 0)], caption="second"), "frame")
"""
    boxes.run("Frames", frames, launch=True)
    async with run_workspace(archive, boxes) as app:
        await app.until(lambda: UPRIGHT.search(app.text))
        may_draw, draw_picture = asyncio.Event(), app.app.draw_picture

        async def draw_when_allowed(*arguments):
            await may_draw.wait()
            return await draw_picture(*arguments)

        monkeypatch.setattr(app.app, "draw_picture", draw_when_allowed)
        (boxes.folder / "go").touch()
        await wait_for_text(app, "▣ second")
        assert UPRIGHT.search(app.text)
        may_draw.set()
        await app.until(lambda: not UPRIGHT.search(app.text))
        assert re.search(r"([⠁-⣿])\1{20}", app.text)


def test_every_box_of_the_flow_kits_runs_and_shows_a_picture(boxes):  # noqa: F811
    """Training is cut short, and an animation to its first frames."""
    shorten = """\
import itertools, os
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its threads spin on a busy machine.
from fieldterm.compute import flows, particles, stipples, training, views
def train(step, steps, *others):
    return training.train(step, 2, *others)
async def animate(frames, fps, whole=views.animate):
    await whole(itertools.islice(frames, 2), 100)
flows.train = stipples.train = train
views.animate = particles.animate = animate
"""
    assert boxes.run("Shorten", shorten).state == "ok"
    for kit in ("flow-matching", "particles", "stipple"):
        boxes(p.InstallKit(kit))
    names = [name for name in boxes.names() if name != "Shorten"]
    assert len(names) == 11
    for name in names:
        assert boxes.run(name).state == "ok", boxes.text(name)
        assert len([entry for entry in boxes.entries(name) if entry.image]) == 1
