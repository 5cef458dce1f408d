from fieldterm.lenses.library import Library
from fieldterm.screens.lenses.viewer import LensViewer
from tests.screens.driver import run_app

CHAT = "tides/rollover"


async def open_story(ui):
    await ui.type(f"o{CHAT}", "enter")
    await ui.press("z", "left", "right")
    assert [level.lens for level in ui.screen.levels] == ["gist", "story", ""]
    assert ui.screen.level.lens == "story"


async def test_a_lens_is_renamed_under_the_one_above(demo):
    async with run_app(demo) as ui:
        await open_story(ui)
        await ui.type("Mtale", "enter")
        await ui.until(lambda: ui.screen.level.lens == "tale")
        assert [level.lens for level in ui.screen.levels] == ["gist", "tale", ""]
        assert not any(level.stale_reasons for level in ui.screen.levels)


async def test_deleting_names_the_lens_above_and_needs_a_yes(demo):
    async with run_app(demo) as ui:
        await open_story(ui)
        await ui.press("X")
        assert f"{CHAT}#story#gist will be deleted too." in ui.text
        await ui.press("enter")
        assert len(Library(demo).lenses()) == 2
        await ui.type("Xy", "enter")
        await ui.until(lambda: not any(isinstance(s, LensViewer) for s in ui.app.screen_stack))
        assert Library(demo).lenses() == []
