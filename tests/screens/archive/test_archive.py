import json
import re

import pytest

from fieldterm.chatlog.indexing import Progress
from fieldterm.screens.archive.screen import ArchiveScreen
from fieldterm.screens.fuzzy import fuzzy_filter
from fieldterm.screens.lenses.viewer import LensViewer
from fieldterm.screens.reader.screen import ReaderScreen
from tests.screens.driver import LARGE, run_app


def export(path, title, text):
    message = {"author": {"role": "user"}, "content": {"content_type": "text", "parts": [text]}}
    mapping = {"q": {"id": "q", "parent": None, "message": message}}
    path.write_text(json.dumps([{"id": path.stem, "title": title, "mapping": mapping}]))
    return path


async def test_enter_lands_on_the_match_on_an_abandoned_branch(demo):
    async with run_app(demo) as app:
        await app.type('/"just subtract"', "enter")
        assert isinstance(app.screen, ReaderScreen)
        assert app.screen.transcript.address == "x1.b0"
        assert "abandoned" in app.text
        lines = app.screen.transcript.lines()
        lit = "".join(s.text for line in lines for s in line if s.style.reverse)
        assert lit == "Just subtract"


async def test_a_match_inside_a_folded_round_is_unfolded(demo):
    async with run_app(demo) as app:
        await app.type("/tzdata kind:tool", "enter")
        (block,) = app.screen.transcript.blocks_at_cursor
        assert block.kind == "tool"
        assert "tzdata" in app.text


async def test_the_filter_tolerates_a_typo_and_escape_clears_it(demo):
    async with run_app(demo) as app:
        await app.type("fgreenhuose frost")
        assert [chat.name for chat in app.screen.list.items] == ["greenhouse/frost"]
        await app.press("escape")
        assert len(app.screen.list.items) == 5


@pytest.mark.parametrize("typed", ["foo(", '"', "[/bold]", "a-b OR", "*"])
async def test_any_query_searches(demo, typed):
    async with run_app(demo) as app:
        await app.type(f"/{typed}")
        assert app.screen.input.value == typed
        assert not app.messages


async def test_a_bad_filter_is_explained(demo):
    async with run_app(demo) as app:
        await app.type("/after:soon")
        assert "after:soon is not a date" in app.text


async def test_the_preview_follows_the_cursor(demo):
    async with run_app(demo, LARGE) as app:
        await app.press("j", "j")
        assert app.screen.preview.card.view.card.name == "greenhouse/frost"


async def test_on_a_narrow_screen_the_preview_is_a_tab(demo):
    async with run_app(demo) as app:
        assert "Gull Point" not in app.text
        await app.press("tab")
        assert "Gull Point" in app.text and "greenhouse" not in app.text
        await app.press("tab")
        assert "greenhouse" in app.text


async def test_lenses_and_series_open_from_here(demo):
    async with run_app(demo) as app:
        await app.press("z")
        await app.type("gist", "enter")
        assert isinstance(app.screen, LensViewer) and len(app.screen.levels) == 3
        await app.press("escape", "o")
        await app.type("series:greenhouse/*", "enter")
        assert app.screen.chat.info.user_turns == 4  # Current branches only.
        await app.press("escape", "o")
        await app.type("tides", "enter")
        assert "tides/offline" in str(app.screen.query_one("#problems").content)
        await app.press("escape")
        assert isinstance(app.screen, ArchiveScreen)


async def test_with_no_chats_it_says_where_it_looked_and_offers_the_demo(archive):
    async with run_app(archive, demo=False) as app:
        await app.until(lambda: "No chats yet" in app.text)
        assert "~/.claude/projects" in app.text and "try the demo" in app.text
        await app.pilot.press("D")
    assert app.app.return_value is True


async def test_paths_are_indexed_by_a_real_process_while_it_runs(archive, tmp_path):
    first = export(tmp_path / "one.json", "Kites", "How long a tail?")
    second = export(tmp_path / "two.json", "Knots", "Which hitch?")
    async with run_app(archive, demo=False, paths=[first]) as app:
        await app.until(lambda: "Kites" in app.text)
        await app.press("x")
        assert "Indexing is stopped" in app.text
        await app.press("a")
        app.screen.focused.value = str(second)
        await app.press("enter")
        await app.until(lambda: "Knots" in app.text)
        await app.press("a")
        await app.type("/nowhere", "enter")
        assert "no such file" in app.text


async def test_a_path_with_no_chats_is_explained(archive, tmp_path):
    async with run_app(archive, demo=False, paths=[tmp_path]) as app:
        await app.until(lambda: "No chats in" in app.messages)


async def test_progress_says_what_search_does_not_cover(demo):
    from fieldterm.chatlog.indexing import Progress
    from fieldterm.chatlog.indexing.events import IndexEvent

    async with run_app(demo) as app:
        app.app.services.indexer._handle_event(IndexEvent(Progress("tools", 1, 4)))
        await app.type("/tide")
        assert "Indexing tool output 25%" in app.text
        assert "not searched yet: tool output" in app.text


async def test_chat_text_stays_text(archive, tmp_path):
    from fieldterm.chatlog.indexing import index

    nasty = "[/bold] <<you>> \x1b[31mred\x1b]0;title\x07 [@click=app.quit]x[/]"
    index(archive, [export(tmp_path / "nasty.json", nasty, nasty)])
    async with run_app(archive, LARGE) as app:
        for keys in ([], ["/", "b", "o", "l", "d"], ["enter"], ["d", "enter"]):
            await app.press(*keys)
            assert "[/bold] <<you>> ␛[31mred␛]0;title␇" in app.text
            assert "\x1b" not in app.text


async def test_the_longest_chats_can_come_first(demo):
    async with run_app(demo) as app:
        newest = list(app.screen.list.items)
        await app.press("L")
        turns = [chat.user_turns for chat in app.screen.list.items]
        assert turns == sorted(turns, reverse=True) != [chat.user_turns for chat in newest]
        assert "longest first" in app.text
        await app.press("L")
        assert app.screen.list.items == newest


def test_a_word_that_is_there_is_not_treated_as_a_typo():
    names = ["project1", "project2", "project23"]
    assert fuzzy_filter(names, "project2", str) == ["project2", "project23"]
    assert fuzzy_filter(names, "projct", str) == names


async def test_back_from_a_hit_keys_are_commands_and_the_search_is_kept(demo):
    async with run_app(demo) as app:
        await app.type("/day")
        assert "tab list" in app.text
        await app.press("enter", "q", "j")
        assert (app.screen.input.value, app.screen.list.index) == ("day", 1)


async def test_an_empty_archive_offers_only_what_can_be_done(archive):
    async with run_app(archive, demo=False) as app:
        await app.until(lambda: "No chats yet" in app.text)
        foot = app.text.splitlines()[-1]
        assert "a add" in foot and "D demo" in foot and "open" not in foot


async def test_a_refused_answer_can_be_corrected_in_place(demo, tmp_path):
    async with run_app(demo) as app:
        await app.press("#")
        await app.type("sea, oh!", "enter")
        assert "'oh!' is not a tag" in app.text
        await app.press("backspace", "enter")
        await app.until(lambda: "#sea" in app.text and "#oh" in app.text)
        await app.press("E", "down", "enter")
        (tmp_path / "file").touch()
        app.screen.focused.value = str(tmp_path / "file" / "a")
        await app.press("enter")
        await app.until(lambda: app.screen.query("#problems"))
        await app.press("backspace", "backspace", "2", "enter")
        await app.until(lambda: "Wrote" in app.messages)
        assert "tide" in (tmp_path / "file2").read_text()


async def test_asking_explains_itself_before_the_first_question(demo):
    async with run_app(demo) as app:
        await app.press("A")
        assert "The answer cites your chats" in app.text


async def test_a_story_waits_until_the_chats_have_been_read(demo):
    async with run_app(demo) as app:
        indexer = app.app.services.indexer
        indexer.progress = Progress("reading", 1, 4)
        await app.pilot.press("S")
        await app.until(lambda: "once your chats have been read" in app.messages)
        assert "Writing" not in app.text
        indexer.progress = None
        await app.until(lambda: "The chats of tides/" in app.text)


async def test_with_no_lenses_the_story_is_suggested(archive):
    async with run_app(archive) as app:
        await app.press("z")
        assert "Press S on a chat for the story of its project" in app.messages


async def test_a_story_is_titled_in_words_and_shows_the_place_in_it(demo):
    async with run_app(demo) as app:
        await app.press("S")
        await app.until(lambda: "The chats of tides/" in app.text)
        assert re.search(r" 1/\d+ $", app.text.splitlines()[-2])
