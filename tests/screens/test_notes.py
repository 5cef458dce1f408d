"""Leaving a review note in the workspace, and dealing with it in the inbox."""

from fieldterm.engine import protocol as p
from fieldterm.screens.widgets.pictures import pictures_on_screen
from tests.screens.driver import run_workspace, wait_for_text


async def test_a_note_is_made_answered_resolved_and_followed(archive, boxes):
    boxes.new("Tide", "from PIL import Image\nImage.new('RGB', (4, 4))")
    async with run_workspace(archive, boxes) as app:
        await app.press("at")
        await wait_for_text(app, "No open notes.")
        await app.press("escape", "enter", "down", "escape", "m", "enter")
        await app.type("[b]Why", "enter")
        boxes(p.SetCode("Tide", "# Black\n" + boxes.box("Tide").code))
        await app.press("at")
        await wait_for_text(app, "Tide:3 *")
        assert "[b]Why" in app.text and "2 │ Image.new" in app.text

        await app.press("r")
        boxes(p.UpdateNote(1, 1, "2", text="First."))
        await app.type("Ok", "enter")
        assert "has moved on" in app.text
        await app.press("enter", "x")
        await wait_for_text(app, "No open notes.")
        (view,) = boxes(p.ListNotes("resolved")).notes
        assert [entry.text for entry in view.note.history] == ["[b]Why", "First.", "Ok", ""]

        boxes(p.Run("Tide"))
        boxes(p.AddNote("Tide", "Dark.", "picture"))
        await app.press("f")
        await wait_for_text(app, "1 picture from that time")
        assert "▀" in app.text
        assert pictures_on_screen(app.screen)[0].read().startswith(b"\x89PNG")
        await app.press("down", "enter")
        await app.until(lambda: app.screen.editor.cursor_location[0] == 2)
