"""The live chat, through the real engine."""

import json
import os
import signal
import threading

import pytest
from textual import events

from fieldterm.chatlog.indexing import catch_up
from fieldterm.engine import protocol as p
from fieldterm.provider_keys import keys_path
from fieldterm.screens.agent.screen import AgentChatScreen
from fieldterm.screens.widgets import block_lines
from fieldterm.screens.workspace.screen import WorkspaceScreen
from fieldterm.settings import load_settings, settings_path
from tests.agent.helpers import COUNTER, KEY
from tests.agent.provider_server import ErrorReply, ModelReply, calls
from tests.screens.driver import (
    LARGE,
    README,
    SMALL,
    matches_snapshot,
    run_app,
    run_workspace,
    wait_for_text,
)
from tests.studies.helpers import TIDES


@pytest.fixture
def model(provider):
    return {"model": "openai/any", "api_base": provider.base("openai")}


async def send(app, text, *, until):
    """Send a message without waiting for the workers, which stay busy during a turn."""
    app.screen.input.set_text(text)
    await app.pilot.press("enter")
    await wait_for_text(app, until)


async def test_a_tool_added_mid_conversation_then_rewind_and_return(
    archive, boxes, provider, model
):
    provider.will(
        "I have no way to count.",
        calls("bump"),
        "Now at one.",
        calls("bump", by=10),
        "Now at eleven.",
    )
    provider.will(calls("bump", by=5), "Now at five.")
    async with run_workspace(archive, boxes, **model) as app:
        await app.press("A")
        await app.type("Can you count?", "enter")
        await wait_for_text(app, "I have no way to count.")
        assert "bump" not in provider.tools

        await app.press("escape", "n")
        await app.type("Counter", "enter")
        app.screen.editor.insert(COUNTER)
        await app.press("ctrl+r", "escape", "A")
        await app.type("Count one", "enter")
        await wait_for_text(app, "Now at one.")
        await app.type("Count ten", "enter")
        await wait_for_text(app, "Now at eleven.")
        await app.type("/count", "enter")
        await wait_for_text(app, "count is 11")

        await app.type("/rewind 2", "enter")
        await wait_for_text(app, "The state of Counter was restored.")
        assert "I have no way" in app.text and "Now at" not in app.text
        assert app.screen.input.text == "Count one"
        assert boxes.run("Peek", "bump(0)", "Counter").state == "ok" and boxes.text("Peek") == "0"
        await app.type(", five times", "enter")
        await wait_for_text(app, "Now at five.")
        assert "eleven" not in provider.sent and "branch 2 of 2" in app.text

        await app.press("tab", "tab", "k")
        assert app.screen.branches.selected.block.text == "Count ten"
        await app.press("enter")
        await wait_for_text(app, "branch 1 of 2")
        assert "Now at eleven." in app.text and "Now at five." not in app.text
        assert boxes.run("Peek").state == "ok" and boxes.text("Peek") == "11"

        await app.press("escape", "escape", "W")
        await app.until(lambda: catch_up(archive) or [c.user_turns for c in archive.chats()] == [4])
        await wait_for_text(app, "Can you count?")


async def test_a_turn_streams_queues_waits_and_stops(archive, boxes, provider, model):
    provider.will(
        ModelReply("Looking around", [("list_boxes", {})], wait=(go := threading.Event()))
    )
    provider.will(ErrorReply(429, retry_after="90"))
    async with run_workspace(archive, boxes, **model) as app:
        await app.press("a")
        await send(app, "Begin", until="Looking around")
        assert "esc stop" in app.text
        await send(app, "And hurry", until="queued: And hurry")
        go.set()
        await wait_for_text(app, "s: waiting to try again (rate limit)")
        assert "And hurry" in provider.sent
        await app.press("escape")
        await wait_for_text(app, "Stopped.")
        assert isinstance(app.screen, AgentChatScreen)
        await app.press("escape")
        assert isinstance(app.screen, WorkspaceScreen)


async def test_approvals_questions_and_undoing_rewound_edits(archive, boxes, provider, model):
    boxes.new("Kite", "'[b]aloft[/b] \x1b[31m'")
    provider.will(calls("run_box", box="Kite"), calls("set_box", box="Kite", code="0"))
    provider.will(
        calls("ask_user", question="Which way?", choices=["North", "South"]), "South it is."
    )
    async with run_workspace(archive, boxes, **model) as app:
        await app.press("a")
        await send(app, "Fly it", until="Let run_box run code?")
        await wait_for_text(app, "[b]aloft[/b]")
        assert "\x1b" not in app.text
        await app.pilot.press("down", "down")
        await app.press("enter")
        await wait_for_text(app, "Which way?")
        assert boxes.box("Kite").state == "idle"
        await app.press("down", "enter")
        await wait_for_text(app, "South it is.")
        await app.press("tab", "g", "r")
        await wait_for_text(app, "Those turns edited Kite")
        await app.press("down", "enter")
        await wait_for_text(app, "Undid the edits to Kite.")
        assert "aloft" in boxes.box("Kite").code and app.screen.input.text == "Fly it"


async def test_a_question_waits_for_an_app_that_comes_back(archive, boxes, provider, model):
    boxes.new("Kite", "'aloft'")
    provider.will(calls("run_box", box="Kite"), "Flown.")
    async with run_workspace(archive, boxes, **model) as app:
        await app.press("A")
        await send(app, "Fly it", until="Let run_box run code?")
    assert boxes(p.Quit(even_if_shared=True)) == ["the chat of the document"]
    async with run_workspace(archive, boxes, **model) as app:
        await app.until(lambda: "needs your approval" in app.messages)
        await app.press("A")
        await wait_for_text(app, "Let run_box run code?")
        await app.press("enter")
        await wait_for_text(app, "Flown.")


async def test_a_killed_engine_shows_the_turn_as_interrupted(archive, boxes, provider, model):
    provider.will(ModelReply("Part of it", wait=threading.Event()))
    async with run_workspace(archive, boxes, **model) as app:
        await app.press("a")
        await send(app, "Begin", until="Part of it")
        os.kill(boxes.pid, signal.SIGKILL)
        await wait_for_text(app, "the engine has stopped")
        assert not app.screen.input.text
        await app.type("/branches", "enter")
        await wait_for_text(app, "Interrupted")
        assert "Part of it" in app.text


async def test_with_no_model_it_says_what_to_do_and_set_up_tests_first(archive, boxes, provider):
    provider.will(ErrorReply(401, "wrong key"), "Hi there.", "Ready.")
    async with run_workspace(archive, boxes) as app:
        await app.press("a")
        assert "No model is set up yet" in app.text
        await app.type("Hello", "enter")
        assert "Set up a model" in app.text
        await app.press("G", "enter", "tab")
        app.screen.fields["server"].value = provider.base("openai")
        await app.press("tab")
        await app.type(KEY, "enter")
        assert "refused the key" in app.text and KEY not in app.text
        assert "under /model" not in app.text and not settings_path().exists()
        await app.press("enter")
        assert "says: Hi there." in app.messages and provider.keys[-1] == f"Bearer {KEY}"
        assert app.screen.input.text == "Hello"
        await app.press("enter")
        await wait_for_text(app, "Ready.")
    assert load_settings().model == "openai/local" and provider.keys[-1] == f"Bearer {KEY}"
    assert KEY in keys_path().read_text() and KEY not in settings_path().read_text()


async def test_keys_that_arrive_before_the_chat_is_drawn_are_its_message(archive, boxes):
    async with run_workspace(archive, boxes) as app:
        app.app.navigator.open_agent_chat("")
        for key in "ire":
            await app.app.on_event(events.Key(key, key))
        await wait_for_text(app, "No model is set up yet")
        await app.settle()
        assert app.screen.input.text == "ire"


async def test_tab_completes_a_command(archive, boxes):
    async with run_workspace(archive, boxes) as app:
        await app.press("a")
        await app.type("/br", "tab")
        assert app.screen.input.text == "/branch" and "list the branches" in app.text
        listed = [line for line in app.text.splitlines() if "to a branch" in line or "list" in line]
        assert listed[0].index("list") == listed[1].index("switch") and "tab complete" in app.text


async def test_one_key_leads_from_a_chat_to_the_archive_and_the_message_waits(archive, boxes):
    async with run_workspace(archive, boxes) as app:
        await app.press("a")
        await app.type("Half a thou")
        assert "f2 archive" in app.text
        await app.press("f2")
        assert len(app.app.screen_stack) == 1
        await app.press("f2")
        assert app.screen.input.text == "Half a thou"


async def test_a_message_does_not_cover_an_approval(demo):
    async with run_app(demo, notifications=True) as app:
        await start_the_tour(app)
        app.app.show_message("Elsewhere, something happened. " * 4)
        await wait_for_text(app, "Elsewhere")
        assert app.screen.query_one("Toast").region.bottom <= app.screen.panel.region.y
        assert "enter choose" in app.text


async def test_a_chat_that_awaits_a_build_says_so_and_wakes(archive, boxes, provider, model):
    (boxes.folder / "readings.txt").write_text("1 2 3")
    boxes.run("Tides", TIDES)
    boxes(p.StartBuild("tides.slow"))
    provider.will(calls("await_builds", attempts=["tides.slow"]), "It is deep.")
    async with run_workspace(archive, boxes, **model) as app:
        await app.press("a")
        await send(app, "Sound it", until="waiting for tides.slow.1…")
        assert "/stop-waiting" in app.text
        (boxes.folder / "go").touch()
        await wait_for_text(app, "It is deep.")
        assert "/stop-waiting" not in app.text


async def start_the_tour(app):
    await app.press("W", "A")
    await app.pilot.press("enter")
    await wait_for_text(app, "Let run_box run code?")
    assert "scripted: no model is called" in app.text


async def test_the_demo_plays_its_tour_from_a_script(demo):
    async with run_app(demo) as app:
        await start_the_tour(app)
        shown = ["gives me log_tide", "Logged 3.4 m, as entry 1", "as entry 2", "holds [3.4, 0.6]"]
        shown += ["Logbook was restored", "holds nothing", "Logged 0.6 m, as entry 1"]
        for words in [*shown, "branch 1 of 2", "holds [3.4, 0.6]"]:
            await app.press("enter")
            await wait_for_text(app, words)
        await app.press("escape", "escape", "W")
        await wait_for_text(app, "Write a tool that logs")
    lines = (demo.folder / "document" / "chats" / "document.jsonl").read_text().splitlines()
    assert {line["model"] for line in map(json.loads, lines) if "model" in line} == {"scripted"}


async def approval(app):
    await start_the_tour(app)
    await app.until(lambda: app.screen.boxes.box and app.screen.boxes.box.name == "Logbook")
    assert app.screen.boxes.display != app.screen.is_narrow


async def rewound(app):
    await start_the_tour(app)
    await app.press(*["enter"] * 7)
    await wait_for_text(app, "branch 2 of 2")
    if not app.screen.is_narrow:
        await app.press("f5", "i")
        assert app.screen.branches.display


@pytest.mark.parametrize(
    ("scene", "size"),
    [(approval, SMALL), (approval, LARGE), (rewound, SMALL), (rewound, README)],
    ids=["approval-80x24", "approval-200x50", "rewound-80x24", "rewound-136x30"],
)
def test_picture(snap_compare, demo, scene, size, monkeypatch):
    """Times vary, so the picture has none."""
    monkeypatch.setattr(block_lines, "format_duration", lambda ms: "")
    monkeypatch.setattr("fieldterm.chatlog.rounds.format_duration", lambda ms: "<1 s")
    assert matches_snapshot(snap_compare, demo, scene, size)


def test_picture_of_the_set_up(snap_compare, demo):
    async def scene(app):
        from fieldterm.screens.agent.model_setup import ModelSetup

        await app.app.push_screen(ModelSetup())
        await app.press("j", "j", "enter")
        assert "$OPENROUTER_API_KEY" in app.text

    assert matches_snapshot(snap_compare, demo, scene, SMALL)
