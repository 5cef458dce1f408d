"""Edits and commands, as a transcript draws them."""

import pytest
from msgspec.structs import replace
from textual.color import Color

from fieldterm.chatlog.work.model import Hunk
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.diff_lines import format_diff_line, numbered_lines, path_text
from fieldterm.theme_files import load_themes
from tests.screens.driver import open_in_reader, run_app
from tests.screens.work.helpers import call, coding_chat, edit, write


@pytest.fixture
def theme():
    return ThemeStyles(load_themes().palettes["dark"])


async def test_an_edit_is_a_diff_under_its_path_and_counts(archive):
    new = "\n".join(f"fare_{number} = 3" for number in range(9))
    async with run_app(archive) as app:
        await open_in_reader(app, coding_chat(edit("src/fares.py", "fare = 2", new)))
        assert "Edit src/fares.py +9 −1" in app.text and "- fare = 2" in app.text
        assert "… 7 more lines" in app.text and "fare_8" not in app.text
        await app.press("j", "enter")
        assert "+ fare_8 = 3" in app.text and "old_string" not in app.text


async def test_a_failed_edit_is_marked_and_gives_its_reason(archive):
    failed = edit("fares.py", "fare = 2", "fare = 3", result="No such text.", failed=True)
    async with run_app(archive) as app:
        await open_in_reader(app, coding_chat(failed))
        assert "Edit fares.py failed" in app.text and "+1" not in app.text
        await app.press("j", "enter")
        assert "No such text." in app.text and "+ fare = 3" in app.text


async def test_a_command_has_its_exit_status_and_unfolds_to_its_output(archive):
    output = "Exit code 2\n\x1b[31m3 failed\x1b[0m\x07"
    async with run_app(archive) as app:
        await open_in_reader(app, coding_chat(call("Bash", output, True, command="make test")))
        assert "$ make test exit 2" in app.text and "3 failed" not in app.text
        await app.press("j", "enter")
        assert "$ make test" in app.text and "│ 3 failed␇" in app.text


async def test_a_folded_round_lists_the_files_that_it_did_change(archive):
    chat = coding_chat(
        edit("fares.py", "a", "b"),
        edit("fares.py", "b", "c\nd"),
        edit("missing.py", "a", "b", failed=True),
        write("notes.md", "Higher.\n"),
    )
    async with run_app(archive) as app:
        await open_in_reader(app, chat)
        assert "fares.py +3 −2" in app.text and "notes.md +1 new" in app.text
        assert "missing.py" not in app.text


async def test_a_match_that_the_drawing_leaves_out_is_shown_in_the_call(archive):
    chat = coding_chat(call("Bash", command="ls", description="Look for the timetable"))
    async with run_app(archive) as app:
        await open_in_reader(app, chat)
        await app.press("/")
        await app.type("timetable", "enter")
        assert "description: Look for the timetable" in app.text


def test_lines_are_numbered_in_their_own_side_of_the_diff():
    hunk = Hunk((" a", "-b", "-c", "+d", " e"), old_start=10, new_start=20)
    assert [line.number for line in numbered_lines(hunk)] == [20, 11, 12, 21, 22]
    assert {line.number for line in numbered_lines(Hunk(hunk.lines))} == {0}


def test_the_part_of_a_line_that_changed_is_highlighted(theme):
    _, added = numbered_lines(Hunk(("-fare = base * 2  # euros", "+fare = base * 35  # euros")))
    (text,) = format_diff_line(added, 0, 60, theme)
    spans = [span for span in text.spans if span.style == theme.added_words]
    assert [text.plain[span.start : span.end] for span in spans] == ["35"]


def test_a_long_line_is_wrapped_whole_and_its_controls_are_shown(theme):
    (line,) = numbered_lines(Hunk(("+" + "渡し" * 30 + "\x1b[2J",), 0, 7))
    texts = format_diff_line(line, 3, 41, theme)
    assert {text.cell_len for text in texts} == {41}
    assert "".join(text.plain[6:].rstrip() for text in texts) == "渡し" * 30 + "␛[2J"


@pytest.mark.parametrize(
    ("width", "shown"), [(30, "src/ferry/fares.py"), (17, "…/ferry/fares.py"), (9, "fares.py")]
)
def test_a_long_path_keeps_its_name(theme, width, shown):
    assert path_text("src/ferry/fares.py", width, theme).plain == shown


def test_a_diff_is_readable_in_every_theme_and_in_a_users_own():
    palettes = list(load_themes().palettes.values())
    palettes.append(replace(load_themes().palettes["light"], background="#fdf0d0"))
    for palette in palettes:
        theme = ThemeStyles(palette)
        page = Color.parse(palette.background).brightness
        assert theme.added.bgcolor != theme.removed.bgcolor
        for style in (theme.added, theme.removed, theme.added_words, theme.removed_words):
            text = Color.from_rich_color(style.color).brightness
            tint = Color.from_rich_color(style.bgcolor).brightness
            assert abs(tint - page) < 0.3 < abs(tint - text)
