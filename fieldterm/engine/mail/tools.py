"""A chat's tools for mail, and its command `/mail`."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated

import msgspec
from msgspec import Meta

from fieldterm.agent.mail import directory
from fieldterm.agent.mail.caps import next_hops
from fieldterm.agent.mail.message import MAX_HOPS, Message, check_text, new_message_id
from fieldterm.agent.mail.remote import send_to_machine
from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult, tool
from fieldterm.engine.mail.mailbox import Mailbox
from fieldterm.engine.mail.sending import Receipt
from fieldterm.errors import FieldtermError

Send = Callable[[Message, directory.Entry], Awaitable[Receipt]]
_MAX_LISTED = 100


class MailTools:
    def __init__(self, mailbox: Mailbox, send: Send) -> None:
        self._mailbox = mailbox
        self._send = send

    def tools(self) -> list[Tool]:
        return [
            tool(self.agent_message, "mail", "CONTROL_RUNTIME", exposure="on_demand"),
            tool(self.agent_directory, "mail", "READ_DOCUMENT", exposure="on_demand"),
        ]

    async def agent_message(
        self,
        context: ToolContext,
        to: Annotated[str, Meta(description="An address, a chat's name, or name@machine.")],
        text: str,
        key: Annotated[
            str, Meta(max_length=100, description="Sending again with this key delivers once.")
        ] = "",
    ) -> ToolResult:
        """Send mail to another agent. This does not wait: any answer comes later, as mail."""
        check_text(text)
        mailbox = self._mailbox
        hops = next_hops(mailbox.chat.log.tree)
        if hops > MAX_HOPS:
            raise FieldtermError(
                f"Not sent: {MAX_HOPS} messages in a row have passed between agents with no"
                " person. Stop, and tell the person where things stand."
            )
        mailbox.publish()
        message = Message(
            id=f"{mailbox.address}:{key}" if key else new_message_id(),
            sender=mailbox.address,
            sender_name=mailbox.entry.name if mailbox.entry else "",
            to=to.strip(),
            text=context.secrets.hide(text),
            hops=hops,
            from_archive=context.from_archive,
        )
        try:
            recipient = await asyncio.to_thread(directory.resolve, to)
        except FieldtermError:
            if "@" not in to:
                raise
            await send_to_machine(message, context)
            return ToolResult({"id": message.id, "to": message.to, "state": "delivered"})
        if recipient.address == mailbox.address:
            raise FieldtermError("That is this chat. `schedule_message` sends a note to yourself.")
        return ToolResult(msgspec.to_builtins(await self._send(message, recipient)))

    async def agent_directory(self, context: ToolContext, all: bool = False) -> ToolResult:
        """List the agents that are alive or have mail waiting, or with `all`, every one."""
        own = self._mailbox.address
        rows = await asyncio.to_thread(directory.listings, all)
        others = sorted((row for row in rows if row.address != own), key=lambda row: not row.alive)
        data = {"you": own, "agents": msgspec.to_builtins(others[:_MAX_LISTED])}
        if len(others) > _MAX_LISTED:
            data["more"] = len(others) - _MAX_LISTED
        return ToolResult(data)

    async def mail_command(self, argument: str) -> str:
        """Run `/mail`."""
        match argument.split(maxsplit=1):
            case [] | ["all"]:
                rows = await asyncio.to_thread(directory.listings, bool(argument))
                return directory.format_listings(rows) if rows else "No chat is listed."
            case [to, text]:
                recipient = await asyncio.to_thread(directory.resolve, to)
                return (await self._send(Message(kind="person", text=text), recipient)).summary
        raise FieldtermError("Write /mail, /mail all or /mail CHAT TEXT.")
