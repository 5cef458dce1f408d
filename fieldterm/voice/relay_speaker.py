"""Speech through the relay of `fieldterm ssh`, as the remote fieldterm sees it."""

import asyncio
from collections.abc import Callable

from fieldterm.voice import speech_messages as m

_DISCONNECTED = "The link to your own machine has closed. Connect again with `fieldterm ssh`."
# A release without speech ignores its commands. The time allows for loading a voice.
_FIRST_ANSWER_SECONDS = 30.0
_NO_ANSWER = "Your own machine did not speak. Its fieldterm may be too old: upgrade it."


class RelaySpeaker:
    def __init__(self, write: Callable[[m.Command], None]) -> None:
        self.emit: m.Emit = lambda event: None
        self._write = write
        self._newest_utterance = 0
        self._is_disconnected = False
        self._has_answered = False
        self._timer: asyncio.TimerHandle | None = None

    def send(self, command: m.Command) -> None:
        loop = asyncio.get_running_loop()
        if isinstance(command, m.Say):
            self._newest_utterance = command.utterance
            if self._is_disconnected:
                loop.call_soon(self._fail, _DISCONNECTED)
            elif not self._has_answered and self._timer is None:
                self._timer = loop.call_later(_FIRST_ANSWER_SECONDS, self._fail, _NO_ANSWER)
        if not self._is_disconnected:
            self._write(command)

    def receive(self, event: m.Event) -> None:
        self._has_answered = True
        self._cancel_timer()
        self.emit(event)

    def disconnect(self) -> None:
        self._is_disconnected = True
        self._fail(_DISCONNECTED)

    async def close(self) -> None:
        self._cancel_timer()

    def _fail(self, message: str) -> None:
        self._cancel_timer()
        self.emit(m.SpeechFailed(self._newest_utterance, message))

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
