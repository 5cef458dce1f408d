"""Putting lenses that are new or changed into their text index."""

import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import Archive, index_entries
from fieldterm.chatlog.store.sqlite.derived import writing
from fieldterm.errors import FieldtermError
from fieldterm.lenses.as_chat import lens_node
from fieldterm.lenses.field_lenses import match_to_chats, read_field_lens
from fieldterm.lenses.files import LensFiles
from fieldterm.lenses.names import root_chat_of
from fieldterm.lenses.record import Lens

_Listed = tuple[str, Callable[[], Lens | None]]
"""A stamp that changes with the lens, and a way to read it."""


def update_index(archive: Archive, db: sqlite3.Connection, fingerprint: int) -> None:
    listed = dict(_fields(archive)) | dict(_ours(archive))
    with writing(db):
        stamps = dict(db.execute("SELECT chat, stamp FROM lenses"))
        for chat, stamp in stamps.items():
            if chat not in listed or listed[chat][0] != stamp:
                of_chat = "SELECT id FROM blocks WHERE chat = ?"
                db.execute(f"DELETE FROM words WHERE rowid IN ({of_chat})", (chat,))
                db.execute("DELETE FROM blocks WHERE chat = ?", (chat,))
                db.execute("DELETE FROM lenses WHERE chat = ?", (chat,))
        for chat, (stamp, read) in listed.items():
            if stamps.get(chat) != stamp:
                db.execute("INSERT INTO lenses VALUES (?, ?)", (chat, stamp))
                with suppress(FieldtermError, OSError):  # Opening that lens says what is wrong.
                    if lens := read():
                        _add(db, chat, lens)
        db.execute("DELETE FROM seen")
        db.execute("INSERT INTO seen VALUES (?)", (fingerprint,))


def _ours(archive: Archive) -> Iterator[tuple[str, _Listed]]:
    shelf = LensFiles(archive.folder / "lenses")
    for chat_id, name in shelf.all_lenses():
        chat = _known_by_id(chat_id)
        with suppress(OSError):
            status = shelf.path(chat, name).stat()
            stamp = f"{status.st_ctime_ns} {status.st_size}"
            yield f"{chat_id}#{name}", (stamp, partial(shelf.read, chat, name))


def _fields(archive: Archive) -> Iterator[tuple[str, _Listed]]:
    found = archive.found_lenses()
    # Placing tells only a lens's name, so each goes by its number.
    numbered = [replace(lens, name=str(number)) for number, lens in enumerate(found)]
    chats = archive.chats(sub_agents=True) if found else []
    for chat_id, number in reversed(list(match_to_chats(numbered, chats))):
        lens = found[int(number)]
        stamp = str(zlib.crc32((lens.markup + lens.record).encode()))
        yield f"{chat_id}#{lens.name}", (stamp, partial(read_field_lens, lens))


def _known_by_id(chat_id: str) -> ChatInfo:
    return ChatInfo(id=chat_id, source="", source_id=chat_id, name=chat_id)


def _add(db: sqlite3.Connection, chat: str, lens: Lens) -> None:
    node = lens_node(lens.name, lens, lambda: Chat(_known_by_id(chat), []))
    for tier in index_entries.TIERS:
        for index, words, tags in index_entries.entries([node], tier):
            block, address = node.blocks[index], f"{node.id}.b{index}"
            key = db.execute(
                "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (chat, root_chat_of(chat), address, block.kind, node.time, block.text),
            ).lastrowid
            db.execute("INSERT INTO words (rowid, text, tags) VALUES (?, ?, ?)", (key, words, tags))
