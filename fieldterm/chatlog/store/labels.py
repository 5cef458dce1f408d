"""The titles, stars and tags that a person gives chats. A plain file: no rebuild can lose it."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.chatlog.store.database import lock
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically

VERSION = 1
STARRED = "starred"
"""In a search, `tag:starred` finds the starred chats."""
_TAG = re.compile(r"\w[\w./-]{0,39}")


class Label(Struct, frozen=True, omit_defaults=True):
    title: str = ""
    starred: bool = False
    tags: tuple[str, ...] = ()


class _File(Struct):
    version: int = VERSION
    chats: dict[str, Label] = {}


def parse_tags(words: list[str]) -> tuple[str, ...]:
    tags = tuple(dict.fromkeys(word.removeprefix("#").lower() for word in words))
    if wrong := [tag for tag in tags if not _TAG.fullmatch(tag)]:
        raise FieldtermError(f"'{wrong[0]}' is not a tag: one word, of up to 40 characters.")
    return tags


class Labels:
    def __init__(self, folder: Path) -> None:
        self._path = str(folder / "labels.json")
        self._stamp: object = None
        self._by_chat: dict[str, Label] = {}
        self.problem = ""

    def by_chat(self) -> dict[str, Label]:
        """Empty if the file cannot be read; `problem` then says why."""
        try:
            status = os.stat(self._path)
        except FileNotFoundError:
            self._stamp, self._by_chat, self.problem = None, {}, ""
            return self._by_chat
        if self._stamp != (stamp := (status.st_ino, status.st_mtime_ns, status.st_size)):
            try:
                file = msgspec.json.decode(read_text(Path(self._path)), type=_File)
                if file.version > VERSION:
                    raise FieldtermError("it was written by a newer fieldterm")
                self._by_chat, self.problem = file.chats, ""
            except (FieldtermError, OSError, msgspec.DecodeError) as error:
                self._by_chat, self.problem = {}, f"{self._path} cannot be read: {error}"
            self._stamp = stamp
        return self._by_chat

    def has_tag(self, chat: str, tag: str) -> bool:
        label = self.by_chat().get(chat)
        return label is not None and (tag in label.tags or (tag == STARRED and label.starred))

    def change(self, chat: str, edit: Callable[[Label], Label]) -> Label:
        with lock(Path(self._path).with_suffix(".lock")):
            self._stamp = None
            chats = dict(self.by_chat())
            if self.problem:
                raise FieldtermError(f"{self.problem}. It was not changed.")
            chats[chat] = label = edit(chats.get(chat, Label()))
            kept = {name: given for name, given in chats.items() if given != Label()}
            data = msgspec.json.format(msgspec.json.encode(_File(VERSION, kept)))
            write_atomically(Path(self._path), data + b"\n")
        return label
