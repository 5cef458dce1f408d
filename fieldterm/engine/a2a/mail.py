"""Takes in mail from another machine."""

import time

import msgspec

from fieldterm.agent.a2a.envelope import Envelope
from fieldterm.agent.mail.directory import resolve
from fieldterm.agent.mail.inbox import deliver
from fieldterm.agent.mail.message import Message
from fieldterm.errors import FieldtermError


def receive_mail(metadata: object) -> None:
    """Put it in an inbox. It starts no turn, since that would have the chat's own permissions."""
    try:
        # Not strict, because every number in metadata is a float.
        envelope = msgspec.convert(metadata, Envelope, strict=False)
    except msgspec.ValidationError as error:
        raise FieldtermError(f"That is not mail: {error}") from None
    try:
        address = resolve(envelope.to).address
    except FieldtermError:  # Its message lists our chats, which are not the sender's to see.
        raise FieldtermError(
            f"No chat here is named '{envelope.to}', or several are. Use its id."
        ) from None
    deliver(
        Message(
            id=envelope.id,
            sender=envelope.sender,
            to=address,
            text=envelope.text,
            time=min(envelope.time, time.time()),
            hops=envelope.hops,
            from_archive=envelope.from_archive,
            wakes=False,
        )
    )
