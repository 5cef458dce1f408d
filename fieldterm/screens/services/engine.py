"""The app's connection to its document's engine, made when it is first needed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client

Result = TypeVar("Result")
WHO = "you"


class EngineLink:
    def __init__(
        self,
        document: Path,
        read_only: bool,
        demo_archive: Path | None,
        on_event: Callable[[p.Event | None], None],
    ) -> None:
        """`on_event` is called on the app's loop; with None when the engine has gone."""
        self.document, self.read_only = document, read_only
        self._demo_archive, self._on_event = demo_archive, on_event
        self.studies = p.StudiesChanged([], 0)
        """As last heard."""
        self._client: Client | None = None
        self._connecting: asyncio.Task[Client] | None = None

    @property
    def is_attached(self) -> bool:
        return self._client is not None and not self._client.closed.is_set()

    async def call(self, request: p.Request[Result]) -> Result:
        """Starts a new engine if the last one has gone."""
        client = self._client
        if client is None or client.closed.is_set():
            if self._connecting is None or self._connecting.done():
                self._connecting = asyncio.create_task(self._connect())
            client = await asyncio.shield(self._connecting)
        return await asyncio.wrap_future(client.request(request))

    async def leave(self, even_if_busy: bool = False) -> list[str]:
        """Stop the engine, unless others use it. Returns the busy boxes that stand in the way."""
        if self._client and self.is_attached:
            with suppress(p.EngineGoneError, TimeoutError):
                answer = asyncio.wrap_future(self._client.request(p.Quit(even_if_busy)))
                return await asyncio.wait_for(answer, 3)
        return []

    def detach(self) -> None:
        if self._client:
            self._client.close()

    def _hear(self, event: p.Event | None) -> None:
        if event is None or isinstance(event, p.StudiesChanged):
            self.studies = event or p.StudiesChanged([], 0)
        self._on_event(event)

    async def _connect(self) -> Client:
        loop = asyncio.get_running_loop()

        def hear(event: p.Event | None) -> None:
            with suppress(RuntimeError):  # The app has just ended.
                loop.call_soon_threadsafe(self._hear, event)

        self._client = await asyncio.to_thread(
            Client.connect,
            self.document,
            WHO,
            read_only=self.read_only,
            on_event=hear,
            demo_archive=self._demo_archive,
        )
        return self._client
