"""The chats, pictures and file records that are waiting to be written in one transaction."""

import os
import sqlite3
import tempfile
from dataclasses import dataclass, field

import msgspec

from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.merge import ChatChange
from fieldterm.chatlog.store.reconcile import store_title_hints
from fieldterm.chatlog.store.sqlite.chats import write_changes
from fieldterm.chatlog.text import one_line

_FULL_AT_BYTES = 8 << 20
_SKIPS_KEPT = 200


@dataclass(slots=True)
class FileRecord:
    """Written with the file's last chat or after it, so a crash only means reading it again."""

    reading: Reading
    signature: str
    reader: str = ""
    chats: set[str] = field(default_factory=set)
    whole: bool = True
    """Every chat in the file was met, so one that was not is no longer there."""
    companions: dict[str, str] = field(default_factory=dict)
    cursor: tuple[int, int, bytes] | None = None


class Batch:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._changes: dict[str, ChatChange] = {}
        self._files: list[FileRecord] = []
        self._bytes = 0
        self._spool = tempfile.SpooledTemporaryFile(8 << 20, dir=str(archive.folder))  # noqa: SIM115
        self._blobs: dict[str, tuple[int, int]] = {}
        self._failure: OSError | None = None

    def close(self) -> None:
        self._spool.close()

    def holds(self, chat_id: str) -> bool:
        return chat_id in self._changes

    def add_blob(self, key: str, data: bytes) -> None:
        """Set aside, and stored only if a stored block turns out to show it."""
        if key not in self._blobs:
            try:
                self._blobs[key] = self._spool.seek(0, os.SEEK_END), self._spool.write(data)
            except OSError as error:  # Raised later, or the reader would blame its file.
                self._failure = error

    def add_change(self, change: ChatChange) -> None:
        self._changes[change.id] = change
        self._bytes += sum(len(chunk.nodes) + len(chunk.tools) for chunk in change.chunks)
        if self._bytes > _FULL_AT_BYTES:
            self.commit()

    def add_file(self, record: FileRecord) -> None:
        self._files.append(record)

    def commit(self) -> None:
        if self._failure:
            raise self._failure
        if not (self._changes or self._files):
            return
        with self._archive.transaction() as db:
            for record in self._files:
                _write_file(db, record)
            write_changes(db, list(self._changes.values()), self._blob)
        self._changes, self._files, self._bytes = {}, [], 0

    def _blob(self, key: str) -> bytes | None:
        if key not in self._blobs:
            return None
        start, size = self._blobs[key]
        self._spool.seek(start)
        return self._spool.read(size)


def _write_file(db: sqlite3.Connection, record: FileRecord) -> None:
    reading, path = record.reading, str(record.reading.path)
    skipped = [one_line(reason, 300) for reason in reading.skipped[:_SKIPS_KEPT]]
    if len(reading.skipped) > _SKIPS_KEPT:
        skipped[-1] = f"and {len(reading.skipped) - _SKIPS_KEPT + 1} more damaged parts"
    as_json = [
        msgspec.json.encode(v).decode() for v in (record.companions, skipped, reading.unknown)
    ]
    db.execute(
        "REPLACE INTO files (path, signature, reader, companions, skipped, unknown)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        (path, record.signature, record.reader, *as_json),
    )
    if record.cursor:
        db.execute("REPLACE INTO cursors VALUES (?, ?, ?, ?)", (path, *record.cursor))
    else:
        db.execute("DELETE FROM cursors WHERE path = ?", (path,))
    if record.whole:
        db.execute("DELETE FROM holdings WHERE path = ?", (path,))
    db.executemany(
        "INSERT OR IGNORE INTO holdings VALUES (?, ?)", [(c, path) for c in record.chats]
    )
    db.executemany(
        "REPLACE INTO found_lenses VALUES (?, ?, ?, ?, ?)",
        [(path, lens.folder, lens.name, lens.markup, lens.record) for lens in reading.lenses],
    )
    beside = str(reading.hints_beside or path)
    db.executemany(
        "REPLACE INTO marks VALUES (?, ?, ?)",
        [
            (chat, os.path.dirname(beside), bytes.fromhex("".join(marks)))
            for chat, marks in reading.marks.items()
        ],
    )
    if reading.title_hints:
        hints = {mark: one_line(title, 200) for mark, title in reading.title_hints.items()}
        store_title_hints(db, beside, hints)
