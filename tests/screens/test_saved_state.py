"""The app comes back where it was, with what had not been sent or saved."""

import json
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from fieldterm.engine import protocol
from fieldterm.folders import data_folder
from fieldterm.screens.app import FieldtermApp
from fieldterm.screens.dialogs import Picker
from fieldterm.screens.saved_state.model import AppState, UnsavedCode, UnsentMessage, WorkspaceView
from fieldterm.screens.saved_state.store import StateStore, take_over_session
from fieldterm.settings import Settings
from tests.engine.helpers import BoxDriver
from tests.screens.driver import SMALL, Driver, wait_for_text


@asynccontextmanager
async def run_and_keep(archive, document=None, is_reconnection=False):
    app = FieldtermApp(archive, Settings(), demo=True, document=document and str(document))
    app.keep_state("session", is_reconnection)
    async with app.run_test(size=SMALL) as pilot:
        driver = Driver(pilot)
        await driver.settle()
        yield driver


def state_files():
    return list((data_folder() / "app-state").iterdir())


def save(store, text):
    store.update(AppState(messages={"": UnsentMessage(text, (0, 0))}))
    store.write()


async def test_the_search_the_lens_and_a_half_written_block_come_back(demo):
    async with run_and_keep(demo) as app:
        await app.press("slash")
        await app.type("tide", "down", "enter", "v", "j", "w")
        await app.type("Half a thought")
        before = [screen.location() for screen in app.app.screen_stack]
    assert [location.screen for location in before] == ["search", "reader", "lens block"]
    assert before[1].mark
    async with run_and_keep(demo) as app:
        await wait_for_text(app, "Half a thought")
        assert [screen.location() for screen in app.app.screen_stack] == before
        await app.press("ctrl+s", "z")
        await app.until(lambda: "zoom in" in app.text or "Zoom out to" in app.text)
        await app.press("enter", "right")
        before = app.screen.location()
    assert before.screen == "lens" and before.level > 0
    assert "Half a thought" not in state_files()[0].read_text()
    async with run_and_keep(demo) as app:
        assert app.screen.location() == before
        await app.press("q", "q", "q")
        assert app.screen.input.value == "tide" and app.screen.list.index == 1


async def test_a_chat_that_has_gone_leaves_the_screen_below(demo):
    async with run_and_keep(demo) as app:
        await app.press("enter")
        chat_id = app.screen.location().subject
    (file,) = state_files()
    file.write_text(file.read_text().replace(chat_id, "no-such-chat"))
    async with run_and_keep(demo) as app:
        assert "cannot be opened again" in app.messages and len(app.app.screen_stack) == 1


def test_a_session_gets_its_own_state_and_a_new_run_the_newest(tmp_path):
    save(StateStore(tmp_path, "first"), "one")
    save(StateStore(tmp_path, "second"), "two")
    assert StateStore(tmp_path, "first").load().messages[""].text == "one"
    assert StateStore(tmp_path / "other").load() == AppState()
    assert StateStore(tmp_path, read_only=True).load() == AppState()
    later = StateStore(tmp_path)
    save(StateStore(tmp_path, "second"), "two again")
    assert later.load().messages[""].text == "two again"
    save(later, "three")
    assert len(state_files()) == 2 and not any("two" in f.read_text() for f in state_files())
    assert {file.stat().st_mode & 0o777 for file in state_files()} == {0o600}


@pytest.mark.parametrize(
    "content", [b"", b"\xff\xfe{", b"[]", b'{"version": 1}', b'{"version": 2}']
)
def test_a_damaged_or_newer_file_is_passed_over_and_kept(tmp_path, content):
    save(StateStore(tmp_path, "bad"), "lost")
    (file,) = state_files()
    file.write_bytes(content)
    store = StateStore(tmp_path)
    assert store.load() == AppState()
    save(store, "new")
    assert file.read_bytes() == content


def test_a_reconnection_ends_the_app_that_the_frozen_link_left_and_no_other(tmp_path):
    program = (
        "import sys; from fieldterm.screens.saved_state import model as m, store as s\n"
        "store = s.StateStore(sys.argv[1], 'ours')\n"
        "unsaved = m.UnsavedCode('x = 1', 'Load', 1)\n"
        "store.update(m.AppState(workspace=m.WorkspaceView('b', unsaved=unsaved)))\n"
        "store.write(); print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], **pipes) as old:
        old.stdout.readline()
        assert take_over_session("another") is None
        assert StateStore(tmp_path).load().workspace == WorkspaceView("b")  # It saves its own.

        (file,) = state_files()
        record = json.loads(original := file.read_text())
        record["owner"]["started"] -= 60  # The process's id has been used again.
        file.write_text(json.dumps(record))
        assert take_over_session("ours") == tmp_path and old.poll() is None

        file.write_text(original)
        assert take_over_session("ours") == tmp_path and old.poll() is not None
    assert StateStore(tmp_path, "ours").load().workspace.unsaved == UnsavedCode("x = 1", "Load", 1)


async def type_without_saving(archive, boxes):
    async with run_and_keep(archive, boxes.folder) as app:
        await wait_for_text(app, "Second")
        await app.press("down", "enter", "down")
        app.screen.action_save = lambda: None  # The link drops before the pause that saves.
        await app.type("my_")
    boxes_now = boxes.client.call(protocol.ListBoxes()).boxes
    assert not any("my_" in box.code for box in boxes_now)
    return boxes_now[1]


async def test_unsaved_code_comes_back_whatever_happened_to_its_box(archive, document):
    boxes = BoxDriver(document)
    boxes.new("First", "pass")
    boxes.new("Second", "a = 1\nb = 2")
    second = await type_without_saving(archive, boxes)
    (file,) = state_files()
    saved = file.read_bytes()

    boxes.client.call(protocol.SetCode(second.id, "theirs = 3"))
    async with run_and_keep(archive, document) as app:
        await wait_for_text(app, "my_b = 2")
        assert app.screen.focused is app.screen.editor
        assert app.screen.editor.cursor_location == (1, 3)
        await app.press("ctrl+s")
        await app.until(lambda: isinstance(app.screen, Picker))  # It asks which version to keep.
        assert boxes.client.call(protocol.ReadBox(second.id)).code == "theirs = 3"

    file.write_bytes(saved)
    boxes.client.call(protocol.DeleteBox(second.id))
    async with run_and_keep(archive, document) as app:
        await wait_for_text(app, "my_b = 2")
        assert "'Second' was deleted" in app.messages
    assert boxes.client.call(protocol.ListBoxes()).boxes[1].code == "a = 1\nmy_b = 2"
