import os
import signal
import sys
from pathlib import Path

import pytest

from fieldterm.engine import protocol as p
from fieldterm.screens.reader.screen import ReaderScreen
from fieldterm.screens.workspace.screen import WorkspaceScreen
from tests.engine.helpers import BoxDriver, is_alive, wait_until
from tests.screens.driver import (
    LARGE,
    README,
    SMALL,
    matches_snapshot,
    run_app,
    run_workspace,
    wait_for_text,
)


async def test_write_run_and_inherit(archive, boxes):
    async with run_workspace(archive, boxes) as app:
        assert "No boxes yet" in app.text
        await app.press("n")
        await app.type("Rate", "enter")
        await app.type("def grow(n):", "enter")
        await app.type("return n * 3", "escape", "N")
        await app.type("Use", "enter")
        await app.type("grow(111)", "ctrl+r")
        await wait_for_text(app, "1 333")
        await app.press("escape")
        assert "✓ Rate" in app.text and "└ ✓ Use" in app.text
        await app.press("k", "enter", "end")
        await app.type(" ", "escape")
        assert "✓*Rate" in app.text and "✓*Use" in app.text
    assert boxes(p.ReadHistory())[-1].who == "you"


async def test_completion_and_signature_come_from_the_live_names(archive, boxes):
    boxes.run("lib", "for n in 'ab': exec(f'def wave_{n}(height, period=12): ...')")
    boxes.new("use", "", "lib")
    async with run_workspace(archive, boxes) as app:
        await app.press("j", "enter")
        await app.type("wa", "tab")
        editor = app.screen.editor
        assert editor.text == "wave_" and "wave_a  wave_b" in app.text
        await app.press("tab", "tab")
        await app.type("(1, ")
        assert editor.text == "wave_b(1, " and "wave_b(height, period=12)" in app.text
        await app.press("enter", "tab")
        assert editor.text.endswith("\n    ")


async def test_a_key_interrupts_a_flood_and_the_screen_goes_on_answering(archive, boxes):
    boxes.new("flood", "while True: print('more and more \\x1b[2J')")
    boxes.new("other", "'calm'")
    async with run_workspace(archive, boxes) as app:
        await app.pilot.press("r")
        await app.until(lambda: any(entry.number < 0 for entry in app.screen.output.entries))
        assert "more and more ␛[2J" in app.text
        await app.pilot.press("j")
        await wait_for_text(app, "'calm'")
        await app.pilot.press("x", "k")
        await wait_for_text(app, "This run was interrupted.")
        await app.press("tab", "g")
        assert "   1 more and more" in app.text


async def test_rename_connect_delete_and_undo(archive, boxes):
    boxes.new("a")
    boxes.new("b")
    async with run_workspace(archive, boxes) as app:
        await app.press("j", "c", "enter", "R")
        await app.type("kid", "enter")
        assert "└ ○ kid" in app.text
        await app.press("k", "d")
        assert boxes.names() == ["kid"]
        await app.press("u", "H")
        assert "undo delete a" in app.text and "a script" in app.text
        await app.press("escape")
        assert "└ ○ kid" in app.text


async def test_an_outside_edit_shows_and_a_conflict_keeps_both(archive, boxes):
    file = Path(boxes.new("a", "first").file)
    async with run_workspace(archive, boxes) as app:
        file.write_text("second")
        await wait_for_text(app, "second")
        await app.press("enter")
        app.screen.editor.insert("mine ")
        file.write_text("third")
        await app.press("escape")
        assert "The box changed while you were editing" in app.text and file.read_text() == "third"
        await app.press("down", "enter")
        assert file.read_text() == "mine second"
        await app.press("u")
        assert app.screen.editor.text == "third"


async def test_text_for_a_box_that_was_deleted_meanwhile_is_kept(archive, boxes):
    boxes.new("a")
    async with run_workspace(archive, boxes) as app:
        await app.press("enter")
        app.screen.editor.insert("precious")
        boxes(p.DeleteBox("a"))
        await app.until(lambda: "Your text is in" in app.messages)
    assert [box.code for box in boxes(p.ListBoxes()).boxes] == ["precious"]


async def test_the_editor_key(archive, boxes, tmp_path, monkeypatch):
    boxes.new("a", "1")
    (script := tmp_path / "editor.py").write_text("import sys; open(sys.argv[1], 'a').write('+1')")
    monkeypatch.setenv("EDITOR", f"{sys.executable} {script}")
    async with run_workspace(archive, boxes) as app:
        await app.press("e")
    assert boxes.box("a").code == "1+1"


async def test_read_only(archive, boxes):
    boxes.new("a", "1")
    async with run_workspace(archive, boxes, read_only=True) as app:
        await app.press("d", "r", "enter", "x", "enter", "tab", "escape")
        assert "read-only" in app.text and "r run" not in app.text
    assert (boxes.box("a").code, boxes.box("a").state) == ("1", "idle")


@pytest.mark.parametrize(("keys", "stays"), [(["enter"], False), (["down", "enter"], True)])
async def test_quitting_asks_about_work_that_is_running(archive, boxes, keys, stays):
    boxes.run("clock", "pass", launch=True)
    boxes.client.close()
    async with run_workspace(archive, boxes) as app:
        await app.press("q", "escape", "q")
        assert "Still running: clock" in app.text
        await app.pilot.press(*keys)
        await app.until(lambda: app.app._exit)
    if stays:
        assert BoxDriver(boxes.folder).box("clock").state == "live"
    else:
        wait_until(lambda: not is_alive(boxes.pid))


async def test_a_killed_engine_is_replaced_and_typed_text_survives(archive, boxes):
    boxes.new("a")
    async with run_workspace(archive, boxes, LARGE) as app:
        await app.press("enter")
        os.kill(boxes.pid, signal.SIGKILL)
        await wait_for_text(app, "the engine has stopped")
        await app.type("6 * 7", "ctrl+r")
        await wait_for_text(app, "1 42")


async def test_one_key_moves_between_archive_and_workspace_and_each_keeps_its_place(demo):
    async with run_app(demo) as app:
        await app.press("enter", "j", "W", "j")
        assert isinstance(app.screen, WorkspaceScreen)
        await app.press("enter", "f2")
        assert isinstance(app.screen, ReaderScreen) and app.screen.transcript.cursor == 1
        await app.press("W")
        assert app.screen.box.name == "By project" and app.screen.focused is app.screen.editor


async def test_a_document_that_cannot_be_opened_says_why_and_stays(archive, tmp_path):
    (tmp_path / "file").touch()
    async with run_app(archive, demo=False, document=str(tmp_path / "file" / "doc")) as app:
        await wait_for_text(app, "The document could not be opened.")
        assert "Starting the engine" not in app.text and "/file" in app.text.replace("\n", "")


async def test_a_refused_name_is_offered_again_and_a_new_box_explains_its_output(archive, boxes):
    async with run_workspace(archive, boxes) as app:
        assert "undo" not in app.text
        await app.press("n")
        await app.type("Rate", "enter")
        assert "What it prints" in app.text
        await app.press("escape", "n")
        await app.type("Rate", "enter")
        await app.until(lambda: app.screen.query("#problems"))
        await app.type("s", "enter")
    assert [box.name for box in boxes(p.ListBoxes()).boxes] == ["Rate", "Rates"]


async def chart(app):
    await app.press("W", "j", "r")
    await wait_for_text(app, "Requests by project")
    assert "✓ Chats" in app.text and "▆ 10" in app.text


async def table(app):
    await app.press("W", "r", "enter")
    await wait_for_text(app, "tides/rollover")


async def error(app):
    await app.press("W", "n")
    await app.type("Waves", "enter")
    app.screen.editor.insert(
        "import math\nprint('starting')\n"
        "display(chart([math.sin(n / 5) for n in range(60)], 'line', 'A wave'))\n1 / 0"
    )
    await app.press("ctrl+r", "escape", "tab")
    await wait_for_text(app, "ZeroDivisionError")


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "200x50"])
@pytest.mark.parametrize("scene", [chart, table, error])
def test_picture(snap_compare, demo, scene, size):
    assert matches_snapshot(snap_compare, demo, scene, size)


def test_picture_for_the_readme(snap_compare, demo):
    assert matches_snapshot(snap_compare, demo, chart, README)
