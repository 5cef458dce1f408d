from fieldterm.engine import protocol as p
from tests.engine.conftest import boxes  # noqa: F401

SHORTEN = """\
import itertools
from fieldterm import compute
async def animate(frames, whole=compute.animate):
    await whole(itertools.islice(frames, 8), 100)
compute.animate = animate
compute.train_pen = lambda corpus, steps, whole=compute.train_pen, **rest: whole(corpus, steps=2)
compute.hatch = lambda drawing, passes, gap, whole=compute.hatch: whole(drawing, 1, gap)
"""


def test_every_box_of_the_kit_runs_and_shows_its_pictures(boxes):  # noqa: F811
    assert boxes.run("Shorten", SHORTEN).state == "ok"
    boxes(p.InstallKit("pen"))
    pictures = {}
    for name in ["Handwriting", "Futures", "Hatching", "Your own pen", "The style cell"]:
        assert boxes.run(name).state == "ok", boxes.text(name)
        pictures[name] = len([entry for entry in boxes.entries(name) if entry.image])
    assert list(pictures.values()) == [1, 2, 1, 2, 2]
    assert "with zigzags" in boxes.text("The style cell")


def test_a_pen_and_its_model_show_themselves(boxes):  # noqa: F811
    code = "from fieldterm import compute\ndisplay(compute.Pen().feed([[0, 0], [9, 9]]))\n"
    assert boxes.run("Pen", code + "compute.PenModel.load('echoes')").state == "ok"
    assert len([entry for entry in boxes.entries("Pen") if entry.image]) == 2
    assert "sensing pen of 64 cells" in boxes.text("Pen")
    assert boxes.run("Blank", code.splitlines()[0] + "\ncompute.Pen()").state == "ok"
    assert "Pen after 0 points" in boxes.text("Blank")
