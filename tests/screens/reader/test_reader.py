import sys

import pytest

from fieldterm.chatlog.model import Block
from fieldterm.screens.archive.screen import ArchiveScreen
from fieldterm.screens.lenses.viewer import LensViewer
from fieldterm.screens.reader.screen import ReaderScreen
from fieldterm.screens.widgets import block_lines
from tests.claude_logs import ClaudeLog
from tests.screens.driver import LARGE, SMALL, open_in_reader, run_app
from tests.support import make_chat


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_the_cursor_walks_every_row_and_stays_in_view(demo, size):
    async with run_app(demo, size) as app:
        await app.press("enter")
        transcript, seen = app.screen.transcript, set()
        for _ in range(40):
            seen.add(transcript.cursor)
            assert "▌" in app.text
            await app.pilot.press("j")
        assert seen == set(range(len(transcript.rows)))


async def test_a_round_unfolds_into_its_calls_and_folds_again(demo):
    async with run_app(demo) as app:
        await app.press("enter", "j", "j")
        rows = len(app.screen.transcript.rows)
        await app.press("enter")
        assert len(app.screen.transcript.rows) == rows + 3 and "a1.b3" in app.text
        await app.press("space")
        assert len(app.screen.transcript.rows) == rows


async def test_switching_branch_lands_on_the_first_block_that_differs(demo):
    async with run_app(demo, LARGE) as app:
        await app.press("enter", "b")
        assert app.screen.transcript.address == "x1.b0"
        assert app.screen.branches.selected.block.address == "x1.b0"
        await app.press("b")
        assert app.screen.transcript.address == "u2.b0"
        assert "branch 1 of 2, current" in app.text


async def test_find_crosses_branches_and_escape_ends_it_before_leaving(demo):
    async with run_app(demo) as app:
        await app.press("enter", "/")
        await app.type("7 HOURS", "enter")
        assert app.screen.transcript.address == "a1.b4"
        await app.press("n")
        assert app.screen.transcript.address == "x1.b0"
        await app.press("N", "escape")
        assert app.screen.transcript.address == "a1.b4" and "match" not in app.text
        await app.press("/")
        await app.type("walrus", "enter")
        assert "'walrus' is not in this chat" in app.messages
        await app.press("escape")
        assert isinstance(app.screen, ArchiveScreen)


async def test_go_to_and_copy(demo):
    async with run_app(demo) as app:
        await app.press("enter", "a")
        await app.type("x1.b0", "enter", "y")
        assert app.app.clipboard.startswith("Just subtract 7 hours")
        await app.press("a")
        await app.type("u2.b0..a2.b6", "enter", "Y")
        assert app.app.clipboard == "u2.b0..a2.b6"
        await app.press("a")
        await app.type("u2.b9", "enter")
        assert "u2.b9: that node has b0 to b0" in app.text


async def test_a_sub_agent_opens_from_its_call(demo):
    async with run_app(demo) as app:
        await app.press("enter", "]", "]", "j")
        assert "s opens the sub-agent" in app.text
        await app.press("s")
        assert app.screen.chat.info.name == "tides/audit"
        await app.press("s")
        assert "No sub-agents" in app.messages


async def test_with_images_off_a_picture_is_its_caption(demo):
    async with run_app(demo, images=False) as app:
        await app.press("enter", "G", "enter")
        assert "▣ image:" in app.text and "▀" not in app.text


async def test_only_rows_in_view_are_laid_out(demo, monkeypatch):
    painted = []
    paint = block_lines.markdown_lines
    monkeypatch.setattr(
        block_lines,
        "markdown_lines",
        lambda text, *rest: painted.append(text) or paint(text, *rest),
    )
    chat = make_chat(("n", None, *(("reply", f"reply {n}") for n in range(20_000))))
    async with run_app(demo) as app:
        await open_in_reader(app, chat)
        await app.press("G", "ctrl+u", "g")
        assert "reply 19999" in painted and len(painted) < 100


async def test_a_tall_block_scrolls_line_by_line_both_ways(demo):
    tall = "\n".join(f"line {n}." for n in range(60))
    async with run_app(demo) as app:
        await open_in_reader(app, make_chat(("n", None, ("user", tall), ("reply", "done"))))
        for key, end in (("j", 1), ("k", 0)):
            seen = ""
            for _ in range(18):
                seen += app.text
                await app.press(key)
            assert all(f"line {n}." in seen for n in range(60))
            assert app.screen.transcript.cursor == end


async def test_a_match_deep_in_a_huge_block_is_shown(demo):
    huge = Block("context", "filler line\n" * 50_000 + "the needle\n" + "after\n" * 9000)
    async with run_app(demo) as app:
        await open_in_reader(app, make_chat(("n", None, ("user", "hi"), huge)))
        await app.press("/")
        await app.type("needle", "enter")
        assert "the needle" in app.text


async def test_an_empty_branch_survives_every_key(demo):
    async with run_app(demo) as app:
        await open_in_reader(app, make_chat(("n", None)))
        await app.press(*"jkGg][vwYny", "enter", "pagedown", "tab", "j", "tab")
        assert isinstance(app.screen, ReaderScreen) and app.screen.transcript.address is None


async def test_marking_a_range_writes_a_lens_block_over_it(demo):
    async with run_app(demo) as app:
        await app.press("j", "enter", "v", "j", "w")
        await app.type("Quoting <<you>>", "escape", "w")
        await app.type(" safely.", "ctrl+s")
        chat = app.screen.chat
        (block,) = app.app.services.library.read(chat, "notes").blocks
        assert block.text == "Quoting <<you>> safely."
        assert chat.resolve(block.sources[0])[0].address == chat.branch()[0].address
        assert app.screen.transcript.mark is None


async def test_a_refused_block_keeps_its_text_and_says_why(demo):
    async with run_app(demo) as app:
        await app.press("enter", "w")
        await app.type("Kept.", "tab")
        await app.type("no good", "ctrl+s")
        assert "Kept." in app.text and "no good" in str(app.screen.query_one("#problems").content)


async def test_a_draft_opens_in_the_viewer_and_asks_before_replacing(demo):
    async with run_app(demo) as app:
        await app.press("enter", "d")
        await app.type("trouble", "enter")
        assert isinstance(app.screen, LensViewer) and app.screen.levels[0].lens == "trouble"
        await app.press("escape", "d")
        await app.type("trouble", "enter")
        assert "There is a lens 'trouble'" in app.text


async def test_a_long_draft_opens_under_an_overview_but_spares_one_that_was_written(
    archive, home, run
):
    log = ClaudeLog()
    for plank in range(50):
        reply = f"Plank {plank} is fastened. " + "The copper nails held well in the oak. " * 60
        log.turn(f"Fasten plank {plank} of the hull.", reply)
    run("index", log.write(home))
    async with run_app(archive, demo=False) as app:
        await app.press("enter", "d", "enter")
        assert [level.lens for level in app.screen.levels] == ["overview", "storyline", ""]
        overview, storyline, _ = (level.chat for level in app.screen.levels)
        assert app.screen.level_index == 0 and len(overview.branch()) <= 30 < len(
            storyline.branch()
        )
        mine = "<<summary>>\n<<source:lens:storyline.b0>>\nA boat gets her planks."
        assert app.app.services.library.save(storyline, "overview", mine).ok
        await app.press("escape", "d", "enter", "enter")
        assert [level.lens for level in app.screen.levels] == ["storyline", ""]
        assert "gets her planks" in app.app.services.library.read(storyline, "overview").markup
        await app.press("d", "enter")
        assert "There is a lens 'overview'" in app.text


async def test_editor_text_that_is_refused_is_kept_with_the_saved_lens(demo, tmp_path, monkeypatch):
    def editor(change):
        script = tmp_path / "editor.py"
        opening = "import sys, pathlib\np = pathlib.Path(sys.argv[1])\n"
        script.write_text(f"{opening}p.write_text(p.read_text(){change})")
        monkeypatch.setenv("EDITOR", f"{sys.executable} {script}")

    async with run_app(demo) as app:
        await app.press("enter")
        library, chat = app.app.services.library, app.screen.chat
        saved = library.read(chat, "story").markup
        editor(r" + '<<ai>>\n<<source:gone.b0>>\nMine.\n<<ai>>\nUncited.'")
        await app.press("e", "enter")
        assert "2 problems" in app.text and "gone.b0" in app.text
        await app.press("escape")
        assert library.read(chat, "story").markup == saved
        editor(r".replace('gone.b0', 'u1.b0').replace('<<ai>>\nUncited.', '')")
        await app.press("e", "enter")
        assert library.read(chat, "story").blocks[-1].text == "Mine."
        assert library.unsaved(chat, "story") is None
        monkeypatch.setenv("EDITOR", "no-such-editor")
        await app.press("e", "enter")
        assert "$EDITOR names 'no-such-editor'" in app.messages
