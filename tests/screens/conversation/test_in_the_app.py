"""A conversation in the app, with the real engine. The transcriber's end is scripted."""

import shlex

import pytest

from fieldterm.voice import messages as m
from fieldterm.voice.talk_key import TalkKey
from tests.agent.provider_server import calls
from tests.screens.driver import SMALL, matches_snapshot, run_app, run_workspace, wait_for_text


class Transcriber:
    """Answers only the clip that is open, as the real one does."""

    clip = 0

    def send(self, command):
        if isinstance(command, m.Listen | m.Start):
            self.clip = command.clip
        elif isinstance(command, m.Discard | m.EndConversation):
            self.clip = 0

    async def close(self):
        pass

    def hear(self, text):
        clip, self.clip = self.clip, 0
        assert clip, "the microphone is closed"
        self.emit(m.Level(clip, 0.5, 0, 120))
        if text:
            self.emit(m.SpeechStarted(clip))
        self.emit(m.Heard(clip, text))

    async def say(self, app, text):
        await app.until(lambda: self.clip and not app.app.speech.narrator.is_speaking)
        self.hear(text)
        self.hear("")


@pytest.fixture
def person(monkeypatch):
    transcriber = Transcriber()

    def connect(talk_key):
        transcriber.emit = talk_key._on_event
        return transcriber

    monkeypatch.setattr(TalkKey, "_connect", connect)
    return transcriber


async def test_a_job_is_asked_for_approved_and_undone_by_voice(
    archive, boxes, provider, person, tmp_path
):
    boxes.new("Tide", "6 * 7")
    provider.will(
        calls("patch_box", box="Tide", old="7", new="8"),
        calls("run_box", box="Tide"),
        "It is **forty-eight** now.",
    )
    (spoken := tmp_path / "spoken").touch()
    settings = {"model": "openai/any", "api_base": provider.base("openai")}
    settings["speech_command"] = shlex.join(["sh", "-c", f"cat >> {spoken}"])
    async with run_workspace(archive, boxes, **settings) as app:
        await app.pilot.press("ctrl+t")
        await app.until(lambda: app.app.is_dictating and "Ask for anything" in app.text)
        await app.press("escape", "escape")

        await app.pilot.press("f9")
        await wait_for_text(app, "f9 ends")
        person.hear("Delete everything.")
        await wait_for_text(app, "about to send")
        await app.pilot.press("escape")
        await person.say(app, "Make it eight.")
        await app.until(lambda: "Yes or no?" in spoken.read_text())
        assert "It has edits to Tide." in spoken.read_text()
        await person.say(app, "Yes.")
        await app.until(lambda: "It is forty-eight now." in spoken.read_text())
        await app.until(lambda: not app.screen.live.status.activity)
        await person.say(app, "Undo that.")
        await app.until(lambda: "Undid the edits to Tide" in spoken.read_text())
        assert len(provider.requests) == 3 and "Delete everything" not in provider.sent

        assert person.clip
        await app.pilot.press("ctrl+o")
        await wait_for_text(app, "6 * 7")
        assert not person.clip


async def test_without_a_microphone_the_app_says_so_and_typing_works(demo, boxes, whisper):
    settings = {"voice_model": str(whisper), "voice_recorder": "no-such-recorder"}
    async with run_app(demo, document=str(boxes.folder), **settings) as app:
        await app.until(lambda: getattr(app.screen, "workspace", None))
        await app.pilot.press("f9")
        await app.until(lambda: app.messages)
        assert "No microphone" in app.messages
        await app.pilot.press(*"tide")
        assert app.screen.input.text == "tide" and "f9 ends" not in app.text


def test_words_about_to_be_sent(snap_compare, demo, boxes, person):
    async def scene(app):
        await app.until(lambda: getattr(app.screen, "workspace", None))
        await app.pilot.press("f9")
        await wait_for_text(app, "f9 ends")
        person.hear("Chart the [b]tides[/b] for May, and mark each day on which the harbour is")
        person.hear("too shallow to leave before noon.")
        await wait_for_text(app, "about to send")
        await app.settle()
        assert "[b]tides[/b]" in app.text and "before noon." in app.text

    assert matches_snapshot(snap_compare, demo, scene, SMALL, str(boxes.folder))
