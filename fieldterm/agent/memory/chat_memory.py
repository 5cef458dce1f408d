"""Joins one chat to memory. The rest of this folder is imported only when it is needed."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from fieldterm.agent.archive.view import ArchiveView
from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.compaction.summariser import summarisers
from fieldterm.agent.context import ContextPart, Warn
from fieldterm.agent.host import Host
from fieldterm.agent.memory.places import places_of
from fieldterm.agent.providers.client import ModelClient
from fieldterm.agent.providers.models import Model
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.secrets.chat_secrets import ChatSecrets
from fieldterm.chatlog.sources.own import records as r
from fieldterm.errors import FieldtermError, describe
from fieldterm.logs import logger

if TYPE_CHECKING:
    from fieldterm.agent.memory.store import Memory


class ChatMemory:
    def __init__(
        self, host: Host, log: ChatLog, secrets: ChatSecrets, scope: Callable[[], Scope | None]
    ) -> None:
        self.log = log
        self.has_changed = False
        """A tool has added or deleted a fact since the instructions were built."""
        self.client: ModelClient | None = None
        """The latest turn's."""
        self.tasks: set[asyncio.Task[None]] = set()
        self._host = host
        self._secrets = secrets
        self._scope = scope
        self._is_automatic = False
        self._has_started = False
        self._notices: list[str] = []
        """What was done in the background. It is written to the chat when the next turn begins."""

    def open(self) -> "Memory":
        from fieldterm.agent.memory.store import Memory

        return Memory(places_of(self._host.folder, self._scope()), self._secret_values())

    def open_archive(self) -> ArchiveView:
        return self._host.open_archive(self._secret_values())

    def begin_turn(self, client: ModelClient, is_automatic: bool) -> None:
        self.client = client
        self._is_automatic = is_automatic

    async def context_parts(self, warn: Warn) -> list[ContextPart]:
        self.has_changed = False
        if not self._exists():
            return []
        from fieldterm.agent.memory.instructions import memory_parts

        parts = await asyncio.to_thread(memory_parts, self.open(), warn)
        if requests := self._secrets.requests:  # The instructions are logged too.
            return await self._secrets.in_thread(
                lambda: [part._replace(text=requests.text(part.text)) for part in parts]
            )
        return parts

    def on_first_round(self, note: Callable[[str], None]) -> None:
        """Tell the person what was done meanwhile. At a chat's start, consolidate if it is due."""
        while self._notices:
            note(self._notices.pop(0))
        is_start, self._has_started = not self._has_started, True
        if is_start and self._is_automatic and self.client and self._exists():
            self._start(self._consolidate(self.open(), self.client, self.fast_model()))

    def on_summary(self, summary: r.Summary) -> None:
        if self._is_automatic and self.client and (model := self.fast_model()):
            self._start(self._extract(self.open(), self.client, model, summary))

    def fast_model(self) -> Model | None:
        """A chat with a local model does not use a remote fast one."""
        if self.client is None:
            return None
        models = self.client.models
        usable = summarisers(models)
        return next((model for model in models.role_chain("smol") if model in usable), None)

    async def close(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)

    def _exists(self) -> bool:
        return places_of(self._host.folder, self._scope()).has_memory()

    def _secret_values(self) -> list[str]:
        layers = self._secrets.requests
        return [
            *self._host.secrets.values,
            *(layers.redactor.known.values if layers else ()),
            *(self.client.models.secret_values() if self.client else ()),
        ]

    async def _extract(
        self, memory: "Memory", client: ModelClient, model: Model, summary: r.Summary
    ) -> list[str]:
        from fieldterm.agent.memory.upkeep import extract

        facts = await extract(memory, client, model, self.log.tree.info().id, summary)
        return [f"Remembered {fact.id}: {fact.text}" for fact in facts]

    async def _consolidate(
        self, memory: "Memory", client: ModelClient, model: Model | None
    ) -> list[str]:
        from fieldterm.agent.memory.upkeep import consolidate

        return await consolidate(memory, client, model, is_asked=False) or []

    def _start(self, work: Coroutine[Any, Any, list[str]]) -> None:
        task = asyncio.create_task(self._report(work))
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        task.add_done_callback(lambda _: work.close())  # It may be cancelled before it begins.

    async def _report(self, work: Coroutine[Any, Any, list[str]]) -> None:
        try:
            lines = await work
        except Exception as error:  # No turn is to fail for this.
            if not isinstance(error, FieldtermError | OSError):
                logger().exception("Memory could not be updated")
            lines = [f"Memory was not updated: {describe(error)}"]
        if lines:
            self._notices.append("\n".join(lines))
