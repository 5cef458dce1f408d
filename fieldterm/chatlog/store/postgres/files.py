"""The SQL for a member's record of source files, which no other member can read."""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from fieldterm.chatlog.store.columns import as_signatures, json_text, unpack_marks
from fieldterm.chatlog.store.interface import FileStore
from fieldterm.chatlog.store.postgres.conditions import IS_OWN
from fieldterm.chatlog.store.postgres.connection import Connection
from fieldterm.chatlog.store.postgres.database import Database
from fieldterm.chatlog.store.records import (
    EarlierReading,
    FileSignatures,
    FolderListing,
    IndexedFile,
    ResumePoint,
)

if TYPE_CHECKING:
    from fieldterm.chatlog.sources.reader import FoundLens

_SELECT_SIGNATURES = f"SELECT path, signature, nullif(companions, '{{}}') FROM files WHERE {IS_OWN}"
_FOLDER = "regexp_replace(path, '[^/]*$', '')"
_INSERT_LENS = (
    "INSERT INTO found_lenses (path, folder, name, markup, record) VALUES (%s, %s, %s, %s, %s)"
    " ON CONFLICT (owner, path, folder, name)"
)


class PostgresFileStore(FileStore):
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def _db(self) -> Connection:
        return self._database.connection

    def roots(self) -> list[str]:
        return self._db.column(f"SELECT path FROM roots WHERE {IS_OWN} ORDER BY position")

    def add_roots(self, paths: Sequence[str]) -> list[str]:
        statement = "INSERT INTO roots (path) VALUES (%s) ON CONFLICT DO NOTHING"
        with self._database.transaction() as db:
            return [path for path in paths if db.execute(statement, [path])]

    def remove_roots(self, paths: Sequence[str]) -> None:
        with self._database.transaction() as db:
            db.defer(f"DELETE FROM roots WHERE {IS_OWN} AND path = ANY (%s)", [list(paths)])

    def is_empty(self) -> bool:
        return not self._db.exists(f"SELECT 1 FROM files WHERE {IS_OWN} LIMIT 1")

    def signatures(self, paths: Sequence[str]) -> FileSignatures:
        rows = self._db.rows(f"{_SELECT_SIGNATURES} AND path = ANY (%s)", [list(paths)])
        return as_signatures(rows)

    def signatures_in(self, folder: str) -> FileSignatures:
        return as_signatures(self._db.rows(f"{_SELECT_SIGNATURES} AND {_FOLDER} = %s", [folder]))

    def folders(self) -> dict[str, FolderListing | None]:
        statement = f"SELECT DISTINCT {_FOLDER} FROM files WHERE {IS_OWN}"
        return dict.fromkeys(self._db.column(statement))

    def write_listing(self, folder: str, listing: FolderListing) -> None:
        """None is kept, since a search of a team's archive scans no files."""

    def earlier_reading(self, path: str, reader: str) -> EarlierReading | None:
        row = self._db.row(
            "SELECT resume_offset, resume_checksum, resume_state, skipped, unknown FROM files"
            f" WHERE {IS_OWN} AND path = %s AND reader = %s AND resume_offset IS NOT NULL",
            [path, reader],
        )
        if row is None:
            return None
        offset, checksum, state, skipped, unknown = row
        return EarlierReading(
            ResumePoint(offset, int(checksum), state),
            msgspec.json.decode(skipped),
            msgspec.json.decode(unknown),
        )

    def holds_chat(self, path: str) -> bool:
        return self._db.exists(f"SELECT 1 FROM holdings WHERE {IS_OWN} AND path = %s", [path])

    def paths_with_content(self) -> list[str]:
        return self._db.column(
            "SELECT holdings.path FROM holdings JOIN chats USING (owner)"
            f" WHERE {IS_OWN} AND id = chat AND blocks > 0"
            f" UNION ALL SELECT path FROM found_lenses WHERE {IS_OWN}"
        )

    def skipped(self) -> dict[str, list[str]]:
        rows = self._db.rows(
            f"SELECT path, skipped FROM files WHERE {IS_OWN} AND skipped != '[]' ORDER BY path"
        )
        return {path: msgspec.json.decode(reasons) for path, reasons in rows}

    def unknown_types(self) -> dict[tuple[str, str], int]:
        counts: Counter[tuple[str, str]] = Counter()
        for reader, unknown in self._db.rows(f"SELECT reader, unknown FROM files WHERE {IS_OWN}"):
            for type_name, count in msgspec.json.decode(unknown).items():
                counts[reader, type_name] += count
        return counts

    def write(self, files: Sequence[IndexedFile]) -> None:
        with self._database.transaction() as db:
            replaced = [file.path for file in files if file.has_all_chats]
            affected = _remove_holdings(db, replaced)
            for file in files:
                _write_file(db, file)
                _write_contents(db, file)
                if file.title_hints:
                    _write_title_hints(db, file.hints_folder, file.title_hints)
                affected += file.chats
            _update_source_gone(db, affected)

    def remove(self, paths: Sequence[str]) -> None:
        with self._database.transaction() as db:
            db.defer(f"DELETE FROM files WHERE {IS_OWN} AND path = ANY (%s)", [list(paths)])
            _update_source_gone(db, _remove_holdings(db, list(paths)))

    def mark_outdated(self, reader: str) -> None:
        with self._database.transaction() as db:
            db.defer(
                "UPDATE files SET signature = '', resume_offset = NULL, resume_checksum = NULL,"
                f" resume_state = NULL WHERE {IS_OWN} AND reader = %s",
                [reader],
            )

    def found_lenses(self, folder: str | None = None) -> "list[FoundLens]":
        from fieldterm.chatlog.sources.reader import FoundLens

        rows = self._db.rows(
            f"SELECT folder, name, markup, record FROM found_lenses WHERE {IS_OWN}"
            " AND folder = coalesce(%s, folder) ORDER BY path, folder, name",
            [folder],
        )
        return [FoundLens(*row) for row in rows]

    def has_found_lenses(self) -> bool:
        return self._db.exists(f"SELECT 1 FROM found_lenses WHERE {IS_OWN} LIMIT 1")

    def found_lenses_checksum(self, start: int) -> int:
        digest = self._db.value(
            "SELECT sha256(convert_to("
            " string_agg(folder || name || markup || record, '' ORDER BY path, folder, name)"
            " || coalesce((SELECT string_agg(id || name || aliases, '' ORDER BY id) FROM chats),"
            f" ''), 'UTF8')) FROM found_lenses WHERE {IS_OWN} HAVING count(*) > 0"
        )
        return zlib.crc32(digest or b"", start)

    def restore_found_lenses(self, lenses: "Sequence[tuple[str, FoundLens]]") -> None:
        with self._database.transaction() as db:
            for path, lens in lenses:
                db.defer(f"{_INSERT_LENS} DO NOTHING", _lens_row(path, lens))


def _write_file(db: Connection, file: IndexedFile) -> None:
    point = file.resume_point
    db.defer(f"DELETE FROM files WHERE {IS_OWN} AND path = %s", [file.path])
    db.defer(
        "INSERT INTO files (path, signature, reader, companions, skipped, unknown,"
        " resume_offset, resume_checksum, resume_state)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)",
        [
            file.path,
            file.signature,
            file.reader,
            json_text(file.companions),
            json_text(file.skipped),
            json_text(file.unknown),
            *((point.offset, point.checksum, point.state) if point else (None, None, None)),
        ],
    )


def _write_contents(db: Connection, file: IndexedFile) -> None:
    """Record the chats and lenses that the file holds, and the marks of those chats."""
    db.defer(
        "INSERT INTO holdings (path, chat) SELECT %s, unnest(%s::text[]) ON CONFLICT DO NOTHING",
        [file.path, list(file.chats)],
    )
    for lens in file.lenses:
        db.defer(
            f"{_INSERT_LENS} DO UPDATE SET markup = excluded.markup, record = excluded.record",
            _lens_row(file.path, lens),
        )
    for chat_id, marks in file.marks.items():
        db.defer(
            "INSERT INTO marks (chat, folder, marks) VALUES (%s, %s, %s) ON CONFLICT (owner, chat)"
            " DO UPDATE SET folder = excluded.folder, marks = excluded.marks",
            [chat_id, file.hints_folder, marks],
        )


def _remove_holdings(db: Connection, paths: list[str]) -> list[str]:
    """Returns the ids of the chats that these files held."""
    return db.column(
        f"DELETE FROM holdings WHERE {IS_OWN} AND path = ANY (%s) RETURNING chat", [paths]
    )


def _update_source_gone(db: Connection, chat_ids: list[str]) -> None:
    """This is kept with the chat, because other members cannot read the holdings."""
    db.defer(
        f"UPDATE chats SET source_gone = NOT source_gone WHERE {IS_OWN} AND id = ANY (%s)"
        f" AND source_gone = EXISTS (SELECT FROM holdings WHERE {IS_OWN} AND chat = chats.id)",
        [chat_ids],
    )


def _write_title_hints(db: Connection, folder: str, titles: dict[str, str]) -> None:
    """Store the hints, except those for forgotten chats, and have the folder's chats reconciled."""
    forgotten = db.column(f"SELECT marks FROM forgotten WHERE {IS_OWN}")
    forgotten_marks = {mark for marks in forgotten for mark in unpack_marks(marks)}
    kept = {mark: title for mark, title in titles.items() if mark not in forgotten_marks}
    db.defer(
        "INSERT INTO title_hints (folder, mark, title)"
        " SELECT %s, * FROM unnest(%s::text[], %s::text[])"
        " ON CONFLICT (owner, folder, mark) DO UPDATE SET title = excluded.title",
        [folder, list(kept), list(kept.values())],
    )
    db.defer(
        f"INSERT INTO unsettled (chat) SELECT chat FROM marks WHERE {IS_OWN} AND folder = %s"
        " ON CONFLICT DO NOTHING",
        [folder],
    )


def _lens_row(path: str, lens: "FoundLens") -> tuple[str, ...]:
    return path, lens.folder, lens.name, lens.markup, lens.record
