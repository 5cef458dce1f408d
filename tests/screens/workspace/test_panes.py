"""The sizes of the workspace's panes, the view of all boxes, and running several boxes."""

import pytest

from fieldterm.engine import protocol as p
from fieldterm.screens.workspace.box_panes import code_height
from tests.screens.driver import run_workspace, wait_for_text


@pytest.mark.parametrize(
    ("code", "output", "is_editing", "expected"),
    [
        (3, 100, False, 3),
        (3, 100, True, 4),
        (60, 0, False, 27),
        (60, 8, True, 22),
        (60, 100, False, 10),
        (60, 100, True, 20),
    ],
)
def test_each_pane_gets_what_the_other_does_not_need(code, output, is_editing, expected):
    assert code_height(30, code, output, is_editing) == expected


async def test_panes_fit_and_enlarge(archive, boxes):
    boxes.run("short", "for n in range(100):\n    print('\\x1b[31mrow', n)")
    boxes.new("long", "pass\n" * 60)
    async with run_workspace(archive, boxes, (140, 40)) as app:
        editor, output = app.screen.editor, app.screen.output
        assert (editor.size.height, output.size.height) == (2, 33)
        await app.press("z")
        assert output.size == (140, 37) and "z restore" in app.text
        await app.press("y")
        assert app.app.clipboard == "\n".join(f"row {n}" for n in range(100))
        await app.press("escape", "enter", "enter", "enter")
        assert editor.size.height == 5 and editor.scroll_offset.y == 0
        await app.press("escape", "j", "enter")
        assert editor.size.height == 32
        await app.press("f4")
        assert editor.size == (138, 35)
        await app.press("escape")
        assert output.size.height == 3 and "short" in app.text


async def test_running_several_boxes_with_all_of_them_in_view(archive, boxes):
    boxes.new("Rate", "rate = 2")
    boxes.new("Twice", "rate * 100", "Rate")
    boxes.new("Other", "print(*range(7000, 7050), sep='\\n')")
    async with run_workspace(archive, boxes) as app:
        await app.press("B", "T")
        await wait_for_text(app, "7049")
        assert "Ran 3 boxes" in app.messages
        for text in ["rate = 2", "rate * 100", " 200", "⋯ 44 more lines"]:
            assert text in app.text
        await app.press("S")
        assert "No box is stale" in app.messages

        other_run = boxes(p.ReadOutput("Other")).run
        await app.press("enter", "end", "1", "escape")
        assert "S run stale" in app.text
        await app.press("S")
        await wait_for_text(app, " 2100")
        await app.press("enter", "end", "slash", "0", "escape", "D")
        assert "'Rate' failed" in app.messages and "1 box after it did not run" in app.messages
        assert boxes(p.ReadOutput("Other")).run == other_run


async def test_the_view_of_all_boxes_draws_pictures_and_says_what_a_table_hides(archive, boxes):
    boxes.run("Rows", "[{'n': n} for n in range(600)]")
    boxes.run("Red", "from PIL import Image\nImage.new('RGB', (8, 8), 'red')")
    async with run_workspace(archive, boxes) as app:
        await app.press("B")
        await wait_for_text(app, "▀")
        assert "rows 1–4 of 600" in app.text
        await app.pilot.click("#overview", offset=(5, 12))
        assert app.screen.box.name == "Red"
