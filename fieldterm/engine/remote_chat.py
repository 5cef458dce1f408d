"""One of the engine's chats, as an asynchronous client follows it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Self, TypeVar

from fieldterm.agent.providers.models import Models
from fieldterm.agent.types import Permissions, TurnResult
from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client

Result = TypeVar("Result")
OnChange = Callable[[p.ChatState], Awaitable[None]]
"""Is given the chat's status, and the lines of its log that are new."""
POLL_SECONDS = 0.05


def is_typed_message(record: r.Record) -> bool:
    """Whether the line delivers what a client said, rather than mail, a skill or a report."""
    if isinstance(record, r.Steer):
        return not (record.about_jobs or record.skill or record.mail)
    return isinstance(record, r.Request)


class RemoteChat:
    """It polls, because the engine takes a client that watches for an app that can ask a person."""

    def __init__(self, client: Client, state: p.ChatState, on_change: OnChange) -> None:
        self.client = client
        self.state = state
        self.box = "" if state.key == p.DOCUMENT_CHAT else state.key
        self._on_change = on_change
        self._refresh_lock = asyncio.Lock()
        self._answers: set[asyncio.Future[TurnResult]] = set()

    @classmethod
    async def open(cls, client: Client, request: p.ReadChat, on_change: OnChange) -> Self:
        """`on_change` is not given the lines that `request` reads. They are in `state`."""
        return cls(client, await asyncio.wrap_future(client.request(request)), on_change)

    async def call(self, request: p.Request[Result]) -> Result:
        return await asyncio.wrap_future(self.client.request(request))

    async def refresh(self) -> None:
        async with self._refresh_lock:
            lines_read = self.state.after + len(self.state.lines)
            self.state = await self.call(p.ReadChat(self.box, self.state.reading, lines_read))
            await self._on_change(self.state)

    async def say(
        self,
        text: str,
        models: Models,
        permissions: Permissions,
        files: dict[str, str] | None = None,
    ) -> TurnResult:
        """Send a message and follow its turn. The turn is stopped if this is cancelled or fails."""
        request = p.Say(text, self.box, models, permissions, files or {})
        answer = asyncio.wrap_future(self.client.request(request))
        self._answers.add(answer)
        try:
            while not answer.done():
                await asyncio.wait([answer], timeout=POLL_SECONDS)
                await self.refresh()
            await self.refresh()  # The turn may have ended during the last one.
            return answer.result()
        finally:
            if not answer.done() and not self.client.closed.is_set():
                await self.stop()
            self._answers.discard(answer)
            if not answer.cancel():
                answer.exception()  # Otherwise asyncio reports one that `refresh` raised first.

    async def stop(self) -> None:
        """Stop the running turn, and that of any message of ours that has yet to begin one."""
        answers = set(self._answers)
        await self.call(p.StopTurn(self.box))
        while answers:
            _, answers = await asyncio.wait(answers, timeout=POLL_SECONDS)
            if answers:
                await self.call(p.StopTurn(self.box))
