"""Nothing but a deliberate yes approves: in the agent's chat, in dialogs and in line mode."""

import threading
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import psutil
import pytest

from fieldterm.agent import decisions
from fieldterm.agent.providers.models import Model
from fieldterm.engine import protocol as p
from fieldterm.screens import typeahead
from fieldterm.screens.agent.jobs import models_with_consent
from fieldterm.screens.builds.review import ReviewScreen
from fieldterm.voice import messages as m
from fieldterm.voice import talk_key
from tests.agent.provider_server import ModelReply
from tests.cli.test_ask import FIELDTERM, Terminal
from tests.screens.builds.test_builds import change_a_fare
from tests.screens.driver import run_app, run_workspace, wait_for_text

QUESTION = "Let run_box run code?"


@pytest.fixture
def skip_reading_time(monkeypatch):
    """The guard's clock all but stands still until this is called."""
    skipped = [0.0]
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + sum(skipped))
    monkeypatch.setattr(decisions, "READING_SECONDS", 1000)
    monkeypatch.setattr(typeahead, "time", clock)
    return lambda: skipped.append(1001)


@pytest.fixture
def transcribe(monkeypatch):
    """Stands in for the transcriber's process, which answers only when this is called."""
    monkeypatch.setattr(talk_key, "_REPEATS_WITHIN", 0)
    monkeypatch.setattr(talk_key.TalkKey, "dictation", SimpleNamespace(send=lambda command: None))

    def answer(app, text):
        talk = app.app.dictation.talk_key
        talk._on_event(m.Heard(min(talk.waiting), text))

    return answer


@pytest.fixture
def chat_at_approval(archive, boxes, provider):
    """A chat at the question whether Kite may run. `typed_ahead` is in the field before it."""

    @asynccontextmanager
    async def chat(typed_ahead=""):
        boxes.new("Kite", "'aloft'")
        go = threading.Event()
        provider.will(ModelReply("Looking", [("run_box", {"box": "Kite"})], wait=go), "Turn over.")
        model = {"model": "openai/any", "api_base": provider.base("openai")}
        async with run_workspace(archive, boxes, **model) as app:
            await app.press("A")
            await app.pilot.press(*"Fly", "enter")
            await wait_for_text(app, "Looking")
            await app.pilot.press(*typed_ahead)
            go.set()
            await wait_for_text(app, QUESTION)
            yield app

    return chat


def has_run(boxes):
    return boxes.box("Kite").state != "idle"


def is_approval_pending(boxes):
    return boxes(p.ReadChat("")).status.approval is not None


@pytest.mark.parametrize(
    "text",
    ["yes?", "yes, but not Clean", "yesterday's", "y n", "no, go ahead", "1.5", "ok", "always ask"],
)
def test_an_ambiguous_answer_is_no_decision(text):
    assert decisions.parse_decision(text) is None


@pytest.mark.parametrize(
    ("typed", "runs"), [("y", True), ("1", True), ("Yes, go ahead.", True), ("n", False)]
)
async def test_a_plain_answer_decides_and_is_no_message(
    chat_at_approval, boxes, provider, typed, runs
):
    async with chat_at_approval() as app:
        await app.pilot.press(*typed, "enter")
        await wait_for_text(app, "Turn over.")
        assert [b.text for b in app.screen.live.chat.branch() if b.kind == "user"] == ["Fly"]
    assert has_run(boxes) == runs


async def test_a_sentence_refuses_with_its_reason(chat_at_approval, boxes, provider):
    async with chat_at_approval() as app:
        await app.pilot.press(*"yes, but not Kite")
        await wait_for_text(app, "enter refuse")
        await app.pilot.press("enter")
        await wait_for_text(app, "Turn over.")
        assert "yes, but not Kite" in app.text
    assert "refused" in provider.sent and "yes, but not Kite" in provider.sent
    assert len(provider.requests) == 2 and not has_run(boxes)


@pytest.mark.parametrize("keys", [["ctrl+t"], ["ctrl+t", "ctrl+t"]], ids=["recording", "ended"])
async def test_enter_waits_for_the_transcript(chat_at_approval, boxes, provider, transcribe, keys):
    async with chat_at_approval() as app:
        await app.pilot.press(*keys, "enter", "enter")
        await wait_for_text(app, "transcribing…")
        assert is_approval_pending(boxes)
        transcribe(app, "No, do not run that.")
        await wait_for_text(app, "Turn over.")
    assert "No, do not run that." in provider.sent and not has_run(boxes)


async def test_enter_after_speech_that_was_not_heard_refuses(chat_at_approval, boxes, transcribe):
    async with chat_at_approval() as app:
        await app.pilot.press("ctrl+t", "enter")
        transcribe(app, "")
        assert is_approval_pending(boxes)
        await app.pilot.press("enter")
        await wait_for_text(app, "Turn over.")
    assert not has_run(boxes)


@pytest.mark.parametrize("typed_ahead", ["", "y"])
async def test_keys_typed_ahead_do_not_approve(
    chat_at_approval, boxes, skip_reading_time, typed_ahead
):
    async with chat_at_approval(typed_ahead) as app:
        if typed_ahead:
            skip_reading_time()
        await app.pilot.press("enter", "enter", "enter")
        await app.until(lambda: "nothing was approved" in app.messages)
        assert is_approval_pending(boxes)
        skip_reading_time()
        await app.pilot.press("enter")
        await wait_for_text(app, "Turn over.")
    assert has_run(boxes)


@pytest.mark.parametrize("reads", [True, False])
async def test_the_reading_time_starts_again_on_return_however_slow_the_engine(
    chat_at_approval, boxes, skip_reading_time, reads
):
    async with chat_at_approval() as app:
        await app.pilot.press("f2")
        await wait_for_text(app, "f12 agent needs approval")
        skip_reading_time()
        engine = psutil.Process(boxes.pid)
        engine.suspend()
        try:
            await app.pilot.press("f2")
            await wait_for_text(app, QUESTION)
            if reads:
                skip_reading_time()
            await app.pilot.press("y", "enter")
        finally:
            engine.resume()
        await app.until(lambda: "nothing was approved" in app.messages or has_run(boxes))
        assert has_run(boxes) == reads


async def test_a_message_begun_earlier_leaves_the_question_open(
    chat_at_approval, boxes, skip_reading_time
):
    async with chat_at_approval("And be ") as app:
        skip_reading_time()
        await app.pilot.press(*"quick", "enter", "enter")
        await wait_for_text(app, "queued: And be quick")
        assert is_approval_pending(boxes)


@pytest.fixture
def consent(archive, monkeypatch):
    """The app at the question whether archive text may leave, and a list for the outcome."""

    @asynccontextmanager
    async def dialog():
        monkeypatch.setattr(Model, "is_remote", True)
        outcome = []
        async with run_app(archive, model="openai/any", api_base="http://127.0.0.1:9") as app:

            async def ask():
                outcome.append(await models_with_consent(app.app) is not None)

            app.app.start_worker(app.app, ask)
            await wait_for_text(app, "Send text from your archive")
            await app.settle()
            yield app, outcome

    return dialog


@pytest.mark.parametrize("typed", ["", "no", "do not", "yes?", "yes"])
async def test_only_a_plain_yes_consents(consent, typed):
    async with consent() as (app, outcome):
        await app.type(typed, "enter")
        assert outcome == [typed == "yes"] and not app.app.services.settings.allow_remote


async def test_consent_waits_for_the_reader_and_the_transcript(
    consent, skip_reading_time, transcribe
):
    async with consent() as (app, outcome):
        await app.press("up", "enter")
        skip_reading_time()
        await app.press("ctrl+t", "enter")
        assert not outcome
        transcribe(app, "No, do not send it.")
        await app.until(lambda: outcome)
        assert outcome == [False]


async def test_a_review_is_not_approved_by_a_key_typed_ahead(archive, boxes, skip_reading_time):
    change_a_fare(boxes)
    async with run_workspace(archive, boxes) as app:
        boxes(p.ReplayRule("fares"))
        await app.until(lambda: boxes(p.ListStudies()).reviews)  # So that it is the first row.
        await app.press("b")
        await wait_for_text(app, "a new outcome for 'cyclists'")
        await app.press("enter")
        await app.until(lambda: isinstance(app.screen, ReviewScreen))
        await app.press("y")
        assert boxes(p.ListStudies()).reviews
        skip_reading_time()
        await app.press("y")
        assert not boxes(p.ListStudies()).reviews


@pytest.mark.parametrize(
    ("typed_ahead", "answer", "runs", "reason"),
    [("y", "\r", False, ""), ("", "1\r", True, ""), ("", "not Kite\r", False, "not Kite")],
    ids=["unfinished line", "number", "sentence"],
)
def test_line_mode(boxes, provider, typed_ahead, answer, runs, reason):
    boxes.new("Kite", "'aloft'")
    go = threading.Event()
    provider.will(ModelReply("Looking", [("run_box", {"box": "Kite"})], wait=go), "Turn over.")
    model = "--model", "openai/any", "--api-base", provider.base("openai")
    terminal = Terminal([*FIELDTERM, "chat", "--doc", boxes.folder, *model])
    try:
        terminal.expect("\x1b[?2004h", then="Fly\r")
        terminal.expect("Looking", then=typed_ahead)
        go.set()
        terminal.expect("or never: ", then=answer)
        terminal.expect("Turn over.")
        if typed_ahead:
            terminal.expect("> y")
    finally:
        terminal.process.kill()
    assert has_run(boxes) == runs
    if reason:
        assert reason in provider.sent and len(provider.requests) == 2
