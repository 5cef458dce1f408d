"""The app's connection to its document's engine."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from typing import TypeVar

from fieldterm.engine.client import Client
from fieldterm.engine.protocol import EngineGoneError, Event, Quit, Request, StudiesChanged, WarmUp
from fieldterm.errors import FieldtermError

Result = TypeVar("Result")
EventHandler = Callable[[Event | None], None]

_CLIENT_NAME = "you"
"""The author that the document's history shows for edits made in the app."""
_QUIT_TIMEOUT_SECONDS = 3


class EngineConnection:
    """An asyncio wrapper around the engine's client. It connects on the first request."""

    def __init__(
        self, document: Path, read_only: bool, demo_archive: Path | None, on_event: EventHandler
    ) -> None:
        """`on_event` is called on the app's event loop, with None when the engine has gone."""
        self.document = document
        self.read_only = read_only
        self.build_summary = StudiesChanged([], 0)
        """The running builds and the number of pending reviews, as last reported."""
        self._demo_archive = demo_archive
        self._on_event = on_event
        self._client: Client | None = None
        self._connect_task: asyncio.Task[Client] | None = None

    @property
    def is_connected(self) -> bool:
        return self._client is not None and not self._client.closed.is_set()

    async def call(self, request: Request[Result]) -> Result:
        """Send a request and return its result. This starts an engine if none is running."""
        client = self._client
        if client is None or client.closed.is_set():
            if self._connect_task is None or self._connect_task.done():
                self._connect_task = asyncio.create_task(self._connect())
            # Other requests may be waiting for the same task, so this one must not cancel it.
            client = await asyncio.shield(self._connect_task)
        return await asyncio.wrap_future(client.request(request))

    async def warm_up(self) -> None:
        """Have the engine load the model library while the user types a request to a model."""
        with suppress(FieldtermError):  # The request itself will report what is wrong.
            await self.call(WarmUp())

    async def stop_engine(self, even_if_busy: bool = False) -> list[str]:
        """Stop the engine, unless other clients use it. Returns any work that prevents this."""
        if self._client and self.is_connected:
            with suppress(EngineGoneError, TimeoutError):
                response = asyncio.wrap_future(self._client.request(Quit(even_if_busy)))
                return await asyncio.wait_for(response, _QUIT_TIMEOUT_SECONDS)
        return []

    def disconnect(self) -> None:
        if self._client:
            self._client.close()

    async def _connect(self) -> Client:
        loop = asyncio.get_running_loop()
        # Textual's timers fail without the app's context, which the client's thread lacks.
        context = copy_context()

        def on_event_in_thread(event: Event | None) -> None:
            with suppress(RuntimeError):  # The app has just ended, and its loop is closed.
                loop.call_soon_threadsafe(self._handle_event, event, context=context)

        self._client = await asyncio.to_thread(
            Client.connect,
            self.document,
            _CLIENT_NAME,
            read_only=self.read_only,
            on_event=on_event_in_thread,
            demo_archive=self._demo_archive,
        )
        return self._client

    def _handle_event(self, event: Event | None) -> None:
        if event is None:
            self.build_summary = StudiesChanged([], 0)
        elif isinstance(event, StudiesChanged):
            self.build_summary = event
        self._on_event(event)
