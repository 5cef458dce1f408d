"""The rows of the editor's database. It also holds sign-in tokens, so each key is named."""

import sqlite3
from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.foreign_database import tables_in
from fieldterm.chatlog.sources.shared.json_rows import bounded_bytes, object_in_row

Json = dict[str, Any]
COMPOSER_PREFIX = "composerData:"
_CONTENT_PREFIX = "composer.content."
_CHATS = "cursorDiskKV"
_VALUE = bounded_bytes("value")
# Unlike LIKE, a range uses the index of the keys.
_IN_RANGE = f"FROM {_CHATS} WHERE key >= ?1 AND key < ?1 || char(1114111)"


class Rows:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._tables = tables_in(db)

    def item(self, key: str, reading: Reading) -> Json:
        """Return an object from the table that holds the editor's own state."""
        return object_in_row(self._value("ItemTable", key), key, reading)

    def record(self, key: str, reading: Reading) -> Json:
        """Return an object from the table of chats."""
        return object_in_row(self._value(_CHATS, key), key, reading)

    def file_content(self, key: str) -> str | None:
        """Return the text of a file before or after an edit, if the database still has it."""
        data = self._value(_CHATS, key) if key.startswith(_CONTENT_PREFIX) else None
        return None if data is None else data.decode("utf-8", "replace")

    def row_ids(self, prefix: str) -> dict[str, int]:
        """Return the row id of each key with this prefix, by the rest of the key."""
        if _CHATS not in self._tables:
            return {}
        rows = self._db.execute(f"SELECT key, rowid {_IN_RANGE}", (prefix,))
        return {key.removeprefix(prefix): row_id for key, row_id in rows}

    def fingerprint(self, prefix: str) -> str:
        """Return text that changes when a row with this prefix does. Only the index is read.

        Cursor updates a row by replacing it, which gives it a new row id.
        """
        query = f"SELECT count(*), total(rowid) {_IN_RANGE}"
        return str(self._db.execute(query, (prefix,)).fetchone())

    def header_rows(self) -> Iterator[tuple[str, bytes | None]]:
        """Yield each chat's id and header from the table that the newest versions have."""
        if "composerHeaders" in self._tables:
            yield from self._db.execute(f"SELECT composerId, {_VALUE} FROM composerHeaders")

    def _value(self, table: str, key: str) -> bytes | None:
        if table not in self._tables:
            return None
        # substr() gives NULL for an empty value, which for a file's text is not a missing one.
        query = f"SELECT coalesce({_VALUE}, x'') FROM {table} WHERE key = ? AND value NOT NULL"
        row = self._db.execute(query, (key,)).fetchone()
        return row[0] if row else None
