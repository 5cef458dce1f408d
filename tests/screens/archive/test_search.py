import subprocess
import sys

from fieldterm.screens.dialogs import Picker
from fieldterm.screens.lenses.viewer import LensViewer
from tests.conftest import ROOT
from tests.screens.driver import LARGE, run_app


async def test_a_suggested_spelling_can_be_taken(demo):
    async with run_app(demo) as app:
        await app.type("/januray")
        assert "Did you mean january?" in app.text
        await app.press("ctrl+r")
        assert app.screen.input.value == "january"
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
        await app.type("/bakery pastry")
        print(len(app.screen.list.items))
        await app.press("ctrl+s")
        print(app.screen.list.selected.name, "meaning" in app.text.splitlines()[1])

with Archive.open() as archive:
    asyncio.run(drive(archive))
print("onnxruntime" in sys.modules)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    before, best, labelled, imported = ran.stdout.split()
    assert (before, labelled, imported) == ("0", "True", "False"), ran.stderr
    assert best.endswith("/rye")
