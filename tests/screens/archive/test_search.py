import subprocess
import sys

import pytest

from fieldterm.screens.dialogs import Picker
from fieldterm.screens.lenses.viewer import LensViewer
from tests.chatlog.attribution.history import HEIGHT, CodingLog
from tests.claude_logs import ClaudeLog
from tests.conftest import ROOT
from tests.screens.driver import LARGE, run_app


async def test_a_typo_is_forgiven_and_in_a_phrase_its_correction_is_offered(demo):
    async with run_app(demo) as app:
        await app.type("/januray")
        assert app.screen.list.selected.name == "tides/rollover"
        await app.press("ctrl+u")
        await app.type('"januray"')
        assert 'Did you mean "january"?' in app.text
        await app.press("ctrl+r")
        assert app.screen.input.value == '"january"'
        assert app.screen.list.items


async def test_a_hit_in_a_lens_is_previewed_and_opened(demo):
    async with run_app(demo, LARGE) as app:
        library = app.app.services.library
        chat = library.open_chat("tides/rollover")
        library.save(chat, "mine", "<<summary>>\n<<source:x1.b0>>\nA zephyr.")
        await app.type("/zeph")
        assert app.screen.preview.transcript.address == "lens:mine.b0"
        await app.press("enter")
        assert isinstance(app.screen, LensViewer)
        assert app.screen.transcript.address == "lens:mine.b0"


async def test_the_download_is_asked_about_and_can_be_declined(demo):
    async with run_app(demo, embedding_model="invented/model") as app:
        await app.type("/janu", "ctrl+s")
        assert isinstance(app.screen, Picker)
        assert "invented/model" in app.text
        await app.press("enter")
        assert not app.screen.searcher.by_meaning
        assert app.app.services.semantic_search.percent is None
        assert not app.messages


async def test_embedding_shows_progress_and_can_be_stopped(demo, model):
    async with run_app(demo, embedding_model=str(model)) as app:
        await app.pilot.press("/", "ctrl+s")
        await app.until(lambda: "^s stops" in app.text)
        await app.press("ctrl+s")
        assert not app.app.services.semantic_search.is_embedding
        assert "stops" not in app.text


def test_search_by_meaning_keeps_the_model_out_of_the_app(demo, model):
    script = f"""
import asyncio, sys
from fieldterm.chatlog.store import Archive
from tests.screens.driver import run_app

async def drive(archive):
    async with run_app(archive, embedding_model={str(model)!r}) as app:
        await app.type("/croissant sourdough")
        print(any(result.name.endswith("/rye") for result in app.screen.list.items))
        await app.press("ctrl+s")
        print(app.screen.list.selected.name, "meaning" in app.text.splitlines()[1])

with Archive.open() as archive:
    asyncio.run(drive(archive))
print("onnxruntime" in sys.modules)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    before, best, labelled, imported = ran.stdout.split()
    assert (before, labelled, imported) == ("False", "True", "False"), ran.stderr
    assert best.endswith("/rye")


@pytest.fixture
def moorings(run, home):
    """One chat with three moments about buoys and a fork of it, and nine chats with one each."""
    log = ClaudeLog("aaaaaaaa")
    log.turn("Check the moorings.")
    for place in ("north", "south", "west"):
        log.user(f"The buoy in the {place} has drifted.")
        log.reply("It is back.", usage=(10, 5))
    fork = ClaudeLog("bbbbbbbb", start=log.time)
    fork.records = [record | {"sessionId": fork.session} for record in log.records]
    fork.last = log.last
    fork.turn("Now paint the shed.")
    for number in range(9):
        other = ClaudeLog(f"cccccc0{number}")
        other.turn(f"Errand {number}.", "We passed a buoy on the long way over to the far shore.")
        other.write(home)
    log.write(home)
    fork.write(home)
    assert run("index").code == 0
    return log


async def test_moments_are_stepped_through_in_the_list_and_in_the_chat(archive, moorings):
    async with run_app(archive) as app:
        await app.type("/buoy drifted")
        results = app.screen.list.items
        drifted = [result for result in results if "drifted" in result.hits[0].snippet]
        assert drifted == [results[0]]  # The fork's copies are not listed again.
        first, second, third = results[0].hits[:3]
        assert third.snippet not in app.text
        await app.press("ctrl+g", "ctrl+g")
        assert f"› you   {third.snippet}" in app.text and "moment 3 of" in app.text

        await app.press("enter")
        assert app.screen.transcript.address == third.address
        assert app.screen.transcript.matcher.spans("a buoy") == [(2, 6)]
        await app.press("N", "N")
        assert app.screen.transcript.address == first.address
        assert "moment 1 of" in app.text
        await app.press("n")
        assert app.screen.transcript.address == second.address
        await app.press("escape", "N", "enter")
        assert app.screen.transcript.address == second.address


async def test_rows_of_unequal_height_scroll_and_can_be_clicked(archive, moorings):
    async with run_app(archive) as app:
        await app.type("/buoy")
        results = app.screen.list
        await app.pilot.click("#list", offset=(10, 2))
        assert (results.index, results.moment_index) == (0, 1)
        await app.press("G")
        assert results.selected.title in app.text and results.items[0].title not in app.text


async def test_a_search_that_finds_nothing_says_what_to_try(archive, moorings):
    async with run_app(archive) as app:
        await app.type('/"shed buoy"')
        assert "Nothing found." in app.text and "^s  search by meaning" in app.text


async def test_a_file_filter_shows_what_each_edit_changed(archive, run, home):
    log = CodingLog()
    log.append("src/tides.py", HEIGHT)
    log.write(home)
    assert run("index").code == 0
    async with run_app(archive) as app:
        await app.type("/file:tides.py")
        assert "tides.py +3 -0 def height_at(table, minute):" in app.text
