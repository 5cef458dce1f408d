"""Simple queries on llm's database, which tolerate missing tables and columns."""

import sqlite3
from typing import Any

from fieldterm.chatlog.sources.shared.foreign_database import tables_in

Row = dict[str, Any]


class Tables:
    """Runs the queries. Table and column names come from our code, never from the file."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._table_names = tables_in(db)
        self._columns: dict[str, set[str]] = {}
        self._row_numbers: dict[tuple[str, str], dict[object, list[int]]] = {}
        # An open transaction would lock llm out. It only adds rows, so none is needed.
        db.execute("COMMIT")

    def select(
        self, table: str, columns: str, key_column: str = "", value: object = None
    ) -> list[Row]:
        """Return the rows in which `key_column`, which should be indexed, has this value.

        With no `key_column`, return all rows. `columns` are separated by spaces, and a missing
        one reads as None.
        """
        present = self._columns_of(table)
        if not present or (key_column not in ("", "rowid") and key_column not in present):
            return []
        names = columns.split()
        selected = [f'"{name}"' if name == "rowid" or name in present else "NULL" for name in names]
        query = f"SELECT {', '.join(selected)} FROM {table}"
        if key_column:
            cursor = self._db.execute(f'{query} WHERE "{key_column}" = ?', (value,))
        else:
            cursor = self._db.execute(query)
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def select_one(self, table: str, columns: str, key_column: str, value: object) -> Row:
        """Return the first matching row, or {} if there is none or the value cannot be a key."""
        is_key = isinstance(value, str) or (isinstance(value, int) and abs(value) < 1 << 63)
        rows = self.select(table, columns, key_column, value) if is_key else []
        return rows[0] if rows else {}

    def select_unindexed(
        self, table: str, columns: str, key_column: str, value: object
    ) -> list[Row]:
        """Like `select`, for a column with no index. The table is scanned only once."""
        if (table, key_column) not in self._row_numbers:
            numbers = self._row_numbers[table, key_column] = {}
            for row in self.select(table, f"rowid {key_column}"):
                numbers.setdefault(row[key_column], []).append(row["rowid"])
        found = sorted(self._row_numbers[table, key_column].get(value, ()))
        return [row for number in found for row in self.select(table, columns, "rowid", number)]

    def _columns_of(self, table: str) -> set[str]:
        if table not in self._columns and table in self._table_names:
            table_info = self._db.execute(f"PRAGMA table_info({table})").fetchall()
            self._columns[table] = {column[1] for column in table_info}
        return self._columns.get(table, set())


def cell_text(value: object) -> str:
    """Return a cell as text. SQLite lets any column hold any type."""
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return "" if value is None else str(value)
