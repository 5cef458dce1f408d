"""The talk key, the same in the app and in line mode: what a press means, and what to show."""

import asyncio
import itertools
import math
import socket
import time
from collections.abc import Callable

from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings, is_over_ssh
from fieldterm.voice import messages as m
from fieldterm.voice import relay
from fieldterm.voice.local_dictation import LocalDictation

# Terminals report no release. A held key repeats after a delay, and then quickly.
_FIRST_REPEAT_WITHIN, _RELEASED_AFTER, _REPEATS_WITHIN = 0.75, 0.35, 0.12
_METER_CELLS = 10
_PLAIN_SSH = (
    "Your microphone is on the other side of this SSH connection. Leave, and connect with"
    " `fieldterm ssh HOST` in place of `ssh HOST`: this key then records on your own machine."
)
_clips = itertools.count(1)


class TalkKey:
    def __init__(
        self,
        settings: Settings,
        on_change: Callable[[], None],
        on_answer: Callable[[m.Heard | m.Failed], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings, self._on_change, self._on_answer = settings, on_change, on_answer
        self._dictation: m.Dictation | None = None
        self._clock, self._last_press = clock, -math.inf
        self._release: asyncio.TimerHandle | None = None
        self._level: m.Level | None = None
        self.recording = 0
        """The clip's number."""
        self.waiting: set[int] = set()
        """The clips that have no text yet, that one among them."""
        self.cut_off: set[int] = set()
        """Those that the time limit ended."""

    @property
    def dictation(self) -> m.Dictation:
        """Raises FieldtermError where there is no microphone to reach."""
        if self._dictation is None:
            link = relay.claim_socket()
            if isinstance(link, socket.socket):
                self._dictation = relay.RelayClient(link, self._on_event)
            elif link or (is_over_ssh() and not self._settings.voice_recorder):
                raise FieldtermError(link or _PLAIN_SSH)
            else:
                self._dictation = LocalDictation(self._settings, self._on_event)
        return self._dictation

    def press(self) -> int:
        """Returns the clip's number if this began one, and else 0."""
        gap, self._last_press = self._clock() - self._last_press, self._clock()
        if self.recording and self._settings.voice_hold and gap < _FIRST_REPEAT_WITHIN:
            if self._release:
                self._release.cancel()
            self._release = asyncio.get_running_loop().call_later(_RELEASED_AFTER, self.stop)
        elif self.recording and gap >= _REPEATS_WITHIN:
            self.stop()
        elif gap >= _REPEATS_WITHIN:
            self.dictation.send(m.Start(clip := next(_clips)))
            self.recording, self._level = clip, None
            self.waiting.add(clip)
            self._on_change()
            return clip
        return 0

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
        if (level := self._level) is None:
            return "opening the microphone…"
        lit = round(_METER_CELLS * max(0, min(1, level.level)))
        meter = "█" * lit + "·" * (_METER_CELLS - lit)
        return f"● recording  {meter}  {_minutes(level.seconds)} of {_minutes(level.limit)}"

    def _end_recording(self) -> None:
        if self._release:
            self._release.cancel()
        self.recording, self._release = 0, None
        self._on_change()

    def _on_event(self, event: m.Event) -> None:
        if event.clip not in self.waiting:
            return
        if isinstance(event, m.Level):
            self._level = event if event.clip == self.recording else self._level
        elif isinstance(event, m.Closed):
            self.cut_off |= {event.clip} if event.at_limit else set()
        else:
            self.waiting.remove(event.clip)
            self._on_answer(event)
        if event.clip == self.recording and not isinstance(event, m.Level):
            self._end_recording()
        self._on_change()


def with_leading_space(before: str, text: str) -> str:
    """Dictated text, as it should follow what is already typed."""
    return " " * bool(before and not before[-1].isspace()) + text


def _minutes(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
