"""Wakes each chat whose awaited builds have ended, even if the engine was restarted meanwhile."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from fieldterm.agent.conversation import Conversation
from fieldterm.agent.providers.models import Models
from fieldterm.agent.templates import prompt_file
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.sources.own.records import Await
from fieldterm.engine import protocol as p
from fieldterm.engine.provenance import stages_read_archive
from fieldterm.engine.saved_options import options_to_save, with_keys_found_again
from fieldterm.engine.tools.builds import describe_attempt
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import write_atomically
from fieldterm.logs import logger
from fieldterm.notebook.locations import waits_path
from fieldterm.studies.service import StudyService

_MAX_OUTCOME_CHARS = 2000
_WAIT_STEP_SECONDS = 30


class _SavedWait(Struct):
    deadline: float
    """Tells this wait from an earlier one of the same chat."""
    models: Models
    permissions: Permissions = field(name="leave")


class _WaitsFile(Struct):
    waits: dict[str, _SavedWait] = field(name="tickets")
    version: int = 1


class _RunningWait(NamedTuple):
    awaited: Await
    task: asyncio.Task[None]


class BuildWaits:
    def __init__(self, studies: StudyService, announce: Callable[[str], None]) -> None:
        self._studies = studies
        self._announce = announce
        self._path = waits_path(studies.document.folder)
        self._is_closed = False
        self._running: dict[str, _RunningWait] = {}
        self._saved: dict[str, _SavedWait] = {}
        with suppress(OSError, msgspec.DecodeError):
            self._saved = msgspec.json.decode(self._path.read_bytes(), type=_WaitsFile).waits

    def saved_chat_keys(self) -> list[str]:
        return list(self._saved)

    def update(self, chat: Conversation) -> None:
        """Start or cancel the chat's wait, to match its log. Call this at each change of a chat."""
        if self._is_closed or self._studies.document.read_only:
            return
        key = chat.session.key
        awaited = chat.log.tree.awaited
        running = self._running.get(key)
        if running and running.awaited is not awaited:
            del self._running[key]
            if running.task is not asyncio.current_task():
                running.task.cancel()
        if awaited and key not in self._running:
            task = asyncio.create_task(self._wait_and_wake(chat, awaited))
            self._running[key] = _RunningWait(awaited, task)
            if chat.models.main:
                self._saved[key] = _SavedWait(awaited.deadline, *options_to_save(chat))
                self._write_file()
        elif not awaited and key in self._saved:
            del self._saved[key]
            self._write_file()

    def close(self) -> None:
        self._is_closed = True
        for running in self._running.values():
            running.task.cancel()

    async def _wait_and_wake(self, chat: Conversation, awaited: Await) -> None:
        builds = self._studies.builds
        known_jobs = [job for job in awaited.jobs if job in builds.history.attempts]
        try:
            # Wait in steps, since the event loop's clock stands still while the machine sleeps.
            while (seconds_left := awaited.deadline - time.time()) > 0:
                attempts = await builds.wait(known_jobs, min(seconds_left, _WAIT_STEP_SECONDS))
                if all(attempt.state != "running" for attempt in attempts):
                    break
            models, permissions = self._options_for_wake(chat, awaited)
            await chat.wake(awaited, lambda: self._wake_message(awaited), models, permissions)
        except (FieldtermError, OSError) as error:
            logger().exception("Could not wake a chat after its builds")
            self._announce(f"A chat could not go on after its builds: {describe(error)}")

    def _options_for_wake(self, chat: Conversation, awaited: Await) -> tuple[Models, Permissions]:
        """Use those of the chat's latest message. After a restart, use those that were saved."""
        saved = self._saved.get(chat.session.key)
        if chat.models.label or saved is None or saved.deadline != awaited.deadline:
            return chat.models, chat.permissions
        return with_keys_found_again(saved.models), saved.permissions

    def _wake_message(self, awaited: Await) -> str:
        heading = "The builds have ended."
        lines = []
        for job in awaited.jobs:
            attempt = self._studies.builds.history.attempts.get(job)
            if attempt and attempt.state == "running":
                heading = "The deadline has passed."
            lines.append(f"- {job}: {self._describe_outcome(attempt)}")
        return prompt_file("wake.md").format(heading=heading, outcomes="\n".join(lines)).strip()

    def _describe_outcome(self, attempt: p.Attempt | None) -> str:
        if attempt is None:
            return "its record is gone"
        if stages_read_archive(self._studies, [attempt.stage]):
            return attempt.state  # The rest needs consent, so the model must fetch it with a tool.
        details = describe_attempt(attempt)
        del details["attempt"], details["state"]
        return f"{attempt.state} {msgspec.json.encode(details).decode()[:_MAX_OUTCOME_CHARS]}"

    def _write_file(self) -> None:
        try:
            if self._saved:
                write_atomically(self._path, msgspec.json.encode(_WaitsFile(self._saved)))
            else:
                self._path.unlink(missing_ok=True)
        except OSError as error:
            self._announce(f"This wait will be lost if the engine stops: {describe(error)}")
