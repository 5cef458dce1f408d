"""The end of speech and our own voice, with the real voice detector and a scripted speech model."""

import asyncio

import pytest

from fieldterm.settings import Settings
from fieldterm.voice import local_dictation
from fieldterm.voice import messages as m
from fieldterm.voice.clip import Draft, sounds_finished
from fieldterm.voice.own_voice import OwnVoice, is_echo
from fieldterm.voice.talk_key import TalkKey
from fieldterm.voice.transcriber import Job, Transcriber
from tests.agent.helpers import eventually
from tests.voice.support import raw_audio, recorder_of, speak
from tests.voice.test_dictation import SECOND, listening, noise

CHUNK = len(SECOND) // 10


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    audio = raw_audio(speak(tmp_path_factory.mktemp("speech") / "a.wav"))
    return audio[: len(audio.rstrip(b"\0")) // CHUNK * CHUNK + CHUNK]


class Session:
    """Feeds a transcriber a tenth of a second at a time, and notes when each thing happens."""

    def __init__(self, text="Open it.", is_sure=True, silence=3.0):
        self.text, self.is_sure = text, is_sure
        self.seconds, self.drafts, self.replies = 0.0, [], []
        self.transcriber = Transcriber(self, lambda r: self.replies.append((self.seconds, r)))
        self.transcriber.take(Job(1, start=True, partials=True, silence=silence))

    def draft(self, audio, hints):
        self.drafts.append(self.seconds)
        return Draft(self.text, self.is_sure)

    def transcribe(self, audio, hints):
        return "Checked."

    def feed(self, audio, own=(), at_once=False):
        for start in range(0, len(audio), CHUNK):
            self.seconds += 0.1
            self.transcriber.take(Job(1, audio[start : start + CHUNK], own_sentences=list(own)))
            if not at_once:
                self.work()
        self.work()
        return self

    def work(self):
        while self.transcriber.has_work:
            self.transcriber.work()

    def first(self, field):
        found = [(at, getattr(reply, field)) for at, reply in self.replies]
        return next(((at, v) for at, v in found if v is not None and v is not False), None)


def test_words_come_early_and_the_last_draft_is_made_before_the_end(speech):
    length = len(speech) / len(SECOND)
    session = Session().feed(speech + SECOND * 2)
    ended, text = session.first("text")
    assert text == "Open it." and 0.3 < ended - length < 0.7
    assert session.first("speech_started")[0] < 0.5 and session.first("partial")[0] < 1.5
    assert session.drafts[-1] < ended - 0.2


def test_an_unfinished_sentence_gets_a_longer_pause(speech):
    session = Session("No, because.").feed(speech + SECOND * 1 + speech)
    assert session.first("text") is None
    assert session.feed(SECOND * 2).first("text")


@pytest.mark.parametrize("text", ["Add it to the.", "Well...", "Open it,", "So, um?", "open it"])
def test_what_sounds_unfinished(text):
    assert not sounds_finished(text) and sounds_finished(f"{text} Land?")


def test_a_doubtful_draft_is_made_again(speech):
    assert Session(is_sure=False).feed(speech + SECOND).first("text")[1] == "Checked."


def test_a_backlog_ends_at_the_same_utterance(speech):
    session = Session().feed(speech + SECOND * 2 + speech + SECOND, at_once=True)
    assert session.first("text")[1] == "Open it." and len(session.drafts) == 1


def test_silence_and_noise_end_the_clip_without_asking_the_model():
    session = Session().feed(SECOND + noise(1) + SECOND * 3)
    assert session.first("text") == (pytest.approx(3, abs=0.15), "")
    assert not session.drafts and not session.first("speech_started")


def test_a_sound_without_words_does_not_end_the_listening(speech):
    session = Session("", silence=20).feed(speech + SECOND * 2)
    session.text = "Now."
    assert session.first("text") is None
    assert session.feed(speech + SECOND).first("text")[1] == "Now."


def test_our_own_words_neither_interrupt_nor_answer_nor_count_as_silence(speech):
    own = ["May I open it? Say yes or no."]
    session = Session("Say yes.").feed(speech + SECOND * 4, own)
    assert session.drafts and not session.replies
    session.text = "Wait a moment."
    session.feed(speech + SECOND, own)
    assert session.first("speech_started") and session.first("text")[1] == "Wait a moment."


def test_the_same_words_count_once_we_are_quiet(speech):
    session = Session("Yes.").feed(SECOND, ["Say yes or no."]).feed(SECOND + speech + SECOND)
    assert session.first("text")[1] == "Yes."


def test_an_echo_may_be_misheard_in_part():
    spoken = ["I changed three files.", "Shall I run the tests?"]
    assert is_echo("three miles, shall I run", spoken)
    assert not is_echo("No, do not run anything", spoken)


async def test_the_microphone_waits_for_our_voice_and_is_muted_during_it(
    whisper, speech, tmp_path, monkeypatch
):
    voice = OwnVoice()
    monkeypatch.setattr(local_dictation, "OWN_VOICE", voice)
    async with listening(voice_recorder=recorder_of(tmp_path / "a", speech + SECOND)) as talk:
        voice.started("Something else entirely.")
        talk.send(m.Listen(1))
        for _ in range(20):
            await asyncio.sleep(0)
        assert talk.dictation._timeout is None
        voice.stopped()
        assert "latest messages" in (await talk.answer(1)).text

        talk.send(m.Discard())
        await asyncio.wait([talk.dictation._recording])

        # Our voice starts just as the microphone opens, and is all that it hears.
        talk.dictation._on_microphone = lambda is_open: voice.started("Something else.")
        talk.settings.voice_recorder = recorder_of(tmp_path / "a", speech + SECOND, False)
        talk.send(m.Listen(2))
        assert await talk.answer(2) == m.Heard(2, "")

        talk.settings.voice_headphones = True
        talk.send(m.Listen(3))
        await talk.next(m.SpeechStarted, 3)
        assert "latest messages" in (await talk.answer(3)).text


async def test_the_next_utterance_keeps_the_microphone_and_loses_no_audio(monkeypatch):
    audio, jobs, opened, events = asyncio.Queue(), [], [], []

    async def record(_):
        while True:
            yield await audio.get()

    async def transcribe(self, queue):
        while True:
            jobs.append(await queue.get())

    monkeypatch.setattr(local_dictation.capture, "listen", record)
    monkeypatch.setattr(local_dictation.LocalDictation, "_run_transcriber", transcribe)
    monkeypatch.setattr(local_dictation, "OWN_VOICE", OwnVoice())
    monkeypatch.setattr(local_dictation, "_HANDOVER_SECONDS", 60)
    dictation = local_dictation.LocalDictation(Settings(), events.append, opened.append)
    dictation.send(m.Listen(1))
    await eventually(lambda: opened)
    dictation._end_utterance(1)
    audio.put_nowait(b"ab")
    await eventually(audio.empty)
    dictation.send(m.Listen(2))
    await eventually(lambda: Job(2, b"ab") in jobs)
    assert opened == [True] and m.Closed(1) in events

    monkeypatch.setattr(local_dictation, "_HANDOVER_SECONDS", 0)
    dictation._end_utterance(2)
    await eventually(lambda: opened == [True, False])
    assert events.count(m.Closed(2)) == 1
    await dictation.close()


def test_the_latest_words_fit_and_hold_no_escapes():
    key = TalkKey(Settings(), print, print)
    key.recording, key.partial = 1, "open \x1bthe tide table"
    assert [key.last_words(n) for n in (40, 12, 4, 0)] == [
        "open the tide table",
        "…tide table",
        "…ble",
        "",
    ]
