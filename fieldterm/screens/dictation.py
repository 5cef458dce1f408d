"""Dictation in the app: shows the level meter, and puts transcribed words into a text field."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from rich.text import Text
from textual.widgets import Input, TextArea

from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol
from fieldterm.errors import FieldtermError
from fieldterm.screens.agent.message_input import MessageInput
from fieldterm.screens.base_app import BaseApp, TextField
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.dialogs import Choice, Consent, Picker
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText
from fieldterm.screens.widgets.transcript import Transcript
from fieldterm.screens.workspace.code_editor import CodeEditor
from fieldterm.voice import local_dictation, messages
from fieldterm.voice.talk_key import TalkKey, with_leading_space

_MAX_PROJECT_HINTS = 10
_MAX_BOX_HINTS = 12
_MAX_TRANSCRIPT_CHARS = 100_000


class DictationController:
    def __init__(self, app: BaseApp) -> None:
        self._app = app
        self.talk_key = TalkKey(app.services.settings, self._update_meter, self._on_transcription)
        self._field_by_clip: dict[int, TextField] = {}
        self._meter: Bar | None = None
        self._download_status = ""
        self._was_dictating = False
        self._pending_submit: Callable[[], None] | None = None

    @property
    def is_dictating(self) -> bool:
        """Whether speech is being recorded or transcribed."""
        return bool(self.talk_key.waiting)

    @property
    def is_busy(self) -> bool:
        return self.is_dictating or bool(self._download_status)

    @property
    def enter_only_ends_recording(self) -> bool:
        """In a chat or a question, Enter also sends the words. Elsewhere it does nothing more."""
        screen = self._app.screen
        sends = isinstance(screen, Picker) or isinstance(screen.focused, MessageInput)
        awaits_words = self.is_dictating and isinstance(screen.focused, Input)
        return not sends and (bool(self.talk_key.recording) or awaits_words)

    def press_talk_key(self) -> None:
        """Start or stop a recording."""
        app = self._app
        try:
            _ = self.talk_key.dictation  # Raises if there is no microphone.
            field = self._target_field()
            if field is None and not self.talk_key.recording:
                app.show_message("Put the cursor in a text field first, and then talk.")
                return
            if self._download_status:
                return
            new_clip = self.talk_key.press()
            if new_clip and field:
                self._field_by_clip[new_clip] = field
                field.focus()
                self.send_hints()
        except FieldtermError as error:
            app.clear_notifications()  # A held key would pile them up.
            app.show_message(str(error), "warning")

    def send_hints(self) -> None:
        """Tell the transcriber the names that the user is likely to say."""
        self._app.start_worker(self._app, self._send_vocabulary, group="vocabulary")

    def finish(self, field: TextField, submit: Callable[[], None]) -> None:
        """Stop recording, and call `submit` once the words are in `field`, if there are any."""
        if field in self._field_by_clip.values():
            self._pending_submit = submit
        self.talk_key.stop()

    def discard(self) -> None:
        """Drop the recording and any pending transcription, or cancel the model's download."""
        self._app.workers.cancel_group(self._app, "speech model")
        self._field_by_clip.clear()
        self._pending_submit = None
        self.talk_key.discard()

    def copy_over_relay(self, text: str) -> None:
        """Copy text on the user's own machine, through the connection that carries their speech."""
        self.talk_key.dictation.send(messages.Copy(text))

    async def close(self) -> None:
        await self.talk_key.close()

    def _target_field(self) -> TextField | None:
        """Return the focused text field, or else the screen's first one that does not hold code."""
        screen = self._app.screen
        others = [widget for widget in screen.focus_chain if not isinstance(widget, CodeEditor)]
        for widget in [screen.focused, *others]:
            if isinstance(widget, Input):
                return None if widget.password else widget
            if isinstance(widget, TextArea):
                return None if widget.read_only else widget
        return None

    async def _send_vocabulary(self) -> None:
        from fieldterm.screens import speech_hints

        services = self._app.services
        chats = [each.chat for each in self._app.screen.query(Transcript) if each.chat]
        names: list[str] = []
        if services.has_engine and services.engine.is_connected:
            with suppress(FieldtermError):
                names = await services.engine.call(protocol.ReadVocabulary())
        projects = await self._app.run_locally(
            services.own_archive.recent_projects, _MAX_PROJECT_HINTS
        )

        def find_nearby_names() -> list[str]:
            return speech_hints.interleave(
                speech_hints.names_in_turns(chats[0].branch()) if chats else [],
                speech_hints.names_in_checkout(services.scope) if services.scope else [],
                names[_MAX_BOX_HINTS:],
            )

        nearby = await asyncio.to_thread(find_nearby_names)
        self.talk_key.dictation.send(messages.Hints([*projects, *names[:_MAX_BOX_HINTS], *nearby]))

    def _on_transcription(self, result: messages.Heard | messages.Failed) -> None:
        app = self._app
        field = self._field_by_clip.pop(result.clip, None)
        submit = self._pending_submit
        self._pending_submit = None
        if isinstance(result, messages.Failed):
            self.report_failure(result)
            return

        text = one_line(result.text, _MAX_TRANSCRIPT_CHARS)
        was_cut_off = result.clip in self.talk_key.cut_off
        if was_cut_off:
            app.show_message(
                "The recording reached its time limit. Press the talk key to continue.", "warning"
            )
        if not text:
            app.show_message("No speech was heard.")
            return
        if field is None or not field.is_attached:
            app.show_message(f"That field has closed. You said: {text}", "warning")
            return

        _insert_at_cursor(field, text)
        if app.services.settings.voice_send and isinstance(field, MessageInput):
            submit = field.action_send
        if submit and field.screen is app.screen and not was_cut_off:
            submit()

    def report_failure(self, failure: messages.Failed) -> None:
        app = self._app
        is_local = isinstance(self.talk_key.dictation, local_dictation.LocalDictation)
        if failure.missing_model and is_local:
            app.start_worker(
                app, lambda: self._offer_download(failure.missing_model), group="speech model"
            )
        else:
            app.show_message(failure.message, "error")

    async def _offer_download(self, model: str) -> None:
        app = self._app
        choices = [
            Choice(True, "Download it", "speech never leaves this machine"),
            Choice(False, "Not now", "the setting voice_model can name a folder"),
        ]
        question = local_dictation.download_question(model)
        if not await app.push_screen_wait(Consent(question, choices)):
            return

        def show_progress(megabytes: int) -> None:
            self._download_status = f"downloading {one_line(model, 40)}: {megabytes} MB"
            self._update_meter()

        try:
            await asyncio.sleep(0)  # Let the dialog close, or the meter would be mounted on it.
            show_progress(0)
            await local_dictation.download(app.services.settings, show_progress)
        finally:
            self._download_status = ""
            self._update_meter()
        talk_key = app.key_label("app.talk", "ctrl+t")
        app.show_message(f"The speech model is ready. Press {talk_key} and talk.")

    def _update_meter(self) -> None:
        """Show, redraw or remove the meter, which covers the footer of the visible screen."""
        if not self._app.screen_stack:
            return
        screen = self._app.screen
        if self._was_dictating != self.is_dictating:
            self._was_dictating = self.is_dictating
            if isinstance(screen, BaseScreen):
                screen.dictation_changed()

        if self._meter and (not self.is_busy or self._meter.parent is not screen):
            if self._meter.parent:
                self._meter.parent.remove_class("-has-meter")
            self._meter.remove()
            self._meter = None
        if self._meter:
            self._meter.redraw()
        elif self.is_busy:
            self._meter = Bar(self._meter_text, id=None)
            screen.add_class("-has-meter")
            screen.mount(self._meter.add_class("-meter"))

    def _meter_text(self, theme: ThemeStyles) -> BarText:
        status = self._download_status or self.talk_key.status()
        hints = f"   {self._app.key_label('app.discard_speech', 'escape')} discards"
        style = theme.lens
        if self.talk_key.recording:
            if not self.enter_only_ends_recording:
                hints = f"   {self._app.key_label('message.send', 'enter')} sends{hints}"
            hints = f"   {self._app.key_label('app.talk', 'ctrl+t')} ends{hints}"
            style = theme.error
            if words := self.talk_key.last_words(self._app.size.width - len(status) - 5):
                return Text.assemble(Text(status, style), "   ", words), Text()
        return Text.assemble(Text(status, style), (hints, theme.muted)), Text()


def _insert_at_cursor(field: TextField, text: str) -> None:
    if isinstance(field, Input):
        # A one-line field holds a name or a query, which should not end with a full stop.
        before = field.value[: field.selection.start]
        start, end = sorted(field.selection)
        field.replace(with_leading_space(before, text.removesuffix(".")), start, end)
    else:
        row, column = field.cursor_location
        field.insert(with_leading_space(field.document[row][:column], text))
