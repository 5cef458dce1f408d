import subprocess
import sys

from fieldterm.lenses.library import Library
from tests.conftest import ROOT
from tests.screens.driver import LARGE, run_app

MARKUP = "<<summary>>\n<<source:u2.b0>>\nThe user wanted no station to have a time zone."


async def open_lens(app):
    library = Library(app.app.services.archive)
    chat = library.open_chat("tides/rollover")
    assert library.save(chat, "mine", MARKUP).ok
    await app.app.navigator.open_lens(f"{chat.info.id}#mine")
    await app.settle()


async def test_a_doubtful_sentence_is_marked_with_its_passage(demo, claims_model):
    async with run_app(demo, LARGE, claims_model=str(claims_model)) as app:
        await open_lens(app)
        await app.until(lambda: "! doubtful: “The user wanted no station" in app.text)
        assert "Give each station" in app.screen.level.warnings["lens:mine.b0"][0]
        assert "closest passage: “" in app.text


async def test_the_download_is_asked_about_and_can_be_declined(demo, home):
    async with run_app(demo) as app:
        await open_lens(app)
        await app.press("!")
        assert "330 MB" in app.text
        await app.press("enter")
        assert app.screen.level.warnings == {"lens:mine.b0": []} and not app.messages
        assert not list(home.rglob("models--*"))


def test_the_app_does_not_import_the_runtime():
    script = "import sys, fieldterm.screens.lenses.viewer; print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    modules = set(ran.stdout.split())
    assert "fieldterm.lenses.claims.worker" in modules and not modules & {"onnx", "onnxruntime"}
