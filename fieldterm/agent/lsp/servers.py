"""The language servers of one engine. Each starts at its first use, and stops when it is idle."""

import asyncio
import os
import shlex
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from fieldterm.agent.lsp.settings import LanguageServerSettings
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.tools.definition import ToolContext
from fieldterm.errors import FieldtermError
from fieldterm.sandbox.launch import prepare

if TYPE_CHECKING:
    from fieldterm.agent.lsp.client import Client

IDLE_SECONDS = 300.0
RESTART_DELAYS = (0.0, 2.0, 8.0, 30.0, 60.0)
"""The pause after each failure in a row."""


class LanguageServers:
    def __init__(self) -> None:
        self._servers: dict[tuple[Scope, LanguageServerSettings], LanguageServer] = {}

    def get(self, scope: Scope, settings: LanguageServerSettings) -> "LanguageServer":
        if (scope, settings) not in self._servers:
            self._servers[scope, settings] = LanguageServer(scope, settings.command)
        return self._servers[scope, settings]

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers.values()))


class LanguageServer:
    def __init__(self, scope: Scope, command: tuple[str, ...]) -> None:
        self.client: Client | None = None
        self._scope = scope
        self._command = command
        self._lock = asyncio.Lock()
        self._is_approved = False
        self._failures = 0
        self._next_start = 0.0
        self._idle_timer: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def in_use(self, context: ToolContext) -> AsyncIterator["Client"]:
        if not self._is_approved:  # Many servers run a checkout's build scripts or plug-ins.
            await context.approve("lsp", ["run code"], shlex.join(self._command))
            self._is_approved = True
        async with self._lock:
            if self._idle_timer:
                self._idle_timer.cancel()
            try:
                await self._clear_if_ended()
                yield self.client or await self._start()
                self._failures = 0
            finally:
                self._idle_timer = asyncio.create_task(self._stop_when_idle())

    async def close(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        await self._stop()

    async def _start(self) -> "Client":
        wait = self._next_start - time.monotonic()
        if wait > 0:
            raise FieldtermError(f"The language server keeps failing. Try in {wait + 1:.0f} s.")
        await asyncio.to_thread(import_module, "fieldterm.agent.lsp.client")
        from fieldterm.agent.lsp.client import Client

        root = Path(self._scope.root)
        launch = await prepare(self._command, os.environ, root, self._scope.sandbox)
        client = self.client = Client(root, launch)
        try:
            await client.start()
        except BaseException:
            self._count_failure()
            await self._stop()
            raise
        return client

    async def _clear_if_ended(self) -> None:
        if self.client and self.client.has_ended:
            self._count_failure()
            await self._stop()

    def _count_failure(self) -> None:
        delay = RESTART_DELAYS[min(self._failures, len(RESTART_DELAYS) - 1)]
        self._next_start = time.monotonic() + delay
        self._failures += 1

    async def _stop_when_idle(self) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        async with self._lock:
            await self._stop()

    async def _stop(self) -> None:
        client, self.client = self.client, None
        if client:
            await client.close()
