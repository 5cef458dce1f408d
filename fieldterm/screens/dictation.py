"""The talk key in the app: the meter, and putting what was heard where the cursor was."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from rich.text import Text
from textual.widgets import Input, TextArea

from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.screens.agent.message_input import MessageInput
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.dialogs import Choice, Consent
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar
from fieldterm.screens.workspace.code_editor import CodeEditor
from fieldterm.voice import local_dictation
from fieldterm.voice import messages as m
from fieldterm.voice.talk_key import TalkKey, with_leading_space

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

Field = Input | TextArea
_PROJECTS_HINTED = 10


class Dictating:
    def __init__(self, app: "FieldtermApp") -> None:
        self._app = app
        self.talk = TalkKey(app.settings, self._show, self._answered)
        self._targets: dict[int, Field] = {}
        self._bar: Bar | None = None
        self._downloading = ""
        self._was_waiting = False
        self._submit_when_heard: Callable[[], None] | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self.talk.waiting or self._downloading)

    def press(self) -> None:
        app = self._app
        try:
            dictation, field = self.talk.dictation, self._field()
            if field is None and not self.talk.recording:
                app.tell("Put the cursor in a text field first, and then talk.")
            elif not self._downloading and (clip := self.talk.press()) and field:
                self._targets[clip] = field
                field.focus()
                app.attempt(app, lambda: self._hint(dictation), group="hints")
        except FieldtermError as error:
            app.clear_notifications()  # A held key would pile them up.
            app.tell(str(error), "warning")

    def discard(self) -> None:
        self._app.workers.cancel_group(self._app, "speech model")
        self._targets.clear()
        self._submit_when_heard = None
        self.talk.discard()

    def finish_then(self, field: Field, submit: Callable[[], None]) -> None:
        """End the recording, and call `submit` once its words are in the field, if any come."""
        if field in self._targets.values():
            self._submit_when_heard = submit
        self.talk.stop()

    def _field(self) -> Field | None:
        """The one with the cursor; or else the screen's own, unless that holds code."""
        screen = self._app.screen
        others = (w for w in screen.focus_chain if not isinstance(w, CodeEditor))
        for widget in (screen.focused, *others):
            if isinstance(widget, Field):
                is_barred = getattr(widget, "read_only", False) or getattr(
                    widget, "password", False
                )
                return None if is_barred else widget
        return None

    async def _hint(self, dictation: m.Dictation) -> None:
        app, words = self._app, list[str]()
        if "engine" in vars(app) and app.engine.is_attached:
            with suppress(FieldtermError):
                words = await app.engine.call(p.ReadVocabulary())
        projects = await app.in_thread(app.archive.recent_projects, _PROJECTS_HINTED)
        dictation.send(m.Hints([*projects, *words]))

    def _answered(self, answer: m.Heard | m.Failed) -> None:
        app, target = self._app, self._targets.pop(answer.clip, None)
        submit, self._submit_when_heard = self._submit_when_heard, None
        if isinstance(answer, m.Failed):
            if answer.missing_model and isinstance(
                self.talk.dictation, local_dictation.LocalDictation
            ):
                app.attempt(app, lambda: self._download(answer.missing_model), "speech model")
            else:
                app.tell(answer.message, "error")
            return
        text, is_cut_off = one_line(answer.text, 100_000), answer.clip in self.talk.cut_off
        field = target if target and target.is_attached else None
        if is_cut_off:
            app.tell("The recording reached its time limit. Press the key to go on.", "warning")
        if not text:
            app.tell("No speech was heard.")
        elif field is None:
            app.tell(f"That field has closed. You said: {text}", "warning")
        elif isinstance(field, Input):  # A name or a query, not a sentence.
            words = with_leading_space(field.value[: field.selection.start], text.removesuffix("."))
            field.replace(words, *sorted(field.selection))
        else:
            row, column = field.cursor_location
            field.insert(with_leading_space(field.document[row][:column], text))
            if app.settings.voice_send and isinstance(field, MessageInput):
                submit = field.action_send
        if submit and text and field and field.screen is app.screen and not is_cut_off:
            submit()

    async def _download(self, model: str) -> None:
        app = self._app
        choices = [Choice(True, "Download it", "speech never leaves this machine")]
        choices.append(Choice(False, "Not now", "the setting voice_model can name a folder"))
        if not await app.push_screen_wait(
            Consent(local_dictation.download_question(model), choices)
        ):
            return

        def progress(megabytes: int) -> None:
            self._downloading = f"downloading {one_line(model, 40)}: {megabytes} MB"
            self._show()

        try:
            await asyncio.sleep(0)  # The question's screen goes first.
            progress(0)
            await local_dictation.download(app.settings, progress)
        finally:
            self._downloading = ""
            self._show()
        app.tell(f"The speech model is ready. Press {app.key_for('app.talk', 'ctrl+t')} and talk.")

    def _show(self) -> None:
        """The meter lies over the top line of whichever screen is in view."""
        if not self._app.screen_stack:
            return
        screen, bar = self._app.screen, self._bar
        if self._was_waiting != bool(self.talk.waiting):
            self._was_waiting = not self._was_waiting
            if isinstance(screen, BaseScreen):
                screen.dictation_changed()
        if bar and not (self.is_busy and bar.parent is screen):
            bar.remove()
            self._bar = None
        if self._bar:
            self._bar.redraw()
        elif self.is_busy:
            self._bar = Bar(self._ends, id=None)
            screen.mount(self._bar.add_class("-meter"))

    def _ends(self, ink: ThemeStyles) -> tuple[Text, Text]:
        talk, app = self.talk, self._app
        words = Text(self._downloading or talk.status(), ink.error if talk.recording else ink.lens)
        keys = f"   {app.key_for('app.talk', 'ctrl+t')} ends" * bool(talk.recording)
        escape = f"   {app.key_for('app.discard_speech', 'escape')} discards"
        return Text.assemble(words, (keys + escape, ink.muted)), Text()
