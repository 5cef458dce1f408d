import sys

import pytest

from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock, write_lens
from fieldterm.screens.lenses.ribbon import Ribbon
from fieldterm.screens.reader.screen import ReaderScreen
from tests.screens.driver import LARGE, SMALL, run_app


def rewrite(archive, name, lens, old, new):
    library = Library(archive)
    chat = library.open_chat(name)
    assert library.save(chat, lens, library.read(chat, lens).markup.replace(old, new)).ok


@pytest.mark.parametrize("size", [(50, 20), SMALL, LARGE])
async def test_zoom_from_the_top_lens_to_the_original_message(demo, size):
    async with run_app(demo, size) as app:
        await app.press("enter", "z", "left", "j")
        assert app.screen.transcript.address == "lens:gist.b1"
        await app.press("right")
        assert app.screen.transcript.address == "lens:story.b3"
        await app.press("enter")
        assert app.screen.transcript.address == "u2.b0" and "Give each station" in app.text
        await app.press("o")
        assert isinstance(app.screen, ReaderScreen) and app.screen.transcript.address == "u2.b0"


async def test_work_that_is_cancelled_while_the_columns_change_leaves_them_whole(demo, monkeypatch):
    async with run_app(demo) as app:
        await app.press("enter", "z")
        viewer = app.screen

        def cancel(ribbon):
            app.app.workers.cancel_node(viewer)

        monkeypatch.setattr(Ribbon, "on_unmount", cancel, raising=False)
        await app.press("left")
        assert viewer.transcript.address == "lens:gist.b0" and "slipped a day" in app.text


async def test_the_neighbour_follows_onto_another_branch_and_back(demo):
    async with run_app(demo) as app:
        await app.press("enter", "z", "j", "j")
        chat = app.screen.columns[-1]
        assert chat.band == {"x1.b0", "x2.b0", "x2.b1", "x2.b2"}
        assert "Just subtract" in app.text and "abandoned branch" in app.text
        await app.press("j")
        assert chat.tip == chat.chat.head and "Give each station" in app.text


async def test_the_band_joins_the_columns_and_the_rest_is_dimmed(demo):
    async with run_app(demo, LARGE) as app:
        await app.press("enter", "z", "j")
        lens, chat = app.screen.columns
        ribbon, theme = app.screen.query_one(Ribbon).lines(), app.app.theme_styles
        for column, x in ((lens, 0), (chat, -1)):
            top, bottom = column.band_extent()
            assert all(
                list(line)[x].style.bgcolor == theme.band.bgcolor for line in ribbon[top:bottom]
            )
        colours = {s.text: s.style.color for line in chat.lines() for s in line}
        assert {c for text, c in colours.items() if "Give each" in text} == {theme.faint.color}
        assert {c for text, c in colours.items() if "Found it" in text} == {theme.page.color}


async def test_moving_in_the_chat_finds_the_block_that_cites_it(demo):
    async with run_app(demo, LARGE) as app:
        await app.press("enter", "z", "right", "j")
        assert "'story' does not cite this" in app.text
        await app.press("G", "left")
        assert app.screen.transcript.address == "lens:story.b5"


async def test_ungrounded_details_and_staleness_are_shown(demo):
    rewrite(demo, "tides/rollover", "story", "`by_day`", "`by_week`")
    async with run_app(demo, LARGE) as app:
        await app.press("enter", "z", "left")
        assert "! not in the cited text: by_week" in app.text
        assert "! the cited text has changed" in app.text and "stale" in app.text


async def test_writing_in_the_top_column_puts_a_lens_over_it(demo):
    async with run_app(demo) as app:
        await app.press("enter", "z", "left", "v", "j", "w")
        await app.type("Fixed.", "ctrl+s", "left")
        assert [level.lens for level in app.screen.levels] == ["notes", "gist", "story", ""]
        assert app.screen.columns[1].band == {"lens:gist.b0", "lens:gist.b1"}


async def test_writing_in_the_chat_adds_to_the_lens_on_screen(demo):
    async with run_app(demo) as app:
        await app.press("enter", "z", "right", "j", "w")
        await app.type("It thought.", "ctrl+s", "left")
        assert app.screen.transcript.blocks_at_cursor[0].text == "It thought."


async def test_a_block_is_changed_in_place_or_removed(demo):
    async with run_app(demo) as app:
        await app.press("enter", "z", "G", "c")
        await app.type(" Done.", "ctrl+s")
        assert app.screen.transcript.blocks_at_cursor[0].text.endswith(" Done.")
        await app.press("c", "f7", "backspace", "ctrl+s")
        assert len(app.screen.transcript.rows) == 5


async def test_a_resize_keeps_the_focused_column(demo):
    async with run_app(demo, LARGE) as app:
        await app.press("enter", "z", "left", "right", "right")
        for size in ((40, 10), (8, 4), LARGE):
            await app.pilot.resize_terminal(*size)
            await app.settle()
            assert app.screen.focused is app.screen.columns[-1]
        assert "gist" in app.text and "Gull Point" in app.text


A = LensBlock("summary", "A.", ("u1.b0",))
B = LensBlock("summary", "B.", ("u2.b0",))
C = LensBlock("summary", "C.", ("u2.b0", "u1.b0"))


class Story:
    """The lens `story`, as another process would read and write it."""

    def __init__(self, archive):
        self.library = Library(archive)
        self.chat = self.library.open_chat("tides/rollover")
        self.write(B, C)

    def write(self, *blocks):
        assert self.library.save(self.chat, "story", write_lens(blocks)).ok

    @property
    def texts(self):
        return [block.text for block in self.library.read(self.chat, "story").blocks]


@pytest.mark.parametrize("is_before_opening", [False, True])
async def test_an_edit_goes_to_the_block_that_was_opened(demo, is_before_opening):
    story = Story(demo)
    async with run_app(demo) as app:
        await app.press("enter", "z", "g")
        if is_before_opening:
            story.write(A, B, C)
        await app.press("c")
        story.write(A, B, C)
        await app.type(" Mine.", "ctrl+s")
    assert story.texts == ["A.", "B. Mine.", "C."]


async def test_an_edit_of_a_block_that_is_gone_is_refused_and_kept(demo):
    story = Story(demo)
    async with run_app(demo) as app:
        await app.press("enter", "z", "g", "c")
        story.write(A, C)
        await app.type(" Mine.", "ctrl+s", "ctrl+s")
        assert "Not saved" in app.text and "B. Mine." in app.text
        await app.press("escape", "c")
        assert "changed on disk" in app.messages and "A." in app.text
    assert story.texts == ["A.", "C."]
    assert story.library.unsaved(story.chat, "story").count("B. Mine.") == 1


async def test_a_block_added_while_the_editor_is_open_is_not_lost(demo, tmp_path, monkeypatch):
    story = Story(demo)
    lens_file = story.library.path(story.chat, "story")
    (script := tmp_path / "editor.py").write_text(
        "import pathlib, sys\n"
        "mine = pathlib.Path(sys.argv[1])\n"
        "mine.write_text(mine.read_text().replace('B.', 'Mine.'))\n"
        f"pathlib.Path({str(lens_file)!r}).write_text({write_lens([A, B, C])!r})\n"
    )
    monkeypatch.setenv("EDITOR", f"{sys.executable} {script}")
    async with run_app(demo) as app:
        await app.press("enter", "z", "e")
        assert "changed while you were editing" in app.text and story.texts == ["A.", "B.", "C."]
        await app.press("enter")
    assert story.texts == ["A.", "Mine.", "C."]
