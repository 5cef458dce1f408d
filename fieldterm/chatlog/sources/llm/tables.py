"""Short queries that put up with absent tables and columns."""

import sqlite3
from typing import Any

from fieldterm.chatlog.sources.shared.foreign_database import tables_in

Row = dict[str, Any]


class Tables:
    """Table and column names come from our code, never from the file."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._names = db, tables_in(db)
        self._columns: dict[str, set[str]] = {}
        self._row_numbers: dict[tuple[str, str], dict[object, list[int]]] = {}
        # An open transaction would lock llm out. It only adds rows, so none is needed.
        db.execute("COMMIT")

    def select(self, table: str, columns: str, by: str = "", value: object = None) -> list[Row]:
        """An absent column reads as None. `by` should have an index; if not, see `grouped`."""
        present = self._columns_of(table)
        if not present or (by and by != "rowid" and by not in present):
            return []
        names = columns.split()
        listed = ", ".join(f'"{n}"' if n == "rowid" or n in present else "NULL" for n in names)
        query = f"SELECT {listed} FROM {table}" + f' WHERE "{by}" = ?' * bool(by)
        rows = self._db.execute(query, (value,) if by else ()).fetchall()
        return [dict(zip(names, row, strict=True)) for row in rows]

    def one(self, table: str, columns: str, by: str, value: object) -> Row:
        is_usable = isinstance(value, str) or (isinstance(value, int) and abs(value) < 1 << 63)
        return next(iter(self.select(table, columns, by, value)), {}) if is_usable else {}

    def grouped(self, table: str, columns: str, by: str, value: object) -> list[Row]:
        """For a column with no index: the table is scanned once, not once for each value."""
        if (table, by) not in self._row_numbers:
            numbers = self._row_numbers[table, by] = {}
            for row in self.select(table, f"rowid {by}"):
                numbers.setdefault(row[by], []).append(row["rowid"])
        found = sorted(self._row_numbers[table, by].get(value, ()))
        return [row for number in found for row in self.select(table, columns, "rowid", number)]

    def _columns_of(self, table: str) -> set[str]:
        if table not in self._columns and table in self._names:
            described = self._db.execute(f"PRAGMA table_info({table})").fetchall()
            self._columns[table] = {column[1] for column in described}
        return self._columns.get(table, set())


def cell_text(value: object) -> str:
    """SQLite lets any column hold any type."""
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return "" if value is None else str(value)
