import pytest

from fieldterm.engine import protocol as p
from fieldterm.screens.builds.screen import BuildsScreen
from tests.engine.studies.driving import TIDES, ferry_into
from tests.screens.driving import SMALL
from tests.screens.test_snapshots import compare
from tests.screens.test_workspace import sees, workspace


@pytest.fixture
def tides(boxes):
    (boxes.folder / "readings.txt").write_text("1 2 3")
    boxes.run("Tides", TIDES)
    return boxes


def change_a_fare(boxes):
    boxes.run("Fares", ferry_into(boxes.folder))
    (rule := boxes.folder / "fares.py").write_text(rule.read_text().replace("200 *", "150 *"))


async def test_with_no_stage_it_shows_how_to_make_one(archive, boxes):
    async with workspace(archive, boxes) as app:
        await app.press("b")
        await sees(app, "build_runner")
        await app.press("r", "x", "p", "d", "enter", "tab", "escape")
        assert not app.told and not isinstance(app.screen, BuildsScreen)


async def test_starting_following_and_cancelling(archive, tides):
    async with workspace(archive, tides) as app:
        await app.press("b")
        await sees(app, "tides.slow")
        await app.press("j", "r")
        await app.until(lambda: "has not succeeded yet" in str(app.told))
        await app.press("G", "r")
        await sees(app, "running at 40%: sounding")
        await app.press("escape")
        await sees(app, "▶ tides.slow 40%")
        await app.press("b")
        await sees(app, "sounding")
        await app.press("G", "x")
        await sees(app, "Cancelled by you")
        await app.press("d")
        await sees(app, "1 attempt")
        await app.press("down", "enter")
        await sees(app, "pruned")
        await app.press("g", "r")
        await sees(app, "cleaned 3")
        (tides.folder / "readings.txt").write_text("4")
        await sees(app, "stale: data changed")


async def test_the_card_shows_old_and_new_and_a_key_approves(archive, boxes):
    change_a_fare(boxes)
    async with workspace(archive, boxes) as app:
        boxes(p.ReplayRule("fares"))
        await sees(app, "1 to review")
        await app.press("b")
        await sees(app, "a new outcome for 'cyclists'")
        await app.press("enter")
        assert "2200" in app.text and "2100" in app.text and "y approve" in app.text
        await app.press("y")
        await app.until(lambda: "Approved." in str(app.told))
    assert boxes(p.InspectRule("fares"))["fixtures"]["cyclists"]["outcome"] == 2100


async def builds(app):
    await app.press("b")
    await sees(app, "tides.slow")
    await app.press("j", "j", "j")
    await sees(app, "It needs tides.clean.")
    assert "waits for you" in app.text and "r run" in app.text and "x stop" not in app.text


async def review(app):
    await app.press("b")
    await sees(app, "waits for you")
    await app.press("enter")
    assert "2200" in app.text and "2100" in app.text and "y approve" in app.text


@pytest.mark.parametrize("scene", [builds, review])
def test_picture(snap_compare, archive, tides, scene, monkeypatch):
    monkeypatch.setattr("fieldterm.screens.builds.screen.local_time", lambda *_: "03-14 09:26")
    change_a_fare(tides)
    tides(p.ReplayRule("fares"))
    tides(p.StartBuild("tides.clean"))
    tides(p.WaitForBuilds(["tides.clean"]))
    assert compare(snap_compare, archive, scene, SMALL, str(tides.folder))
