"""Editor turns, completion, drafts and naming, as the workspace offers them."""

import threading

from fieldterm.engine import protocol as p
from fieldterm.engine.editor.replies import fenced
from tests.agent.provider_server import ModelReply, calls
from tests.screens.driver import run_workspace, wait_for_text

BROKEN = "def mean(xs):\n    return sum(xs) / len(xs)\nmean([])"
FIXED = BROKEN.replace("[]", "[40, 44]")


async def answer_when_read(app, text, key):
    await wait_for_text(app, text)
    await app.until(lambda: app.screen._guard.is_ready)
    await app.pilot.press(key)


async def test_a_model_fixes_changes_completes_documents_and_names(archive, boxes, provider):
    boxes.run("Mean", BROKEN)
    settings = {"model": "openai/any", "api_base": provider.base("openai")}
    settings |= {"name_boxes": True, "draft_documentation": True}
    async with run_workspace(archive, boxes, **settings) as app:
        workspace, press = app.screen, app.pilot.press
        await wait_for_text(app, "ZeroDivisionError")
        provider.will(calls("evaluate", expression="1"), f"It was [b]empty.\n{fenced(FIXED)}")
        await press("exclamation_mark")
        await wait_for_text(app, "Answer in the chat.")
        await press("enter")
        await answer_when_read(app, "Let evaluate run code?", "y")
        await press("enter")
        await app.until(lambda: "The turn has ended" in app.messages)
        await app.until(lambda: not app.screen.live.status.activity)
        await press("escape")
        await wait_for_text(app, "+ mean([40, 44])")
        assert "It was [b]empty." in app.text and boxes.box("Mean").code == BROKEN
        await answer_when_read(app, "Change Mean?", "r")
        await wait_for_text(app, "42.0")
        assert "agent replied" not in app.text
        await app.press("u")
        assert boxes.box("Mean").code == BROKEN

        provider.will(fenced("first"), fenced("second"))
        await press("enter", "down", "f5")
        await wait_for_text(app, "Change Mean at line 2")
        await press("x", "enter")
        await wait_for_text(app, "+ first")
        await press("a")
        await wait_for_text(app, "Adjust the proposal")
        await press("y", "enter")
        await answer_when_read(app, "+ second", "enter")
        await app.until(lambda: boxes.box("Mean").code == "second")
        await app.press("ctrl+z")
        assert workspace.editor.text == BROKEN

        provider.will(ModelReply("Hm", wait=(go := threading.Event())))
        await press("f11")
        await wait_for_text(app, "Rewrite Mean")
        await press("z", "enter")
        await app.until(lambda: not provider.plan)
        await app.press("escape")
        go.set()
        assert app.screen is workspace and not boxes(p.ReadChat("Mean")).status.activity

        provider.will("Averages numbers.")
        workspace.editor.move_cursor((2, 2))
        await press("ctrl+o")
        await wait_for_text(app, "Averages numbers.")
        await app.press("n", "ctrl+o")
        assert "mean(xs)" in app.text and "Drafted" not in app.text

        provider.will(f"A product\n{fenced('6 * 7')}", "Answer")
        await app.press("escape", "escape", "n", "enter")
        assert workspace.box.name == "Untitled 1"
        await press("ctrl+n")
        await wait_for_text(app, "A product")
        await app.press("enter", "ctrl+r")
        await app.until(lambda: workspace.box.name == "Answer")
        assert workspace.box.code == "6 * 7"
