"""Speech on this machine. Its commands may come from the far side of `fieldterm ssh`."""

import asyncio
import re
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from fieldterm.errors import FieldtermError, describe
from fieldterm.settings import Settings
from fieldterm.voice import playback
from fieldterm.voice import speech_messages as m
from fieldterm.voice.own_voice import OWN_VOICE
from fieldterm.voice.piper_voice import MissingVoiceError
from fieldterm.voice.synthesis import Synthesis

_T = TypeVar("_T")
_MAX_WAITING_UTTERANCES = 64
# Piper, `say` and espeak all take commands or phonemes between double brackets.
_NOT_TEXT = re.compile(r"[\[\]\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def plain_words(text: str) -> str:
    """Return text that a voice can only read out, and cannot take for a command."""
    return " ".join(_NOT_TEXT.sub(" ", text[: m.MAX_UTTERANCE_CHARS]).split())


@dataclass
class _Utterance:
    number: int
    text: str
    wav: asyncio.Task[bytes] | None = None


class LocalSpeaker:
    """Speaks utterances in order. It makes the sound of the next while one is playing."""

    def __init__(self, settings: Settings, emit: m.Emit) -> None:
        self._settings = settings
        self._emit = emit
        self._synthesis = Synthesis(settings.speech_voice)
        self._player = playback.Player(settings.speech_player)
        self._waiting: deque[_Utterance] = deque()
        """The utterance that is being spoken, and then those that follow it."""
        self._speaking: asyncio.Task[None] | None = None
        self._loading: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def is_speaking(self) -> bool:
        return bool(self._waiting)

    def send(self, command: m.Command) -> None:
        if isinstance(command, m.Say):
            self._say(_Utterance(command.utterance, plain_words(command.text)))
        elif isinstance(command, m.StopSpeech):
            self.stop()
        elif not self._settings.speech_command and (not self._loading or self._loading.done()):
            self._loading = self._start_task(self._synthesis.load())

    def stop(self) -> None:
        """Fall silent, and tell the sender of the utterances."""
        if self._waiting:
            self._emit(m.SpeechStopped(self._drop_all()))

    async def close(self) -> None:
        if self._waiting:
            self._drop_all()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._synthesis.close()

    def _say(self, utterance: _Utterance) -> None:
        self._waiting.append(utterance)
        if len(self._waiting) > _MAX_WAITING_UTTERANCES:
            self._emit(m.SpeechFailed(self._drop_all(), "Too much text is waiting to be spoken."))
            return
        self._synthesize_ahead()
        if len(self._waiting) == 1:
            self._speaking = self._start_task(self._speak_all())

    def _drop_all(self) -> int:
        """Stop speaking, and return the number of the newest utterance."""
        newest = self._waiting[-1].number
        for utterance in self._waiting:
            if utterance.wav:
                utterance.wav.cancel()
        self._waiting.clear()
        if self._speaking:
            self._speaking.cancel()
        OWN_VOICE.stopped()
        return newest

    def _synthesize_ahead(self) -> None:
        if self._settings.speech_command:
            return
        for utterance in list(self._waiting)[:2]:
            if utterance.wav is None:
                utterance.wav = self._start_task(self._synthesis.wav_of(utterance.text))

    def _start_task(self, work: Coroutine[None, None, _T]) -> asyncio.Task[_T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget_task)
        return task

    def _forget_task(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        with suppress(asyncio.CancelledError):
            task.exception()  # Only the first failure is reported, by the utterance that meets it.

    async def _speak_all(self) -> None:
        try:
            while self._waiting:
                utterance = self._waiting[0]
                await self._speak(utterance)
                self._waiting.popleft()
                self._synthesize_ahead()
                is_last = not self._waiting
                if is_last:
                    OWN_VOICE.stopped()
                self._emit(m.Spoken(utterance.number))
                if is_last:  # Anything that the event's receiver says has a task of its own.
                    return
        except (FieldtermError, OSError) as error:
            missing = error.name if isinstance(error, MissingVoiceError) else ""
            self._speaking = None
            self._emit(m.SpeechFailed(self._drop_all(), describe(error), missing))

    async def _speak(self, utterance: _Utterance) -> None:
        async def announced_input() -> bytes:
            data = await utterance.wav if utterance.wav else f"{utterance.text}\n".encode()
            OWN_VOICE.started(utterance.text)
            self._emit(m.Speaking(utterance.number))
            return data

        data = self._start_task(announced_input())
        try:
            if utterance.wav:
                await self._player.play(data)
            else:
                await self._run_speech_command(data)
        finally:
            data.cancel()

    async def _run_speech_command(self, text: asyncio.Task[bytes]) -> None:
        """The text goes to the command's stdin, so it is never an option or a shell word."""
        command = playback.configured_command("speech_command", self._settings.speech_command)
        try:
            await playback.run_with_input(command, text)
        except playback.ProgramError as error:
            raise FieldtermError(f"The speech_command {command[0]} failed: {error}") from None


async def announce(settings: Settings, text: str) -> None:
    """Speak one text to its end. Without a voice, nothing happens."""
    ended = asyncio.Event()

    def on_event(event: m.Event) -> None:
        if not isinstance(event, m.Speaking):
            ended.set()

    speaker = LocalSpeaker(settings, on_event)
    try:
        speaker.send(m.Say(0, text))
        await ended.wait()
    finally:
        await speaker.close()
