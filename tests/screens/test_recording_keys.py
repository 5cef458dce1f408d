"""What the keys and the footer do while the microphone is open."""

from types import SimpleNamespace

from fieldterm.screens.dialogs import Prompt
from fieldterm.voice import messages
from fieldterm.voice.talk_key import TalkKey
from tests.screens.driver import run_app


async def test_enter_ends_a_recording_and_the_meter_covers_no_field(demo, monkeypatch):
    sent = []
    monkeypatch.setattr(TalkKey, "dictation", SimpleNamespace(send=sent.append))
    async with run_app(demo) as app:
        await app.press("o")
        await app.type("a name", "ctrl+t")
        assert "a name" in app.text and "opening the microphone" in app.text.splitlines()[-1]
        await app.press("enter", "enter")
        assert messages.Stop() in sent and "transcribing" in app.text
        assert isinstance(app.screen, Prompt)  # It is not answered before the words arrive.
