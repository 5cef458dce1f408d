"""The talk key in line mode. Its event loop is its own, so the model stays warm between prompts."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings

from fieldterm.chatlog.text import one_line
from fieldterm.cli.shared.command import warn
from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings
from fieldterm.voice import messages as m
from fieldterm.voice.talk_key import TalkKey, with_leading_space


class LineDictation:
    def __init__(
        self, session: PromptSession[str], settings: Settings, hints: Callable[[], list[str]]
    ) -> None:
        self._session, self._settings, self._hints = session, settings, hints
        self._talk = TalkKey(settings, session.app.invalidate, self._answered)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        session.key_bindings = keys = KeyBindings()
        session.message = lambda: f"{self._talk.status()} > ".lstrip()
        session.app.min_redraw_interval = 0.05
        keys.add("c-t")(lambda event: self._soon(self._press))
        is_busy = Condition(lambda: bool(self._talk.waiting))
        keys.add("escape", filter=is_busy, eager=True)(lambda event: self.discard())
        keys.add("enter", filter=is_busy)(lambda event: self._soon(self._talk.stop))

    def discard(self) -> None:
        self._soon(self._talk.discard)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._talk.close(), self._loop).result()

    def _soon(self, work: Callable[[], None]) -> None:
        self._loop.call_soon_threadsafe(work)

    def _press(self) -> None:
        try:
            if self._talk.press():
                self._talk.dictation.send(m.Hints(self._hints()))
        except (FieldtermError, OSError, sqlite3.Error) as error:
            self._answered(m.Failed(0, str(error)))

    def _answered(self, answer: m.Heard | m.Failed) -> None:
        app, is_cut_off = self._session.app, answer.clip in self._talk.cut_off

        def land() -> None:
            buffer = self._session.default_buffer
            if isinstance(answer, m.Heard) and (text := one_line(answer.text, 100_000)):
                buffer.insert_text(with_leading_space(buffer.document.text_before_cursor, text))
                if is_cut_off:
                    run_in_terminal(lambda: warn("The recording reached its time limit."))
                elif self._settings.voice_send:
                    buffer.validate_and_handle()
            else:
                words = answer.message if isinstance(answer, m.Failed) else "No speech was heard."
                run_in_terminal(lambda: warn(words))

        with suppress(RuntimeError):  # The prompt has just ended.
            if app.loop and app.context is not None:
                app.loop.call_soon_threadsafe(land, context=app.context.copy())
