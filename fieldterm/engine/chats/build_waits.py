"""Waking each chat whose builds have ended, also in a later engine.

The model and the leave that a chat goes on with are kept outside the document, without keys: a
document from someone else must not bring a server or approvals of its own.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from fieldterm.agent.conversation import Conversation
from fieldterm.agent.providers.models import Model, Models, with_key
from fieldterm.agent.templates import instructions
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.redaction import secrets_in_environment
from fieldterm.chatlog.sources.own.records import Await
from fieldterm.engine import protocol as p
from fieldterm.engine.tools.builds import about_attempt, may_hold_archive_text
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import write_atomically
from fieldterm.notebook.locations import waits_path
from fieldterm.studies.service import StudyService

_LONGEST_OUTCOME = 2000
_CLOCK_SECONDS = 30


class _Ticket(Struct):
    deadline: float
    """Tells it from a ticket for an earlier wait."""
    models: Models
    permissions: Permissions = field(name="leave")


class _File(Struct):
    tickets: dict[str, _Ticket]
    version: int = 1


class Waits:
    def __init__(self, studies: StudyService, announce: Callable[[str], None]) -> None:
        self._studies, self._announce = studies, announce
        self._path: Path = waits_path(studies.document.folder)
        self._waiting: dict[str, tuple[Await, asyncio.Task[None]]] = {}
        self._is_closed = False
        self.tickets: dict[str, _Ticket] = {}
        with suppress(OSError, msgspec.DecodeError):
            self.tickets = msgspec.json.decode(self._path.read_bytes(), type=_File).tickets

    def follow(self, chat: Conversation) -> None:
        """Called with each change of the chat."""
        awaited, (known, task) = chat.log.tree.awaited, self._waiting.get(chat.key, (None, None))
        if self._is_closed or self._studies.document.read_only:
            return
        if awaited is not known:
            if task and task is not asyncio.current_task():
                task.cancel()
            self._waiting.pop(chat.key, None)
            if awaited:
                self._waiting[chat.key] = awaited, asyncio.create_task(self._wait(chat, awaited))
            if awaited and chat.terms[0].main:
                self._keep(chat.key, _ticket_for(chat, awaited))
        if not awaited and chat.key in self.tickets:
            self._keep(chat.key, None)

    def close(self) -> None:
        self._is_closed = True
        for _, task in self._waiting.values():
            task.cancel()

    async def _wait(self, chat: Conversation, awaited: Await) -> None:
        history = self._studies.builds.history
        known = [job for job in awaited.jobs if job in history.attempts]
        try:
            # In steps, since the loop's clock stands still while the machine sleeps.
            while (left := awaited.deadline - time.time()) > 0:
                found = await self._studies.builds.wait(known, min(left, _CLOCK_SECONDS))
                if all(attempt.state != "running" for attempt in found):
                    break
            await chat.wake(awaited, lambda: self._outcomes(awaited), *self._terms(chat, awaited))
        except (FieldtermError, OSError) as error:
            self._announce(f"A chat could not go on after its builds: {describe(error)}")

    def _terms(self, chat: Conversation, awaited: Await) -> tuple[Models, Permissions]:
        ticket = self.tickets.get(chat.key)
        if chat.terms[0].label or not (ticket and ticket.deadline == awaited.deadline):
            return chat.terms
        models = _each_model(ticket.models, lambda model: with_key(model.name, model.api_base))
        return msgspec.structs.replace(models, secrets=secrets_in_environment()), ticket.permissions

    def _outcomes(self, awaited: Await) -> str:
        found = list(map(self._studies.builds.history.attempts.get, awaited.jobs))
        is_late = any(attempt and attempt.state == "running" for attempt in found)
        heading = "The deadline has passed." if is_late else "The builds have ended."
        lines = (f"- {job}: {self._outcome(a)}" for job, a in zip(awaited.jobs, found, strict=True))
        return instructions("wake.md").format(heading=heading, outcomes="\n".join(lines)).strip()

    def _outcome(self, attempt: p.Attempt | None) -> str:
        if attempt is None:
            return "its record is gone"
        if may_hold_archive_text(
            self._studies, [attempt.stage]
        ):  # That needs consent, as a result.
            return attempt.state
        about = {k: v for k, v in about_attempt(attempt).items() if k not in ("attempt", "state")}
        return f"{attempt.state} {msgspec.json.encode(about).decode()[:_LONGEST_OUTCOME]}"

    def _keep(self, chat: str, ticket: _Ticket | None) -> None:
        self.tickets = {key: t for key, t in (self.tickets | {chat: ticket}).items() if t}
        try:
            if self.tickets:
                write_atomically(self._path, msgspec.json.encode(_File(self.tickets)))
            else:
                self._path.unlink(missing_ok=True)
        except OSError as error:
            self._announce(f"This wait will not outlast the engine: {describe(error)}")


def _ticket_for(chat: Conversation, awaited: Await) -> _Ticket:
    """A later engine has no guards, so a leave that relied on them does not hold there."""
    models, permissions = chat.terms
    bare = _each_model(models, lambda model: Model(model.name, model.api_base))
    permissions = msgspec.structs.replace(
        permissions, yes=permissions.yes and not chat.host.hooks("guard")
    )
    return _Ticket(awaited.deadline, msgspec.structs.replace(bare, secrets=[]), permissions)


def _each_model(models: Models, change: Callable[[Model], Model]) -> Models:
    roles = {role: getattr(models, role) for role in ("main", "fast", "fallback")}
    return msgspec.structs.replace(models, **{r: m and change(m) for r, m in roles.items()})
