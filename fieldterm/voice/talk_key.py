"""The key that starts and stops dictation, and its status line, for the app and for line mode."""

import asyncio
import itertools
import math
import socket
import time
from collections.abc import Callable

from rich.cells import cell_len

from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings, is_over_ssh
from fieldterm.voice import messages as m
from fieldterm.voice import relay
from fieldterm.voice.local_dictation import LocalDictation

# Terminals do not report a key's release, so it is inferred from the key's repeats. A held key
# repeats first after a delay, and then quickly. These are in seconds.
_FIRST_REPEAT_WITHIN = 0.75
_REPEATS_WITHIN = 0.12
_RELEASED_AFTER = 0.35
_METER_CELLS = 10
_PLAIN_SSH_MESSAGE = (
    "Your microphone is on the other side of this SSH connection. Leave, and connect with"
    " `fieldterm ssh HOST` in place of `ssh HOST`: this key then records on your own machine."
)
_clip_numbers = itertools.count(1)


class TalkKey:
    """Turns presses of the key into recordings, and tracks each clip until its text arrives."""

    def __init__(
        self,
        settings: Settings,
        on_change: Callable[[], None],
        on_answer: Callable[[m.Heard | m.Failed], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings = settings
        self._on_change = on_change
        self._on_answer = on_answer
        self._dictation: m.Dictation | None = None
        self._clock = clock
        self._last_press = -math.inf
        self._release_timer: asyncio.TimerHandle | None = None
        self._level: m.Level | None = None
        self._listeners: dict[int, m.Emit] = {}
        self.partial = ""
        """The words so far of the clip that is being recorded."""
        self.recording = 0
        """The number of the clip that is being recorded, or 0."""
        self.waiting: set[int] = set()
        """The clips that have no text yet, including the one that is being recorded."""
        self.cut_off: set[int] = set()
        """The clips that the time limit ended."""

    @property
    def dictation(self) -> m.Dictation:
        """The dictation service. Raises FieldtermError if no microphone can be reached."""
        if self._dictation is None:
            self._dictation = self._connect()
        return self._dictation

    def press(self) -> int:
        """Handle a press. Returns the number of the clip that it started, or 0."""
        now = self._clock()
        gap = now - self._last_press
        self._last_press = now
        if self.recording and self._settings.voice_hold and gap < _FIRST_REPEAT_WITHIN:
            # The key is being held. Stop when its repeats do.
            if self._release_timer:
                self._release_timer.cancel()
            self._release_timer = asyncio.get_running_loop().call_later(_RELEASED_AFTER, self.stop)
            return 0
        if gap < _REPEATS_WITHIN:
            return 0
        if self.recording:
            self.stop()
            return 0
        return self._start_recording()

    def listen(self, on_event: m.Emit, silence: float = 10.0) -> int:
        """Record one utterance without a key, and return its clip's number.

        Its events go to `on_event`, and end with `Heard` or `Failed`.
        """
        clip = next(_clip_numbers)
        self.dictation.send(m.Listen(clip, silence))
        self._listeners[clip] = on_event
        return clip

    def stop_listening(self, end_conversation: bool = False) -> None:
        """Drop what `listen` is recording. No more of its events arrive."""
        if end_conversation and self._dictation:
            self.discard()
            self._dictation.send(m.EndConversation())
        elif self._listeners:
            self.discard()
            self.dictation.send(m.Discard())
        self._listeners.clear()

    def stop(self) -> None:
        if self.recording:
            self.dictation.send(m.Stop())
            self._end_recording()

    def discard(self) -> None:
        if self.waiting:
            self.dictation.send(m.Discard())
            self.waiting.clear()
            self._end_recording()

    async def close(self) -> None:
        if self._dictation:
            await self._dictation.close()

    def status(self) -> str:
        if not self.recording:
            return "transcribing…" if self.waiting else ""
        level = self._level
        if level is None:
            return "opening the microphone…"
        lit = round(_METER_CELLS * max(0, min(1, level.level)))
        meter = "█" * lit + "·" * (_METER_CELLS - lit)
        return f"● recording  {meter}  {_format_time(level.seconds)} of {_format_time(level.limit)}"

    def last_words(self, width: int) -> str:
        """Return as many of the latest words of the recording as fit in this many cells."""
        if not self.recording or width < 2:
            return ""
        words = "".join(filter(str.isprintable, self.partial))
        if cell_len(words) <= width:
            return words
        while cell_len(words) >= width:
            words = words.partition(" ")[2] or words[1:]
        return f"…{words}"

    def _connect(self) -> m.Dictation:
        connection = relay.claim_socket()
        if isinstance(connection, socket.socket):
            return relay.RelayClient(connection, self._on_event)
        if isinstance(connection, str):
            raise FieldtermError(connection)
        if is_over_ssh() and not self._settings.voice_recorder:
            raise FieldtermError(_PLAIN_SSH_MESSAGE)
        return LocalDictation(self._settings, self._on_event)

    def _start_recording(self) -> int:
        clip = next(_clip_numbers)
        self.dictation.send(m.Start(clip, partials=True))
        self.partial = ""
        self.recording = clip
        self._level = None
        self.waiting.add(clip)
        self._on_change()
        return clip

    def _end_recording(self) -> None:
        if self._release_timer:
            self._release_timer.cancel()
        self._release_timer = None
        self.recording = 0
        self._on_change()

    def _on_event(self, event: m.Event) -> None:
        if listener := self._listeners.get(event.clip):
            if isinstance(event, m.Heard | m.Failed):
                del self._listeners[event.clip]
            listener(event)
            return
        if event.clip not in self.waiting or isinstance(event, m.SpeechStarted):
            return
        if isinstance(event, m.Partial):
            if event.clip == self.recording:
                self.partial = event.text
                self._on_change()
            return
        if isinstance(event, m.Level):
            if event.clip == self.recording:
                self._level = event
        elif isinstance(event, m.Closed):
            if event.at_limit:
                self.cut_off.add(event.clip)
        else:
            self.waiting.remove(event.clip)
            self._on_answer(event)
        if event.clip == self.recording and not isinstance(event, m.Level):
            self._end_recording()
        self._on_change()


def with_leading_space(before: str, text: str) -> str:
    """Add a space to dictated text if it would otherwise run into what is already typed."""
    if before and not before[-1].isspace():
        return f" {text}"
    return text


def _format_time(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
