import json

import pytest

from fieldterm.screens.archive.screen import ArchiveScreen
from fieldterm.screens.lenses.viewer import LensViewer
from fieldterm.screens.reading.reader import ReaderScreen
from tests.screens.driving import LARGE, running


def export(path, title, text):
    message = {"author": {"role": "user"}, "content": {"content_type": "text", "parts": [text]}}
    mapping = {"q": {"id": "q", "parent": None, "message": message}}
    path.write_text(json.dumps([{"id": path.stem, "title": title, "mapping": mapping}]))
    return path


async def test_enter_lands_on_the_match_on_an_abandoned_branch(demo):
    async with running(demo) as app:
        await app.type('/"just subtract"', "enter")
        assert isinstance(app.screen, ReaderScreen)
        assert app.screen.transcript.address == "x1.b0"
        assert "abandoned" in app.text
        lines = app.screen.transcript.lines()
        lit = "".join(s.text for line in lines for s in line if s.style.reverse)
        assert lit == "Just subtract"


async def test_a_match_inside_a_folded_round_is_unfolded(demo):
    async with running(demo) as app:
        await app.type("/tzdata kind:tool", "enter")
        (block,) = app.screen.transcript.blocks_at_cursor
        assert block.kind == "tool"
        assert "tzdata" in app.text


async def test_the_filter_forgives_a_slip_and_escape_clears_it(demo):
    async with running(demo) as app:
        await app.type("fgreenhuose frost")
        assert [chat.name for chat in app.screen.list.items] == ["greenhouse/frost"]
        await app.press("escape")
        assert len(app.screen.list.items) == 5


@pytest.mark.parametrize("typed", ["foo(", '"', "[/bold]", "a-b OR", "*"])
async def test_any_query_searches(demo, typed):
    async with running(demo) as app:
        await app.type(f"/{typed}")
        assert app.screen.input.value == typed
        assert not app.told


async def test_a_bad_filter_is_explained(demo):
    async with running(demo) as app:
        await app.type("/after:soon")
        assert "after:soon is not a date" in app.text


async def test_the_preview_follows_the_cursor(demo):
    async with running(demo, LARGE) as app:
        await app.press("j", "j")
        assert app.screen.preview.chat.info.name == "greenhouse/frost"


async def test_on_a_narrow_screen_the_preview_is_a_tab(demo):
    async with running(demo) as app:
        assert "Gull Point" not in app.text
        await app.press("tab")
        assert "Gull Point" in app.text and "greenhouse" not in app.text
        await app.press("tab")
        assert "greenhouse" in app.text


async def test_lenses_and_series_open_from_here(demo):
    async with running(demo) as app:
        await app.press("z")
        await app.type("gist", "enter")
        assert isinstance(app.screen, LensViewer) and len(app.screen.levels) == 3
        await app.press("escape", "o")
        await app.type("series:greenhouse/*", "enter")
        assert app.screen.chat.info.user_turns == 4  # Current branches only.
        await app.press("escape", "o")
        await app.type("tides", "enter")
        assert isinstance(app.screen, ArchiveScreen) and "tides/offline" in app.told


async def test_with_no_chats_it_says_where_it_looked_and_offers_the_demo(archive):
    async with running(archive, demo=False) as app:
        await app.until(lambda: "No chats yet" in app.text)
        assert "~/.claude/projects" in app.text and "try the demo" in app.text
        await app.pilot.press("D")
    assert app.app.return_value is True


async def test_paths_are_indexed_by_a_real_process_while_it_runs(archive, tmp_path):
    first = export(tmp_path / "one.json", "Kites", "How long a tail?")
    second = export(tmp_path / "two.json", "Knots", "Which hitch?")
    async with running(archive, demo=False, paths=[first]) as app:
        await app.until(lambda: "Kites" in app.text)
        await app.press("x")
        assert "Indexing is stopped" in app.text
        await app.press("a")
        app.screen.focused.value = str(second)
        await app.press("enter")
        await app.until(lambda: "Knots" in app.text)
        await app.press("a")
        await app.type("/nowhere", "enter")
        assert "no such file" in app.told


async def test_a_path_with_no_chats_is_explained(archive, tmp_path):
    async with running(archive, demo=False, paths=[tmp_path]) as app:
        await app.until(lambda: "No chats in" in app.told)


async def test_progress_says_what_search_does_not_cover(demo):
    from fieldterm.chatlog.indexing import Progress
    from fieldterm.chatlog.indexing.notice import Notice

    async with running(demo) as app:
        app.app.indexer._hear(Notice(Progress("tools", 1, 4)))
        await app.type("/tide")
        assert "Indexing tool output 25%" in app.text
        assert "not searched yet: tool output" in app.text


async def test_chat_text_stays_text(archive, tmp_path):
    from fieldterm.chatlog.indexing import index

    nasty = "[/bold] <<you>> \x1b[31mred\x1b]0;title\x07 [@click=app.quit]x[/]"
    index(archive, [export(tmp_path / "nasty.json", nasty, nasty)])
    async with running(archive, LARGE) as app:
        for keys in ([], ["/", "b", "o", "l", "d"], ["enter"], ["d", "enter"]):
            await app.press(*keys)
            assert "[/bold] <<you>> ␛[31mred␛]0;title␇" in app.text
            assert "\x1b" not in app.text
