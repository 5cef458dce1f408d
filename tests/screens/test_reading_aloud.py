"""The archive by voice, and a lens read aloud."""

import asyncio

from fieldterm.lenses.requests import Citation, RecallResult
from fieldterm.screens.archive.recall import RecallScreen
from fieldterm.screens.archive.spoken_recall import claims_of
from fieldterm.screens.lenses.viewer import LensViewer
from fieldterm.screens.reader.screen import ReaderScreen
from fieldterm.voice.speakable import sentences_of
from tests.screens.driver import run_app, wait_for_text
from tests.voice.speaking import WritingVoice, piper_voice
from tests.voice.support import raw_audio, recorder_of, speak


async def open_story(ui):
    await ui.type("otides/rollover", "enter")
    await ui.press("z", "left", "right")
    assert ui.screen.level.lens == "story"


async def let_speak(ui, voice, condition):
    def release_and_check():
        if condition():
            return True
        voice.release()
        return False

    await ui.until(release_and_check)


def test_an_answer_is_split_at_its_citations():
    first, second = (Citation("chat", address, "name", "") for address in ("a.b0", "a.b1"))
    answer = "It read rows[1] twice. [2][1]\nIt took 9 s. [1] (not in the cited text: 9)\nThe end."
    assert claims_of(RecallResult(answer, [first, second])) == [
        ("It read rows[1] twice.", second),
        ("It took 9 s.\n\nThe cited text does not mention 9.", first),
        ("The end.", None),
    ]


async def test_a_lens_is_read_with_the_cursor_on_each_block_until_a_key(demo, tmp_path):
    voice = WritingVoice(tmp_path, held=True)
    async with run_app(demo, speech_command=voice.command) as ui:
        await open_story(ui)
        first, second, *_ = ui.screen.chat.blocks()
        expected = [*sentences_of(first.text), sentences_of(second.text)[0]]
        await ui.pilot.press("r")
        await wait_for_text(ui, "reading aloud")
        await let_speak(ui, voice, lambda: ui.screen.transcript.address == second.address)
        await ui.until(lambda: voice.said == expected)
        await ui.press("escape")
        assert isinstance(ui.screen, LensViewer) and "reading aloud" not in ui.text
        assert ui.screen.transcript.address == second.address and voice.said == expected

        await ui.pilot.press("r")
        await ui.until(lambda: voice.said == [*expected, expected[-1]])
        await ui.press("r")
        assert not ui.app.speech.narrator.is_speaking


async def test_a_missing_voice_is_offered_once_and_not_fetched_unasked(demo):
    piper_voice()
    async with run_app(demo, speech_player="cat") as ui:
        await open_story(ui)
        await ui.pilot.press("r")
        await wait_for_text(ui, "Download the voice en_US-ljspeech-medium (about 65 MB)")
        await ui.press("enter", "r")
        assert isinstance(ui.screen, LensViewer) and "speak --download" in ui.messages


async def test_the_download_shows_itself_and_can_be_stopped(demo, monkeypatch):
    piper_voice()
    stopped = asyncio.Event()

    async def stalled_download(voice):
        try:
            await asyncio.Future()
        finally:
            stopped.set()

    monkeypatch.setattr("fieldterm.voice.synthesis.download", stalled_download)
    async with run_app(demo, speech_player="cat") as ui:
        await open_story(ui)
        await ui.pilot.press("r")
        await wait_for_text(ui, "Download the voice")
        await ui.pilot.press("down", "enter")
        await wait_for_text(ui, "Downloading en_US")
        await ui.press("escape")
        await ui.until(stopped.is_set)
        assert isinstance(ui.screen, LensViewer) and "ready" not in ui.messages


async def test_a_spoken_question_is_answered_aloud_over_its_evidence(demo, whisper, tmp_path):
    voice = WritingVoice(tmp_path, held=True)
    question = raw_audio(speak(tmp_path / "question.wav", "Why is the date wrong after midnight?"))
    recorder = recorder_of(tmp_path / "audio", bytes(16_000) + question)
    async with run_app(
        demo, speech_command=voice.command, voice_model=str(whisper), voice_recorder=recorder
    ) as ui:
        await ui.pilot.press("f9")
        await wait_for_text(ui, "● listening")
        recall = ui.screen
        await ui.until(lambda: voice.said)
        assert "midnight" in recall.input.value
        claims = claims_of(recall._result)
        assert isinstance(ui.screen, ReaderScreen)
        assert ui.screen.transcript.address == claims[0].citation.address

        await let_speak(ui, voice, lambda: not any(w.group == "ask" for w in ui.app.workers))
        assert voice.said == [part for claim in claims for part in sentences_of(claim.markdown)]
        assert isinstance(ui.screen, RecallScreen) and "listening" not in ui.text

        count = len(voice.said)
        await ui.pilot.press("ctrl+r")
        await ui.until(lambda: len(voice.said) > count)
        await ui.press("x")
        assert isinstance(ui.screen, ReaderScreen) and not ui.app.speech.narrator.is_speaking
