"""The keys of a box's editor."""

from fieldterm.screens.workspace.comments import toggle_comments
from fieldterm.screens.workspace.highlighting import highlights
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


def test_comments_line_up_and_come_off_again():
    lines = ["    if a:", "", "        # why", "        b()"]
    commented = ["    # if a:", "", "    #     # why", "    #     b()"]
    assert toggle_comments(lines) == commented
    assert toggle_comments(commented) == lines
    assert toggle_comments(["#a", " "]) == ["a", " "]


async def test_comment_find_and_docstring(archive, boxes):
    boxes.new("lib", 'def tide(day):\n    "High [b]water[/b]."')
    boxes.new("use", "Tide = 1\n" + "pass\n" * 50 + "tide(1)\ntide(2)", "lib")
    async with run_workspace(archive, boxes) as app:
        editor = app.screen.editor
        await app.press("j", "ctrl+f")
        await app.type("tide")
        assert "1 of 3" in app.text and editor.selected_text == "Tide"
        await app.press("up")
        assert "3 of 3" in app.text and "tide(2)" in app.text
        await app.press("enter", "enter", "escape")
        assert editor.has_focus and editor.selection == ((51, 0), (51, 4))

        await app.press("ctrl+o")
        assert "tide(day)" in app.text and "High [b]water[/b]." in app.text
        await app.press("escape", "ctrl+underscore")
        assert editor.text.endswith("\n# tide(1)\ntide(2)")
        await app.press("ctrl+z")
        assert editor.text.endswith("\ntide(1)\ntide(2)")

        await app.press("ctrl+f")
        await app.type("Tide")
        assert "1 of 1" in app.text
        await app.type("(")
        assert "no match" in app.text


async def test_lines_are_coloured_wherever_the_view_begins(archive, boxes):
    boxes.new("long", "x = 1\n" * 100 + 'text = """\n' + "for ever\n" * 100 + '"""\nimport os')
    async with run_workspace(archive, boxes) as app:
        await app.press("enter")
        editor, theme = app.screen.editor, app.app.theme_styles

        def colour_of(word):
            segments = [part for y in range(editor.size.height) for part in editor.render_line(y)]
            return next(part.style.color for part in segments if word in part.text)

        app.screen.go_to_line(app.screen.box.id, 203)
        await app.until(lambda: "import os" in app.text)
        assert editor.cursor_location == (202, 0)
        assert colour_of("ever") == theme.reply.color and colour_of("port") == theme.code.color
        await app.press("ctrl+underscore")
        assert colour_of("port") == theme.muted.color


def test_any_few_lines_get_the_strings_and_comments_of_the_whole():
    lines = [
        "a = '\"\"\"'  # ''' is no string",
        "b = '''one \\''' still",
        *['for "ever" # and ever'] * 90,
        "'''",
        "def f():",
        '    """A docstring',
        *["    that goes on"] * 90,
        '    """',
        "    return 'é'  # end",
    ]

    def strings_and_comments(spans):
        return sorted(span[::2] for span in spans if span[2] in ("string", "comment"))

    whole = highlights(lines, range(len(lines)))
    assert strings_and_comments(whole[50]) == [(0, "string")]
    for row in range(len(lines)):
        part = highlights(lines, range(row, row + 2))
        assert strings_and_comments(part[row]) == strings_and_comments(whole[row]), row
