"""A chat's inbox: a folder with a file for each message, named so that they sort by time."""

import hashlib
import os
import re
from pathlib import Path

import msgspec

from fieldterm.agent.mail.message import VERSION, Message, check_text
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically
from fieldterm.folders import data_folder

MAX_WAITING = 1000
_ADDRESS = re.compile(r"[a-z0-9][a-z0-9-]{0,63}")
_LATEST_TIME = 1e11


def mail_folder() -> Path:
    return data_folder() / "mail"


def is_address(text: str) -> bool:
    return _ADDRESS.fullmatch(text) is not None


def addresses_with_inboxes() -> set[str]:
    try:
        return set(os.listdir(mail_folder() / "inboxes"))
    except FileNotFoundError:
        return set()


def deliver(message: Message) -> None:
    """Put a message in the inbox of `message.to`. It is on the disk when this returns."""
    Inbox(message.to).add(message)


class Inbox:
    def __init__(self, address: str) -> None:
        if not is_address(address):
            raise FieldtermError(f"'{address[:80]}' is not the address of a chat.")
        self.folder = mail_folder() / "inboxes" / address

    def add(self, message: Message) -> None:
        check_text(message.text)
        digest = hashlib.sha256(message.id.encode()).hexdigest()[:24]
        names = self.names()
        if any(digest in name for name in names):
            return
        if len(names) >= MAX_WAITING:
            raise FieldtermError(f"That inbox is full: {MAX_WAITING:,} messages are waiting.")
        microseconds = int(message.time * 1e6) if 0 < message.time < _LATEST_TIME else 0
        path = self.folder / f"{microseconds:017}-{digest}.json"
        write_atomically(path, msgspec.json.encode(message))

    def names(self) -> list[str]:
        """Return the names of the files, oldest first."""
        try:
            return sorted(name for name in os.listdir(self.folder) if name.endswith(".json"))
        except FileNotFoundError:
            return []

    def read(self, name: str) -> Message | None:
        """Return None for a file that is gone, is torn, or is from a later release."""
        try:
            message = msgspec.json.decode(read_text(self.folder / name), type=Message)
        except (OSError, FieldtermError, msgspec.DecodeError, RecursionError):
            return None
        return message if message.version <= VERSION else None

    def messages(self) -> list[Message]:
        return [message for name in self.names() if (message := self.read(name))]

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)
