"""Checks that docs/settings.md and the help screen list every setting, colour and key id."""

import re
from pathlib import Path

from msgspec.structs import fields

from fieldterm.screens.keys import all_bindings
from fieldterm.settings import Settings
from fieldterm.theme_files import Palette, load_themes
from tests.screens.driver import run_app

MANUAL = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()


def names_in_first_column(heading):
    """The `names` in the first column of the tables under a heading."""
    section = MANUAL.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\|([^|]+)", section, re.MULTILINE)
    return set(re.findall(r"`(\w+)`", " ".join(first_cells)))


def test_the_manual_lists_exactly_the_settings():
    settings = {field.name for field in fields(Settings)} - {"problems"}
    assert names_in_first_column("All settings") == settings


def test_the_manual_lists_every_theme_and_exactly_their_colours():
    assert names_in_first_column("Themes") == {field.name for field in fields(Palette)}
    assert all(f"`{name}`" in MANUAL for name in load_themes().palettes)


async def test_help_then_tab_shows_every_id_whole_on_a_small_screen(demo):
    assert "`?` and then Tab" in MANUAL
    async with run_app(demo) as app:
        await app.press("?", "tab")
        pages = [""]
        while app.text != pages[-1]:
            pages.append(app.text)
            await app.press("ctrl+d")
        assert set(all_bindings()) <= set(" ".join(pages).split())
        await app.press("g")
        assert "To change a key" in app.text
        await app.press("tab")
        assert "Every chat in your archive" in app.text
