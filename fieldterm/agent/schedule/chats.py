"""What a schedule needs to know of a document's chats. The engine provides it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from fieldterm.agent.mail.incoming import Incoming
from fieldterm.agent.mail.message import Message


class Mailbox(NamedTuple):
    address: str
    name: str
    incoming: Incoming


@dataclass(frozen=True)
class Chats:
    mailbox: Callable[[str], Mailbox]
    """Returns the mailbox of the chat that has a key now, and opens that chat if need be."""
    send: Callable[[Message], Awaitable[None]]
    """Sends mail to another chat, of any document."""
    title: Callable[[str], str]
    has_box: Callable[[str], bool]
    on_change: Callable[[str], None]
    """Takes the key of a chat whose scheduled messages have changed."""
