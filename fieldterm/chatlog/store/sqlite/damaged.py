"""Reads whatever is still readable in a database that was set aside as damaged."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.reader import FoundLens
from fieldterm.chatlog.store.records import ForgottenChat
from fieldterm.chatlog.store.sqlite.connection import as_store_errors
from fieldterm.chatlog.store.sqlite.database import PAGE_BYTES, create_database
from fieldterm.chatlog.store.work_records import Evidence
from fieldterm.chatlog.store.work_rows import REPORTED

_MAX_UNREADABLE_ROWS = 20_000
"""After this many failures in a row, the rest of a table is given up."""
_HEADER_PAGE_COUNT = slice(28, 32)
"""Where SQLite's header has the number of pages. Zero there means as many as the file holds."""
_NamedRow = dict[str, Any]


class DamagedChat(Struct):
    """A chat of which at least one chunk was found."""

    info: ChatInfo
    chunk_keys: list[int]
    """The keys with which to read its chunks, in order."""
    dropped_nodes: list[str] | None = None
    hinted_title: str | None = None
    evidence: set[Evidence] = set()


class DamagedDatabase:
    """Each method returns what it can read, and leaves out the rest."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def roots(self) -> list[str]:
        return [path for (path,) in self._complete_rows("roots", "path")]

    def forgotten_chats(self) -> list[ForgottenChat]:
        rows = self._complete_rows("forgotten", "chat", "path", "likeness", "marks")
        return [ForgottenChat(*row) for row in rows]

    def found_lenses(self) -> list[tuple[str, FoundLens]]:
        """Each lens, with the path of the file that it was found in."""
        rows = self._complete_rows("found_lenses", "path", "folder", "name", "markup", "record")
        return [(path, FoundLens(*fields)) for path, *fields in rows]

    def chats(self) -> list[DamagedChat]:
        chat_rows = {row["id"]: row for row in self._rows("chats")}
        chunks_by_chat: dict[str, list[tuple[int, int]]] = {}
        for row in self._rows("chunks", "chat, number"):
            if isinstance(row["chat"], str) and isinstance(row["number"], int):
                chunks_by_chat.setdefault(row["chat"], []).append((row["number"], row["row_id"]))
        evidence = self._reported_evidence()
        chats = []
        for chat_id, numbered_chunks in chunks_by_chat.items():
            row = chat_rows.get(chat_id, {})
            chunk_keys = [row_id for _, row_id in sorted(numbered_chunks)]
            chat = DamagedChat(_chat_info(chat_id, row), chunk_keys)
            chat.evidence = evidence.get(chat_id, set())
            with suppress(KeyError, TypeError, msgspec.DecodeError):
                chat.dropped_nodes = msgspec.json.decode(row["dropped"], type=list[str])
                chat.hinted_title = row["hinted_title"]
            chats.append(chat)
        return chats

    def _reported_evidence(self) -> dict[str, set[Evidence]]:
        """The evidence that cannot be derived from the chunks, by chat."""
        by_chat: dict[str, set[Evidence]] = {}
        for chat, chunk, kind, value in self._complete_rows(
            "evidence", "chat", "chunk", "kind", "value"
        ):
            if chunk == REPORTED:
                by_chat.setdefault(chat, set()).add((kind, value))
        return by_chat

    def chunk_nodes(self, key: int) -> bytes | None:
        return self._chunk_column("nodes", key)

    def chunk_tools(self, key: int) -> bytes | None:
        return self._chunk_column("tools", key)

    def images(self) -> Iterator[tuple[str, bytes]]:
        """The key and the bytes of each image. The bytes may be corrupt."""
        for row in self._rows("blobs"):
            if isinstance(row["key"], str) and isinstance(row["data"], bytes):
                yield row["key"], row["data"]

    def _chunk_column(self, column: str, key: int) -> bytes | None:
        with suppress(sqlite3.DatabaseError):
            statement = f"SELECT {column} FROM chunks WHERE rowid = ?"
            row = self._db.execute(statement, [key]).fetchone()
            if row and isinstance(row[0], bytes):
                return row[0]
        return None

    def _complete_rows(self, table: str, *columns: str) -> Iterator[list[Any]]:
        for row in self._rows(table, ", ".join(columns)):
            values = [row[column] for column in columns]
            if None not in values:
                yield values

    def _rows(self, table: str, columns: str = "*") -> Iterator[_NamedRow]:
        """Read a table one row at a time, stepping over the rows on damaged pages."""
        statement = (
            f"SELECT rowid AS row_id, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
        )
        last_row_id = 0
        failures = 0
        while failures < _MAX_UNREADABLE_ROWS:
            try:
                row = self._db.execute(statement, [last_row_id]).fetchone()
            except sqlite3.DatabaseError:
                last_row_id += 1
                failures += 1
                continue
            if row is None:
                return
            last_row_id = max(row["row_id"], last_row_id + 1)  # A corrupt id may be too low.
            failures = 0
            yield dict(row)


@contextmanager
def open_damaged(path: Path) -> Iterator[DamagedDatabase]:
    """Open a temporary copy of a damaged database, so that the file itself never changes."""
    folder = path.with_name("salvaging")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    copy = folder / "copy.db"
    try:
        shutil.copyfile(path, copy)
        if not _has_readable_schema(copy):
            _replace_first_page(copy)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}-wal", f"{copy}-wal")
        with as_store_errors(), closing(sqlite3.connect(copy)) as db:
            db.row_factory = sqlite3.Row
            with suppress(sqlite3.DatabaseError):
                db.execute("PRAGMA writable_schema = ON")  # This tolerates a truncated file.
            yield DamagedDatabase(db)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _has_readable_schema(path: Path) -> bool:
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as db:
        return bool(db.execute("SELECT 1 FROM sqlite_master").fetchall())
    return False


def _replace_first_page(path: Path) -> None:
    """The first page says where each table starts.

    The tables of format 1 start on the same pages in every archive. Later ones do not, because a
    migration puts them at the end of the file.
    """
    empty_archive = path.with_name("empty.db")
    create_database(empty_archive, version=1)
    page = bytearray(empty_archive.read_bytes()[:PAGE_BYTES])
    page[_HEADER_PAGE_COUNT] = bytes(4)
    with path.open("r+b") as file:
        file.write(page)


def _chat_info(chat_id: str, row: _NamedRow) -> ChatInfo:
    """A chat whose own row is lost keeps its id, which is all that its lenses need."""
    try:
        fields = row | {
            "title": row["given_title"],
            "order": row["sort_key"],
            "aliases": msgspec.json.decode(row["aliases"]),
        }
        return msgspec.convert(fields, ChatInfo, strict=False)
    except (KeyError, TypeError, msgspec.DecodeError):
        name = f"salvaged/{chat_id}"
        return ChatInfo(id=chat_id, source="salvaged", source_id=chat_id, name=name)
