"""The talk key in the app and in line mode."""

import asyncio
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fieldterm.settings import settings_path
from fieldterm.voice import messages as m
from fieldterm.voice import talk_key
from tests.agent.helpers import COUNTER
from tests.cli.test_ask import FIELDTERM, Terminal
from tests.engine.helpers import BoxDriver
from tests.screens.driver import SMALL, matches_snapshot, run_app, run_workspace, wait_for_text
from tests.voice.support import raw_audio, recorder_of, speak


@pytest.fixture(autouse=True)
def no_key_repeat_filter(monkeypatch):
    monkeypatch.setattr(talk_key, "_REPEATS_WITHIN", 0)


@pytest.fixture
def voice_settings(whisper, tmp_path):
    """Settings with which each recording is this sentence."""
    audio = raw_audio(speak(tmp_path / "speech.wav"))
    return {
        "voice_model": str(whisper),
        "voice_recorder": recorder_of(tmp_path / "a", audio, False),
    }


async def test_speech_goes_through_a_microphone_and_whisper_into_a_turn(
    archive, document, provider, whisper, microphone, tmp_path
):
    provider.will("Here they are.")
    boxes = BoxDriver(document)
    boxes.run("Counter", COUNTER)
    model = {"model": "openai/any", "api_base": provider.base("openai")}
    async with run_workspace(
        archive, boxes, voice_model=str(whisper), voice_send=True, **model
    ) as app:
        await app.press("A")
        await app.type("Please:", "ctrl+t")
        await wait_for_text(app, "● recording  ··········  0:0")
        playing = asyncio.create_task(asyncio.to_thread(microphone.play, speak(tmp_path / "a.wav")))
        await wait_for_text(app, "recording  ███")
        await playing
        await app.until(lambda: "latest messages" in app.text.splitlines()[-1])
        await app.press("ctrl+t")
        await wait_for_text(app, "Here they are.")
        assert app.app.dictation.talk_key.dictation._hints[:2] == ["Counter", "bump"]
    said = provider.requests[0]["messages"][-1]["content"]
    assert "please: open the settings" in said.lower() and "latest messages" in said


async def test_it_works_in_each_kind_of_field(demo, voice_settings):
    async with run_app(demo, **voice_settings) as app:
        await app.press("ctrl+t")
        await app.until(lambda: app.screen.input.value.endswith("latest messages"))
        await app.press("ctrl+u", "escape", "enter", "ctrl+t")
        assert "text field first" in app.messages
        await app.press("w")
        await app.type("Said:", "ctrl+t")
        await app.until(lambda: "said: open the settings" in app.text.lower())


async def test_escape_discards_and_typed_text_stays(demo, voice_settings, tmp_path):
    endless = voice_settings | {
        "voice_recorder": recorder_of(tmp_path / "b", (tmp_path / "a").read_bytes())
    }
    async with run_app(demo, **endless) as app:
        await app.type("/tide", "ctrl+t")
        await wait_for_text(app, "● recording")
        await app.press("escape")
        assert "recording" not in app.text and app.screen.focused is app.screen.input
        app.app.services.settings.voice_recorder = "no-such-recorder"
        await app.press("ctrl+t")
        await app.until(lambda: "No microphone" in app.messages)
        assert app.screen.input.value == "tide"


@pytest.fixture
def hub(whisper, monkeypatch):
    """Hugging Face's end of the wire, serving the real model under any name."""
    files = {path.name: path.read_bytes() for path in whisper.iterdir()}
    commit, release = "0" * 40, threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def do_HEAD(self):
            name = self.path.partition("?")[0].rpartition("/")[2]
            listed = [
                {"type": "file", "path": n, "size": len(d), "oid": commit} for n, d in files.items()
            ]
            about = {"id": "a/b", "sha": commit, "siblings": [{"rfilename": n} for n in files]}
            data = (
                files.get(name) or json.dumps(listed if "/tree/" in self.path else about).encode()
            )
            self.send_response(200)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            return data

        def do_GET(self):
            data = self.do_HEAD()
            self.wfile.write(data[:40_000_000])
            if len(data) > 40_000_000 and release.wait(60):
                self.wfile.write(data[40_000_000:])

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    yield release
    release.set()
    server.shutdown()


async def test_the_first_download_asks_and_shows_progress(demo, voice_settings, hub, home):
    async with run_app(demo, **voice_settings | {"voice_model": "", "voice_device": "cpu"}) as app:
        await app.press("ctrl+t")
        await wait_for_text(app, "Download the speech model small.en")
        assert not list(home.rglob("models--*"))
        await app.pilot.press("y", "enter")
        await app.until(lambda: any(f"small.en: {size} MB" in app.text for size in range(20, 50)))
        hub.set()
        await app.until(lambda: "is ready" in app.messages)
        await app.press("ctrl+t")
        await app.until(lambda: "settings" in app.screen.input.value)


def test_line_mode_dictates(document, provider, voice_settings):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text(f"voice_recorder = {json.dumps(voice_settings['voice_recorder'])}")
    provider.will("Here they are.")
    model = "--model", "openai/any", "--api-base", provider.base("openai")
    terminal = Terminal([*FIELDTERM, "chat", "--doc", document, *model])
    try:
        terminal.expect("\x1b[?2004h", then="Now\x14")
        terminal.expect("messages", then="\r")
        terminal.expect("Here they are.")
        terminal.expect("\x1b[?2004h", then="/quit\r")
        assert terminal.process.wait(30) == 0
    finally:
        terminal.process.kill()
    assert "now open the settings" in provider.sent.lower()


def test_picture(snap_compare, demo, monkeypatch):
    class Quiet:
        def send(self, command):
            pass

    async def scene(app):
        await app.press("enter", "w")
        await app.type("So far,", "ctrl+t")
        talk = app.app.dictation.talk_key
        talk._on_event(m.Level(talk.recording, 0.6, 7, 120))
        await wait_for_text(app, "0:07 of 2:00")

    monkeypatch.setattr(talk_key.TalkKey, "dictation", Quiet())
    assert matches_snapshot(snap_compare, demo, scene, SMALL)
