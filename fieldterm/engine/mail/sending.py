"""Sends a message to a chat of any document: by its engine's socket, or else as a file."""

import os
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from fieldterm.agent.mail.directory import Entry
from fieldterm.agent.mail.inbox import deliver
from fieldterm.agent.mail.message import Message
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client, connect_to_socket
from fieldterm.errors import FieldtermError, describe
from fieldterm.notebook.locations import IN_BOX_VARIABLE
from fieldterm.settings import load_settings

_CLIENT_NAME = "mail"
_ANSWER_SECONDS = 10.0
_UNREACHABLE = (FieldtermError, OSError, TimeoutError)


class Receipt(Struct):
    """Whatever its state, the message is safely in the inbox."""

    id: str
    to: str
    name: str
    state: Literal["delivered", "started", "waiting"]
    """The chat's engine has it; an engine was started for it; or no engine has it yet."""
    problem: str = ""
    """Why no engine could be started."""

    @property
    def summary(self) -> str:
        if self.state == "waiting":
            return f"It waits in the inbox of {self.name}. {self.problem}".strip()
        started = ", whose engine was started" if self.state == "started" else ""
        return f"Sent to {self.name}{started}."


def send(message: Message, recipient: Entry) -> Receipt:
    """This blocks. It may deliver twice, which is harmless, since a chat takes each id once."""
    message = replace(message, to=recipient.address)
    document = Path(recipient.document)
    receipt = Receipt(message.id, recipient.address, recipient.name, "delivered")
    if _hand_to_running_engine(message, document):
        return receipt
    deliver(message)
    if not (message.wakes and load_settings().mail_wakes):
        return replace(receipt, state="waiting")
    try:
        with Client.connect(document, _CLIENT_NAME) as client:
            client.request(p.DeliverMail(message)).result(_ANSWER_SECONDS)
    except _UNREACHABLE as error:
        problem = "Its engine is slow." if isinstance(error, TimeoutError) else describe(error)
        return replace(receipt, state="waiting", problem=problem)
    return replace(receipt, state="started")


def _hand_to_running_engine(message: Message, document: Path) -> bool:
    try:
        connection = connect_to_socket(document)
        if connection is None:
            return False
        with Client(connection) as client:
            hello = p.Hello(p.VERSION, _CLIENT_NAME, from_box=IN_BOX_VARIABLE in os.environ)
            client.request(hello).result(_ANSWER_SECONDS)
            client.request(p.DeliverMail(message)).result(_ANSWER_SECONDS)
    except _UNREACHABLE:
        return False
    return True
