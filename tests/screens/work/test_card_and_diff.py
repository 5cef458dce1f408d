"""The card and the diff, and the way from each of their lines to its evidence."""

import threading

import pytest

from fieldterm.chatlog.card import Card, ChangedFile
from fieldterm.chatlog.card.build import make_card
from fieldterm.screens.reader.screen import ReaderScreen
from fieldterm.screens.work.card import CardScreen
from fieldterm.screens.work.diff import DiffScreen, DiffView
from fieldterm.screens.work.diff_rows import ChatDiff
from tests.screens.driver import SMALL, matches_snapshot, run_app
from tests.screens.work.helpers import coding_chat, edit, write


async def test_each_line_of_the_preview_opens_its_evidence(demo):
    async with run_app(demo) as app:
        await app.press("tab")
        assert "enter evidence" in app.text
        view = app.screen.preview.card.view
        addresses = [row.content.address for row in view.rows if row.content]
        assert addresses[0] == "u1.b0" and {"a2.b0", "a7.b1"} < set(addresses)
        for address in addresses:
            await app.press("enter")
            assert app.screen.transcript.address == address
            await app.press("escape", "j")


async def test_the_card_is_one_key_from_an_open_chat_and_one_key_back(demo):
    async with run_app(demo) as app:
        await app.press("enter", "i")
        assert isinstance(app.screen, CardScreen) and "4c1e9a7" in app.text
        await app.press("i")
        assert isinstance(app.screen, ReaderScreen)


async def test_cards_are_built_in_a_thread_and_chats_passed_by_are_skipped(demo, monkeypatch):
    may_finish = threading.Event()
    built = []

    def slow_card(archive, chat):
        built.append(chat.info.name)
        assert may_finish.wait(30)
        return make_card(archive, chat)

    monkeypatch.setattr("fieldterm.chatlog.card.build.make_card", slow_card)
    async with run_app(demo) as app:
        pane = app.screen.preview.card
        chats = app.screen.list.items
        for info in chats[:3]:
            pane.show_chat(info)
            await app.until(lambda: built)
        may_finish.set()
        await app.settle()
        assert built == [chats[0].name, chats[2].name]
        assert pane.view.card.name == chats[2].name


async def test_a_long_list_is_folded_to_fit_and_enter_unfolds_it(demo):
    files = [ChangedFile(f"file{number}.py", 2, 1, "a.b0", "c") for number in range(40)]
    async with run_app(demo) as app:
        await app.press("i")
        app.screen.pane.view.show_card(Card(chat="c", name="", title="", source="", files=files))
        await app.press("G")
        assert "file0.py" in app.text and "▸ 28 more" in app.text and "+56 −28" in app.text
        await app.press("enter", "G")
        assert "file39.py" in app.text


async def test_the_diff_opens_at_the_cards_file_and_a_line_opens_its_edit(demo):
    async with run_app(demo) as app:
        await app.press("tab")
        while app.screen.current_path() != "tides/table.py":
            await app.press("j")
        await app.press("=")
        assert app.screen.files.selected.diff.path == "tides/table.py"
        assert "timedelta" not in app.text  # That edit is on an abandoned branch.
        await app.press("]", "enter")
        assert app.screen.transcript.address == "a2.b1"
        await app.press("escape")
        assert isinstance(app.screen, DiffScreen)


async def test_in_the_reader_the_diff_opens_at_the_edit_under_the_cursor(demo):
    async with run_app(demo) as app:
        await app.app.navigator.open_chat("tides/rollover", "a5.b1")
        await app.settle()
        assert "= shows the whole change" in app.text
        await app.press("=")
        assert app.screen.files.selected.diff.path == "tides/calendar.py"


async def test_a_chat_without_edits_has_no_diff_to_open(demo):
    async with run_app(demo, notifications=True) as app:
        await app.app.navigator.open_diff(demo.find("tides/audit").id)
        await app.settle()
        assert "edited no files" in app.messages and len(app.app.screen_stack) == 1


def test_each_line_of_a_joined_diff_leads_to_the_edit_that_wrote_it(archive):
    chat = coding_chat(
        write("fares.py", "adult = 2\nchild = 1\n@@ dog = 0\n"),
        edit("fares.py", "child = 1", "child = 5"),
        edit("fares.py", "adult = 2", "adult = 9"),
    )
    diff = ChatDiff(archive, chat)
    found = {
        row.line.text: diff.edit_of(index).address
        for index, row in enumerate(diff.rows)
        if row.line
    }
    assert found == {"adult = 9": "a.b2", "child = 5": "a.b1", "@@ dog = 0": "a.b0"}


async def test_a_huge_diff_draws_only_the_lines_in_view(archive, monkeypatch):
    drawn = []
    format_row = DiffView.format_row

    def count_row(view, row, width):
        drawn.append(row)
        return format_row(view, row, width)

    monkeypatch.setattr(DiffView, "format_row", count_row)
    content = "".join(f"stop {number}\n" for number in range(50_000))
    diff = ChatDiff(archive, coding_chat(write("stops.txt", content)))
    async with run_app(archive) as app:
        await app.app.push_screen(DiffScreen(diff, None))
        await app.settle()
        await app.press("G")
        assert "50000 + stop 49999" in app.text
        assert len(drawn) < 100


async def card(app):
    await app.press("enter", "i", "j", "j")
    assert app.screen.current_path()


async def diff(app):
    await app.press("enter", "=", "n", "]")
    assert "2 of 6 files" in app.text


async def edits(app):
    await app.press("enter", "]", "j", "enter", "j", "j", "j", "j", "enter")
    assert "│ 12 failed, 29 passed" in app.text


@pytest.mark.parametrize("size", [SMALL, (140, 40)], ids=["80x24", "140x40"])
@pytest.mark.parametrize("scene", [card, diff, edits])
def test_work_screen(snap_compare, demo, scene, size):
    assert matches_snapshot(snap_compare, demo, scene, size)


@pytest.mark.parametrize("theme", ["light", "high-contrast"])
def test_diff_in_theme(snap_compare, demo, theme):
    assert matches_snapshot(snap_compare, demo, diff, SMALL, theme=theme)
