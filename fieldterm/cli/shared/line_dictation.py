"""Dictation in `fieldterm chat`."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings

from fieldterm.chatlog.store import StoreError
from fieldterm.chatlog.text import one_line
from fieldterm.cli.shared.command import warn
from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings
from fieldterm.voice import messages as m
from fieldterm.voice.talk_key import TalkKey, with_leading_space

_PARTIAL_CELLS = 30


class LineDictation:
    """Adds the talk key to a prompt.

    It has an event loop in a thread of its own, so the speech model stays loaded between prompts.
    """

    def __init__(
        self, session: PromptSession[str], settings: Settings, get_hints: Callable[[], list[str]]
    ) -> None:
        self._session = session
        self._settings = settings
        self._get_hints = get_hints
        self._talk = TalkKey(settings, session.app.invalidate, self._on_answer)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        session.message = self._prompt
        session.app.min_redraw_interval = 0.05

        keys = KeyBindings()
        keys.add("c-t")(lambda event: self._call_in_loop(self._press))
        is_busy = Condition(lambda: bool(self._talk.waiting))
        keys.add("escape", filter=is_busy, eager=True)(lambda event: self.discard())
        keys.add("enter", filter=is_busy)(lambda event: self._call_in_loop(self._talk.stop))
        session.key_bindings = keys

    def discard(self) -> None:
        self._call_in_loop(self._talk.discard)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._talk.close(), self._loop).result()

    def _prompt(self) -> str:
        parts = [self._talk.status(), self._talk.last_words(_PARTIAL_CELLS), "> "]
        return " ".join(filter(None, parts))

    def _call_in_loop(self, work: Callable[[], None]) -> None:
        self._loop.call_soon_threadsafe(work)

    def _press(self) -> None:
        try:
            if self._talk.press():
                self._talk.dictation.send(m.Hints(self._get_hints()))
        except (FieldtermError, OSError, StoreError) as error:
            self._on_answer(m.Failed(0, str(error)))

    def _on_answer(self, answer: m.Heard | m.Failed) -> None:
        """Pass the answer from our thread to the prompt's."""
        app = self._session.app
        is_cut_off = answer.clip in self._talk.cut_off
        with suppress(RuntimeError):  # The prompt has just ended.
            if app.loop and app.context is not None:
                context = app.context.copy()
                app.loop.call_soon_threadsafe(self._insert, answer, is_cut_off, context=context)

    def _insert(self, answer: m.Heard | m.Failed, is_cut_off: bool) -> None:
        if isinstance(answer, m.Failed):
            _warn_above_prompt(answer.message)
            return
        text = one_line(answer.text, 100_000)
        if not text:
            _warn_above_prompt("No speech was heard.")
            return
        buffer = self._session.default_buffer
        buffer.insert_text(with_leading_space(buffer.document.text_before_cursor, text))
        if is_cut_off:
            _warn_above_prompt("The recording reached its time limit.")
        elif self._settings.voice_send:
            buffer.validate_and_handle()


def _warn_above_prompt(message: str) -> None:
    run_in_terminal(lambda: warn(message))
