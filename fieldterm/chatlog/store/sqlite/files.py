"""The SQL for the record of source files. `schema` describes the tables."""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from fieldterm.chatlog.store.columns import as_signatures, json_text, pack_marks, unpack_marks
from fieldterm.chatlog.store.interface import FileStore
from fieldterm.chatlog.store.records import (
    EarlierReading,
    FileSignatures,
    FolderListing,
    IndexedFile,
    ResumePoint,
)
from fieldterm.chatlog.store.sqlite.connection import Connection
from fieldterm.chatlog.store.sqlite.database import Database

if TYPE_CHECKING:
    from fieldterm.chatlog.sources.reader import FoundLens

_SELECT_SIGNATURES = "SELECT path, signature, nullif(companions, '{}') FROM files"
# The range lets SQLite seek: "0" is the character after the slash.
_IN_FOLDER = (
    "path > ?1 AND path < rtrim(?1, '/') || '0' AND NOT instr(substr(path, length(?1) + 1), '/')"
)


class SqliteFileStore(FileStore):
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def _db(self) -> Connection:
        return self._database.connection

    def roots(self) -> list[str]:
        return self._db.column("SELECT path FROM roots ORDER BY position")

    def add_roots(self, paths: Sequence[str]) -> list[str]:
        added = []
        with self._database.transaction() as db:
            for path in paths:
                if db.execute("INSERT OR IGNORE INTO roots (path) VALUES (?)", [path]):
                    added.append(path)
        return added

    def remove_roots(self, paths: Sequence[str]) -> None:
        with self._database.transaction() as db:
            db.execute_many("DELETE FROM roots WHERE path = ?", [[path] for path in paths])

    def is_empty(self) -> bool:
        return not self._db.exists("SELECT 1 FROM files LIMIT 1")

    def signatures(self, paths: Sequence[str]) -> FileSignatures:
        statement = f"{_SELECT_SIGNATURES} WHERE path = ?"
        return as_signatures(row for path in paths for row in self._db.rows(statement, [path]))

    def signatures_in(self, folder: str) -> FileSignatures:
        return as_signatures(self._db.rows(f"{_SELECT_SIGNATURES} WHERE {_IN_FOLDER}", [folder]))

    def folders(self) -> dict[str, FolderListing | None]:
        rows = self._db.rows("SELECT path, listing FROM folders")
        return {path: _unpack_listing(packed) for path, packed in rows}

    def write_listing(self, folder: str, listing: FolderListing) -> None:
        with self._database.transaction() as db:
            packed = msgspec.msgpack.encode(listing)
            db.execute("UPDATE folders SET listing = ? WHERE path = ?", [packed, folder])

    def earlier_reading(self, path: str, reader: str) -> EarlierReading | None:
        row = self._db.row(
            "SELECT offset, fingerprint, state, skipped, unknown"
            " FROM cursors JOIN files USING (path) WHERE path = ? AND reader = ?",
            [path, reader],
        )
        if row is None:
            return None
        offset, checksum, state, skipped, unknown = row
        return EarlierReading(
            ResumePoint(offset, checksum, state),
            msgspec.json.decode(skipped),
            msgspec.json.decode(unknown),
        )

    def holds_chat(self, path: str) -> bool:
        return self._db.exists("SELECT 1 FROM holdings WHERE path = ?", [path])

    def paths_with_content(self) -> list[str]:
        return self._db.column(
            "SELECT holdings.path FROM holdings JOIN chats ON id = chat WHERE blocks > 0"
            " UNION ALL SELECT path FROM found_lenses"
        )

    def skipped(self) -> dict[str, list[str]]:
        rows = self._db.rows("SELECT path, skipped FROM files WHERE skipped != '[]' ORDER BY path")
        return {path: msgspec.json.decode(reasons) for path, reasons in rows}

    def unknown_types(self) -> dict[tuple[str, str], int]:
        counts: Counter[tuple[str, str]] = Counter()
        for reader, unknown in self._db.rows("SELECT reader, unknown FROM files"):
            for type_name, count in msgspec.json.decode(unknown).items():
                counts[reader, type_name] += count
        return counts

    def write(self, files: Sequence[IndexedFile]) -> None:
        with self._database.transaction() as db:
            for file in files:
                _write_file(db, file)
                _write_contents(db, file)
                if file.title_hints:
                    _write_title_hints(db, file.hints_folder, file.title_hints)

    def remove(self, paths: Sequence[str]) -> None:
        with self._database.transaction() as db:
            for table in ("files", "cursors", "holdings"):
                db.execute_many(f"DELETE FROM {table} WHERE path = ?", [[path] for path in paths])
            db.execute_many(
                "DELETE FROM folders WHERE path = ?1"
                f" AND NOT EXISTS (SELECT 1 FROM files WHERE {_IN_FOLDER})",
                {(path.rpartition("/")[0] + "/",) for path in paths},
            )

    def mark_outdated(self, reader: str) -> None:
        with self._database.transaction() as db:
            db.execute("UPDATE files SET signature = '' WHERE reader = ?", [reader])
            db.execute(
                "DELETE FROM cursors WHERE path IN (SELECT path FROM files WHERE reader = ?)",
                [reader],
            )

    def found_lenses(self, folder: str | None = None) -> "list[FoundLens]":
        from fieldterm.chatlog.sources.reader import FoundLens

        rows = self._db.rows(
            "SELECT folder, name, markup, record FROM found_lenses"
            " WHERE ?1 IS NULL OR folder = ?1 ORDER BY path",
            [folder],
        )
        return [FoundLens(*row) for row in rows]

    def has_found_lenses(self) -> bool:
        return self._db.exists("SELECT 1 FROM found_lenses LIMIT 1")

    def found_lenses_checksum(self, start: int) -> int:
        if not self.has_found_lenses():
            return start
        checksum = start
        for (lens,) in self._db.stream(
            "SELECT CAST(folder || name || markup || record AS BLOB) FROM found_lenses"
        ):
            checksum = zlib.crc32(lens, checksum)
        chat_names = self._db.value(
            "SELECT CAST(group_concat(id || name || aliases) AS BLOB) FROM chats"
        )
        return zlib.crc32(chat_names or b"", checksum)

    def restore_found_lenses(self, lenses: "Sequence[tuple[str, FoundLens]]") -> None:
        with self._database.transaction() as db:
            db.execute_many(
                "INSERT OR IGNORE INTO found_lenses VALUES (?, ?, ?, ?, ?)",
                [_lens_row(path, lens) for path, lens in lenses],
            )


def _unpack_listing(packed: bytes | None) -> FolderListing | None:
    try:
        return msgspec.msgpack.decode(packed, type=FolderListing) if packed else None
    except (msgspec.DecodeError, UnicodeDecodeError):  # The next scan makes another.
        return None


def _write_file(db: Connection, file: IndexedFile) -> None:
    db.execute(
        "REPLACE INTO files (path, signature, reader, companions, skipped, unknown)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        [
            file.path,
            file.signature,
            file.reader,
            json_text(file.companions),
            json_text(file.skipped),
            json_text(file.unknown),
        ],
    )
    if point := file.resume_point:
        db.execute(
            "REPLACE INTO cursors VALUES (?, ?, ?, ?)",
            [file.path, point.offset, point.checksum, point.state],
        )
    else:
        db.execute("DELETE FROM cursors WHERE path = ?", [file.path])


def _write_contents(db: Connection, file: IndexedFile) -> None:
    """Record the chats and lenses that the file holds, and the marks of those chats."""
    if file.has_all_chats:
        db.execute("DELETE FROM holdings WHERE path = ?", [file.path])
    db.execute_many(
        "INSERT OR IGNORE INTO holdings VALUES (?, ?)",
        [(chat_id, file.path) for chat_id in file.chats],
    )
    db.execute_many(
        "REPLACE INTO found_lenses VALUES (?, ?, ?, ?, ?)",
        [_lens_row(file.path, lens) for lens in file.lenses],
    )
    for chat_id, marks in file.marks.items():
        earlier = [] if file.has_all_chats else _hinted_marks(db, chat_id, without=marks)
        db.execute(
            "REPLACE INTO marks VALUES (?, ?, ?)",
            [chat_id, file.hints_folder, pack_marks([*earlier, *marks])],
        )


def _hinted_marks(db: Connection, chat_id: str, without: list[str]) -> list[str]:
    """The chat's stored marks that have a hint. A resumed reader may give only its latest marks."""
    statement = "SELECT mark FROM title_hints JOIN marks USING (folder) WHERE chat = ?"
    hinted = set(db.column(statement, [chat_id])).difference(without)
    if not hinted:
        return []
    stored = unpack_marks(db.value("SELECT marks FROM marks WHERE chat = ?", [chat_id]))
    return [mark for mark in stored if mark in hinted]


def _write_title_hints(db: Connection, folder: str, titles: dict[str, str]) -> None:
    """Store the hints, except those for forgotten chats, and have the folder's chats reconciled."""
    forgotten_marks = {
        mark for marks in db.column("SELECT marks FROM forgotten") for mark in unpack_marks(marks)
    }
    db.execute_many(
        "REPLACE INTO title_hints VALUES (?, ?, ?)",
        [(folder, mark, title) for mark, title in titles.items() if mark not in forgotten_marks],
    )
    db.execute("INSERT OR IGNORE INTO unsettled SELECT chat FROM marks WHERE folder = ?", [folder])


def _lens_row(path: str, lens: "FoundLens") -> tuple[str, ...]:
    return path, lens.folder, lens.name, lens.markup, lens.record
