"""Speech in the app: its one narrator, the key that stops it, and the offer to download a voice."""

import asyncio
from collections.abc import Callable

from fieldterm.chatlog.text import one_line
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Consent, Picker
from fieldterm.voice import piper_voice, synthesis
from fieldterm.voice.narrator import Narrator
from fieldterm.voice.speaker_choice import connect_speaker, speaks_through_relay
from fieldterm.voice.speech_messages import SpeechFailed
from fieldterm.voice.talk_key import TalkKey


class SpeechController:
    def __init__(self, app: BaseApp, talk_key: TalkKey) -> None:
        self._app = app
        self.talk_key = talk_key
        self.narrator = Narrator(
            lambda emit: connect_speaker(app.services.settings, talk_key, emit),
            lambda: _call_all(self.on_change),
            self._on_failure,
        )
        self.on_change: list[Callable[[], None]] = []
        """Called when speech starts or ends."""
        self.on_key_stop: list[Callable[[], None]] = []
        """Called when a key is about to stop the speech."""
        self.last_key_stopped_speech = False
        self._has_offered_download = False
        self._last_failure = ""

    def key_pressed(self) -> None:
        self._last_failure = ""
        self.last_key_stopped_speech = self.narrator.is_speaking
        if self.narrator.is_speaking:
            _call_all(self.on_key_stop)
            self.narrator.stop()

    def _on_failure(self, failure: SpeechFailed) -> None:
        app = self._app
        can_download = failure.missing_voice and not speaks_through_relay(app.services.settings)
        if can_download and not self._has_offered_download:
            self._has_offered_download = True
            app.start_worker(app, lambda: self._offer_download(failure.missing_voice), "voice")
        elif failure.message != self._last_failure and not self._is_downloading:
            # Each sentence of a streaming reply fails in the same way.
            self._last_failure = failure.message
            app.show_message(failure.message, "warning")

    @property
    def _is_downloading(self) -> bool:
        return any(job.group == "voice" and job.is_running for job in self._app.workers)

    async def _offer_download(self, voice: str) -> None:
        app = self._app
        choices = [
            Choice(False, "Not now", "the setting speech_voice can name a file"),
            Choice(True, "Download it", "what it says never leaves this machine"),
        ]
        if await app.push_screen_wait(Consent(piper_voice.download_question(voice), choices)):
            await self._download(voice)

    async def _download(self, voice: str) -> None:
        download = asyncio.create_task(synthesis.download(voice))
        dialog = Picker(f"Downloading {one_line(voice, 40)}…", [Choice(False, "Stop")])

        def stop(answer: bool | None) -> None:
            download.cancel()

        await self._app.push_screen(dialog, stop)
        try:
            await asyncio.wait([download])
        finally:
            download.cancel()
        if not download.cancelled():
            dialog.answer(True)
            download.result()
            self._app.show_message("The voice is ready.")


def _call_all(listeners: list[Callable[[], None]]) -> None:
    for listener in list(listeners):
        listener()
