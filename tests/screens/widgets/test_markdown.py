import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldterm.chatlog.text import escape_controls
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.markdown import markdown_lines
from fieldterm.screens.widgets.pictures import picture_lines
from fieldterm.theme_files import SHIPPED, Palette, read_toml

THEME = ThemeStyles(Palette(**read_toml(SHIPPED / "dark.toml")))


def shown(text, width=40):
    return [line.plain.rstrip() for line in markdown_lines(text, width, THEME)]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("# Tides\n**high** and `low`", ["Tides", "", "high and low"]),
        ("3. a\n   - b", ["3. a", "   • b"]),
        ("|a|bb|\n|-|-|\n|ccc|d|", ["a    bb", "───  ──", "ccc  d"]),
        ("[here](http://x.test/a)", ["here (http://x.test/a)"]),
        ("<<you>> <b>x</b> [/bold] &#27;", ["<<you>> <b>x</b> [/bold] &#27;"]),
    ],
)
def test_rendering(text, lines):
    assert shown(text) == lines


def test_code_is_highlighted():
    (line,) = markdown_lines("```python\nreturn x\n```", 40, THEME)
    assert [line.plain[s.start : s.end] for s in line.spans if s.style == THEME.code] == ["return"]


PIECES = [
    "\n",
    "\n\n",
    "- ",
    "> ",
    "```",
    "|",
    "|-|-|\n",
    "**",
    "`",
    "\t",
    " ",
    "word",
    "漢",
    "\x1b",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.integers(24, 60))
def test_any_markdown_fits_and_holds_no_control_character(text, width):
    for line in markdown_lines(escape_controls(text), width, THEME):
        line.rstrip()
        assert line.cell_len <= width
        assert not re.search("[\x00-\x1f]", line.plain)


def test_bytes_that_are_no_picture_draw_nothing():
    assert picture_lines(b"\x89PNG\r\n\x1a\nbroken", 20, 5, "#000000") == []
