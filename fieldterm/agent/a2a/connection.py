"""Talks to one A2A server through the SDK's client, in protocol 1.0 or 0.3 as its card says."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import httpx
import msgspec
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.helpers import new_text_message
from a2a.types import (
    AgentCard,
    CancelTaskRequest,
    GetTaskRequest,
    Message,
    Role,
    SendMessageRequest,
    TaskState,
)

from fieldterm.agent.a2a.answers import Answer
from fieldterm.agent.a2a.envelope import MAIL_EXTENSION, Envelope
from fieldterm.agent.a2a.settings import PeerSettings
from fieldterm.agent.accounts.named import is_loopback
from fieldterm.agent.templates import prompt_from
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError

POLL_SECONDS = 1.0
_CONNECT_SECONDS = 15
_CANCEL_SECONDS = 5
_MAIL_SECONDS = 30
_PROBLEMS = {
    TaskState.TASK_STATE_CANCELED: "it cancelled the task",
    TaskState.TASK_STATE_REJECTED: "it refused",
    TaskState.TASK_STATE_AUTH_REQUIRED: "it needs a further sign-in",
}


class Connection:
    """One conversation. No socket stays open between its messages."""

    def __init__(self, name: str, settings: PeerSettings) -> None:
        self._name = name
        self._settings = settings
        self._card: AgentCard | None = None
        self._context_id = ""
        self._asking_task = ""
        """The task that waits for our next message."""

    async def ask(self, text: str) -> str:
        message = new_text_message(text, role=Role.ROLE_USER)
        message.context_id, message.task_id = self._context_id, self._asking_task
        self._asking_task = ""
        async with self._client(self._settings.timeout_seconds) as (client, _):
            answer = await self._send(client, message)
        if answer.state == TaskState.TASK_STATE_INPUT_REQUIRED:
            self._asking_task = answer.task_id
            return prompt_from("a2a.md", "question", text=answer.text)
        return answer.text

    async def deliver(self, envelope: Envelope) -> None:
        message = new_text_message(f"Mail for {envelope.to}", role=Role.ROLE_USER)
        message.extensions.append(MAIL_EXTENSION)
        message.metadata.update({MAIL_EXTENSION: msgspec.to_builtins(envelope)})
        seconds = min(self._settings.timeout_seconds, _MAIL_SECONDS)
        async with self._client(seconds) as (client, card):
            if not any(each.uri == MAIL_EXTENSION for each in card.capabilities.extensions):
                raise FieldtermError("it takes no mail, though it can be given a task")
            await self._send(client, message)

    async def _send(self, client: Client, message: Message) -> Answer:
        answer = Answer()
        try:
            async for event in client.send_message(SendMessageRequest(message=message)):
                answer.add_event(event)
            if answer.is_working and not answer.task_id:
                raise FieldtermError("it sent no answer")
            while answer.is_working:
                await asyncio.sleep(POLL_SECONDS)
                answer.set_task(await client.get_task(GetTaskRequest(id=answer.task_id)))
        finally:
            self._context_id = answer.context_id or self._context_id
            if answer.is_working and answer.task_id:
                with suppress(Exception):  # The peer may be gone, or may have just finished.
                    async with asyncio.timeout(_CANCEL_SECONDS):
                        await client.cancel_task(CancelTaskRequest(id=answer.task_id))
        if answer.state in (TaskState.TASK_STATE_COMPLETED, TaskState.TASK_STATE_INPUT_REQUIRED):
            return answer
        problem = _PROBLEMS.get(answer.state, "its task failed")
        raise FieldtermError(f"{problem}: {answer.message}" if answer.message else problem)

    @asynccontextmanager
    async def _client(self, seconds: float) -> AsyncIterator[tuple[Client, AgentCard]]:
        """Every failure within this block becomes a FieldtermError that names the peer."""
        settings = self._settings
        try:
            async with asyncio.timeout(seconds), await asyncio.to_thread(self._http) as http:
                if self._card is None:
                    card = await A2ACardResolver(http, settings.url).get_agent_card()
                    self._card = _on_server(card, settings.url)
                config = ClientConfig(
                    httpx_client=http,
                    # Without a stream, this is how we learn the id by which to cancel a task.
                    polling=not self._card.capabilities.streaming,
                    supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
                )
                yield ClientFactory(config).create(self._card), self._card
        except TimeoutError:
            raise self._error(f"it did not answer within {seconds:g} s") from None
        except Exception as error:  # The SDK lets errors of protobuf, pydantic and httpx through.
            raise self._error(_reason(error)) from None

    def _http(self) -> httpx.AsyncClient:
        token = self._settings.token
        return httpx.AsyncClient(
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            trust_env=not is_loopback(urlsplit(self._settings.url).hostname or ""),
        )

    def _error(self, reason: str) -> FieldtermError:
        reason = KnownSecrets([self._settings.token]).hide(reason)
        return FieldtermError(f"a2a:{self._name}: {one_line(reason, 500)}")


def _on_server(card: AgentCard, url: str) -> AgentCard:
    """Keep only the paths of a card's addresses.

    The token and the consent are for the server in the settings, and behind a tunnel a server does
    not know its own address.
    """
    server = urlsplit(url)
    for interface in card.supported_interfaces:
        address = urlsplit(interface.url)
        interface.url = address._replace(scheme=server.scheme, netloc=server.netloc).geturl()
    return card


def _reason(error: Exception) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, httpx.HTTPStatusError):
        status = cause.response.status_code
        if status in (401, 403):
            return "it refused the token"
        return f"it answered {cause.request.url.path} with HTTP {status}"
    if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
        return f"it cannot be reached ({cause})"
    if isinstance(cause, httpx.TransportError):
        return "the connection broke"
    return str(error) or type(error).__name__
