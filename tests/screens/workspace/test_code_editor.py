"""The keys that act on a selection in a box's editor."""

from tests.screens.driver import run_workspace

CODE = "a = 1\n\nb = 2\nc = 3"


async def test_tab_indents_a_selection_and_shift_tab_dedents_it(archive, boxes):
    boxes.new("Sums", CODE)
    async with run_workspace(archive, boxes) as app:
        await app.press("enter")
        editor = app.screen.editor
        editor.move_cursor((0, 0))
        await app.press("shift+down", "shift+down", "shift+down", "tab", "tab")
        assert editor.text == "        a = 1\n\n        b = 2\nc = 3"
        await app.press("ctrl+z")
        assert editor.text == "    a = 1\n\n    b = 2\nc = 3"
        await app.press("shift+tab", "shift+tab")
        assert editor.text == CODE and editor.has_focus


async def test_shift_tab_dedents_a_line_and_then_leaves(archive, boxes):
    boxes.new("Sums", "  a = 1")
    async with run_workspace(archive, boxes) as app:
        await app.press("enter", "end", "shift+tab")
        editor = app.screen.editor
        assert editor.text == "a = 1" and editor.cursor_location == (0, 5) and editor.has_focus
        await app.press("shift+tab")
        assert not editor.has_focus


async def test_ctrl_c_copies_a_selection(archive, boxes):
    boxes.new("Sums", CODE)
    async with run_workspace(archive, boxes) as app:
        await app.press("enter")
        app.screen.editor.move_cursor((0, 0))
        await app.press("shift+end", "ctrl+c")
        assert app.app.clipboard == "a = 1" and app.app.is_running
