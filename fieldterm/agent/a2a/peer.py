"""A server from the settings: as a sub-agent of the type `a2a:NAME`, and as mail's `@NAME`."""

import asyncio
import socket
from typing import TYPE_CHECKING

import msgspec

from fieldterm.agent.a2a import sdk
from fieldterm.agent.a2a.envelope import Envelope
from fieldterm.agent.a2a.settings import peer_settings
from fieldterm.agent.mail.message import Message
from fieldterm.agent.tools.definition import ToolContext
from fieldterm.chatlog.redaction import Redactor
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings

if TYPE_CHECKING:
    from fieldterm.agent.a2a.connection import Connection


class Peer:
    """Nothing is imported, and no connection is made, until the first message."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._settings = peer_settings(name)
        self._secrets: list[str] = []
        self._connection: Connection | None = None

    async def approve(self, text: str, context: ToolContext, tool: str = "task") -> None:
        destination = f"a2a:{self._name}"
        context.secrets.add(self._settings.token)
        self._secrets = context.secret_values()
        detail = f"Send this to {destination} ({self._settings.url}):\n\n{text}"
        await context.approve(tool, ["use the network"], context.secrets.hide(detail))
        if context.from_archive and not await context.may_send_archive_text(destination):
            raise FieldtermError(
                f"Not sent: this chat holds archive text, which may not go to {destination}."
            )

    async def ask(self, text: str) -> str:
        connection = await self._connect()
        return await connection.ask(await self._redact(text))

    async def deliver(self, envelope: Envelope) -> None:
        envelope = msgspec.structs.replace(envelope, text=await self._redact(envelope.text))
        connection = await self._connect()
        await connection.deliver(envelope)

    async def _redact(self, text: str) -> str:
        """Even a peer on this machine may pass what it is sent to a hosted model."""
        return await asyncio.to_thread(lambda: Redactor(self._secrets).text(text))

    async def _connect(self) -> "Connection":
        if self._connection is None:
            await asyncio.to_thread(sdk.load, "fieldterm.agent.a2a.connection")
            from fieldterm.agent.a2a.connection import Connection

            self._connection = Connection(self._name, self._settings)
        return self._connection


async def send_mail(message: Message, context: ToolContext) -> None:
    """Send mail whose `to` is `name@machine`. It is in that chat's inbox when this returns."""
    chat, _, machine = message.to.rpartition("@")
    if not chat:
        raise FieldtermError(f"Name a chat before the @, as in NAME@{machine}.")
    peer = Peer(machine)
    await peer.approve(message.text, context, tool="agent_message")
    await peer.deliver(
        Envelope(
            id=message.id,
            sender=f"{message.sender}@{machine_name()}",
            to=chat,
            text=message.text,
            time=message.time,
            hops=message.hops,
            from_archive=message.from_archive or context.from_archive,
        )
    )


def machine_name() -> str:
    return load_settings().a2a_name or socket.gethostname().partition(".")[0]
