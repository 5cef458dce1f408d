import pytest

from fieldterm.engine import protocol as p
from fieldterm.screens.builds.screen import BuildsScreen
from tests.screens.driver import SMALL, matches_snapshot, run_workspace, wait_for_text
from tests.studies.helpers import TIDES, copy_ferry_example


@pytest.fixture
def tides(boxes):
    (boxes.folder / "readings.txt").write_text("1 2 3")
    boxes.run("Tides", TIDES)
    return boxes


def change_a_fare(boxes):
    boxes.run("Fares", copy_ferry_example(boxes.folder))
    (rule := boxes.folder / "fares.py").write_text(rule.read_text().replace("200 *", "150 *"))


async def test_with_no_stage_it_shows_how_to_make_one(archive, boxes):
    async with run_workspace(archive, boxes) as app:
        await app.press("b")
        await wait_for_text(app, "build_runner")
        await app.press("r", "x", "p", "d", "enter", "tab", "escape")
        assert not app.messages and not isinstance(app.screen, BuildsScreen)


async def test_starting_following_and_cancelling(archive, tides):
    async with run_workspace(archive, tides) as app:
        await app.press("b")
        await wait_for_text(app, "tides.slow")
        await app.press("j", "r")
        await app.until(lambda: "has not succeeded yet" in str(app.messages))
        await app.press("G", "r")
        await wait_for_text(app, "running at 40%: sounding")
        await app.press("escape")
        await wait_for_text(app, "▶ tides.slow 40%")
        await app.press("b")
        await wait_for_text(app, "sounding")
        await app.press("G", "x")
        await wait_for_text(app, "Cancelled by you")
        await app.press("d")
        await wait_for_text(app, "1 attempt")
        await app.press("down", "enter")
        await wait_for_text(app, "pruned")
        await app.press("g", "r")
        await wait_for_text(app, "cleaned 3")
        (tides.folder / "readings.txt").write_text("4")
        await wait_for_text(app, "stale: data changed")


async def test_the_card_shows_old_and_new_and_a_key_approves(archive, boxes):
    change_a_fare(boxes)
    async with run_workspace(archive, boxes) as app:
        boxes(p.ReplayRule("fares"))
        await wait_for_text(app, "1 to review")
        await app.press("b")
        await wait_for_text(app, "a new outcome for 'cyclists'")
        await app.press("enter")
        assert "2200" in app.text and "2100" in app.text and "y approve" in app.text
        await app.press("y")
        await app.until(lambda: "Approved." in str(app.messages))
    assert boxes(p.InspectRule("fares"))["fixtures"]["cyclists"]["outcome"] == 2100


async def builds(app):
    await app.press("b")
    await wait_for_text(app, "tides.slow")
    await app.press("j", "j", "j")
    await wait_for_text(app, "It needs tides.clean.")
    assert "waits for you" in app.text and "r run" in app.text and "x stop" not in app.text


async def review(app):
    await app.press("b")
    await wait_for_text(app, "waits for you")
    await app.press("enter")
    assert "2200" in app.text and "2100" in app.text and "y approve" in app.text


@pytest.mark.parametrize("scene", [builds, review])
def test_picture(snap_compare, archive, tides, scene, monkeypatch):
    monkeypatch.setattr("fieldterm.screens.builds.screen.local_time", lambda *_: "03-14 09:26")
    change_a_fare(tides)
    tides(p.ReplayRule("fares"))
    tides(p.StartBuild("tides.clean"))
    tides(p.WaitForBuilds(["tides.clean"]))
    assert matches_snapshot(snap_compare, archive, scene, SMALL, str(tides.folder))
