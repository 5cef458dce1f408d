"""Errors and their fixes, `input()` and the list of variables, as the workspace shows them."""

import venv

from fieldterm.engine import protocol as p
from tests.notebook.test_magics import make_wheel
from tests.screens.driver import run_workspace, wait_for_text


async def test_an_error_leads_with_my_line_and_keys_go_there_and_connect(archive, boxes):
    boxes.run(
        "Load", "import json\nrows = [3, 1, 2]\ndef parse(text):\n    return json.loads(text)"
    )
    boxes.run("Clean", "n = len(rows)\n\nparse('[red]{')")
    async with run_workspace(archive, boxes) as app:
        await app.press("j")
        await wait_for_text(app, "Load defines rows.")
        assert "f3 connect Load" in app.text
        await app.press("f3")
        await wait_for_text(app, "▸ Clean, line 3: parse('[red]{')")
        assert "▸ Load, line 4" in app.text and "JSONDecodeError" in app.text
        assert "Traceback" in app.text and "/lib/python" not in app.text
        assert "f3" not in app.text and boxes.box("Clean").parents == [boxes.box("Load").id]

        boxes(p.SetCode("Load", "# moved\n" + boxes.box("Load").code))
        await app.press("f8", "enter")
        await app.until(lambda: app.screen.editor.cursor_location[0] == 4)
        assert app.screen.box.name == "Load" and app.screen.focused is app.screen.editor

        await app.press("escape", "v")
        assert "Load   rows   list      3  [3, 1, 2]" in app.text and "3 variables" in app.text
        await app.press("G", "enter")
        assert app.screen.box.name == "Clean"


async def test_input_takes_the_focus_until_the_run_ends(archive, boxes):
    boxes.new("Ask", "import getpass\nname = input('Name? ')\nword = getpass.getpass()")
    boxes.new("Greet", "f'{name}:{len(word)}'", "Ask")
    async with run_workspace(archive, boxes) as app:
        await app.press("j")
        await app.pilot.press("r")  # Its worker lasts as long as the run.
        await wait_for_text(app, "Ask asks  Name?")
        assert "waiting for input" in app.text and app.screen.box.name == "Ask"
        await app.pilot.press("escape")
        await wait_for_text(app, "f3 answer")
        await app.pilot.press("j", "f3", *"dan", "enter")
        await wait_for_text(app, "Ask asks  Password:")
        await app.pilot.press(*"xyz")
        await wait_for_text(app, "•••")
        await app.pilot.press("enter")
        await wait_for_text(app, "'dan:3'")
        assert app.screen.focused is app.screen.boxes and "asks" not in app.text


async def test_a_missing_package_is_installed_from_its_error(archive, boxes, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    boxes(p.SetPython(str(tmp_path / "env")))
    offline = "import os\nos.environ.update(PIP_NO_INDEX='1', UV_OFFLINE='1')\n"
    boxes.run("Tides", offline + "import tidetable\ntidetable.HIGH")
    async with run_workspace(archive, boxes) as app:
        await wait_for_text(app, "f3 install tidetable")
        assert "tidetable is not installed" in app.text
        await app.press("f3")
        assert app.screen.focused.value == "tidetable"
        app.screen.focused.value = str(make_wheel(tmp_path))
        await app.press("enter")
        await wait_for_text(app, "'at noon'")
