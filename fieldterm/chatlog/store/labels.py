"""The titles, stars and tags that the user gives to chats.

They are kept in a plain file beside the database, so that no rebuild can lose them.
"""

import re
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.locks import file_lock

VERSION = 1
STARRED = "starred"
"""In a search, `tag:starred` finds the starred chats."""
_TAG = re.compile(r"\w[\w./-]{0,39}")


class Label(Struct, frozen=True, omit_defaults=True):
    title: str = ""
    starred: bool = False
    tags: tuple[str, ...] = ()

    def has_tag(self, tag: str) -> bool:
        return tag in self.tags or (tag == STARRED and self.starred)


class _LabelsFile(Struct):
    version: int = VERSION
    chats: dict[str, Label] = {}


def parse_tags(words: list[str]) -> tuple[str, ...]:
    """Turn typed words into tags: in lower case, without a leading `#` and without repeats."""
    tags = tuple(dict.fromkeys(word.removeprefix("#").lower() for word in words))
    for tag in tags:
        if not _TAG.fullmatch(tag):
            raise FieldtermError(f"'{tag}' is not a tag: one word, of up to 40 characters.")
    return tags


class Labels:
    """The labels of an archive. Their file is read again whenever it has changed."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "labels.json"
        self._loaded_signature: tuple[int, int, int] | None = None
        self._by_chat: dict[str, Label] = {}
        self.problem = ""
        """Why the file could not be read, or empty if it could."""

    def by_chat(self) -> dict[str, Label]:
        """The labels by chat id. There are none if the file cannot be read; see `problem`."""
        try:
            status = self._path.stat()
        except FileNotFoundError:
            self._loaded_signature = None
            self._by_chat, self.problem = {}, ""
            return self._by_chat
        signature = status.st_ino, status.st_mtime_ns, status.st_size
        if signature != self._loaded_signature:
            self._load()
            self._loaded_signature = signature
        return self._by_chat

    def chats_tagged(self, tags: list[str]) -> list[str]:
        """The ids of the chats that have any of these tags."""
        return [
            chat_id
            for chat_id, label in self.by_chat().items()
            if any(label.has_tag(tag) for tag in tags)
        ]

    def change(self, chat: str, edit: Callable[[Label], Label]) -> Label:
        """Save the result of `edit` as the label of the chat with this id, and return it."""
        from fieldterm.files import write_atomically

        with file_lock(self._path.with_suffix(".lock")):
            self._loaded_signature = None
            labels = dict(self.by_chat())
            if self.problem:
                raise FieldtermError(f"{self.problem}. It was not changed.")
            labels[chat] = edit(labels.get(chat, Label()))
            in_use = {chat_id: label for chat_id, label in labels.items() if label != Label()}
            data = msgspec.json.format(msgspec.json.encode(_LabelsFile(VERSION, in_use)))
            write_atomically(self._path, data + b"\n")
        return labels[chat]

    def _load(self) -> None:
        from fieldterm.files import read_text  # Imported late, to keep a search quick to start.

        try:
            file = msgspec.json.decode(read_text(self._path), type=_LabelsFile)
            if file.version > VERSION:
                raise FieldtermError("it was written by a newer fieldterm")
            self._by_chat, self.problem = file.chats, ""
        except (FieldtermError, OSError, msgspec.DecodeError) as error:
            self._by_chat, self.problem = {}, f"{self._path} cannot be read: {error}"
