import pytest

from fieldterm.engine import protocol as p
from fieldterm.screens.builds.screen import BuildsScreen
from tests.engine.studies.driving import TIDES, ferry_into
from tests.screens.test_workspace import boxes, sees, workspace  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def tides(boxes):
    (boxes.folder / "readings.txt").write_text("1 2 3")
    boxes.run("Tides", TIDES)
    return boxes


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
    boxes.run("Fares", ferry_into(boxes.folder))
    (rule := boxes.folder / "fares.py").write_text(rule.read_text().replace("200 *", "150 *"))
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
