"""A thin wrapper around a sqlite3 connection, which raises `StoreError` in place of its errors."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from fieldterm.chatlog.store.errors import CorruptionError, StoreError, WriteError

BUSY_TIMEOUT_SECONDS = 60
Row = tuple[Any, ...]
_ERRORS_BY_CODE: dict[int, type[StoreError]] = {
    sqlite3.SQLITE_CORRUPT: CorruptionError,
    sqlite3.SQLITE_NOTADB: CorruptionError,
    sqlite3.SQLITE_FULL: WriteError,
    sqlite3.SQLITE_IOERR: WriteError,
    sqlite3.SQLITE_READONLY: WriteError,
}


@contextmanager
def as_store_errors() -> Iterator[None]:
    """Turn an error from sqlite3 in the block into the matching `StoreError`."""
    try:
        yield
    except sqlite3.Error as error:
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        raise _ERRORS_BY_CODE.get(primary_code, StoreError)(str(error)) from error


class Connection:
    """Runs statements on a connection that is in autocommit mode."""

    def __init__(self, raw: sqlite3.Connection) -> None:
        self.raw = raw
        self.is_writing = False
        """Whether a `transaction` block is open."""

    def close(self) -> None:
        self.raw.close()

    def execute(self, statement: str, values: Sequence[Any] = ()) -> int:
        """Run a statement, and return how many rows it changed."""
        with as_store_errors():
            return self.raw.execute(statement, values).rowcount

    def execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with as_store_errors():
            self.raw.executemany(statement, rows)

    def rows(self, statement: str, values: Sequence[Any] = ()) -> list[Row]:
        with as_store_errors():
            return self.raw.execute(statement, values).fetchall()

    def stream(self, statement: str, values: Sequence[Any] = ()) -> Iterator[Row]:
        """The rows, each read only when it is asked for."""
        with as_store_errors():
            # Not `yield from`, which would close the cursor even after the connection has closed.
            for row in self.raw.execute(statement, values):  # noqa: UP028
                yield row

    def row(self, statement: str, values: Sequence[Any] = ()) -> Row | None:
        """The first row, or None if there is none."""
        with as_store_errors():
            first: Row | None = self.raw.execute(statement, values).fetchone()
        return first

    def value(self, statement: str, values: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None if there is no row."""
        row = self.row(statement, values)
        return row[0] if row else None

    def column(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        """The first column of every row."""
        return [row[0] for row in self.rows(statement, values)]

    def exists(self, statement: str, values: Sequence[Any] = ()) -> bool:
        """Whether the statement returns any row."""
        return self.row(statement, values) is not None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's writes together, or roll them all back if it raises."""
        with as_store_errors(), self.raw:
            self.raw.execute("BEGIN IMMEDIATE")
            self.is_writing = True
            try:
                yield
            finally:
                self.is_writing = False

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Make the block's reads see one moment. It can be nested, and used in a transaction."""
        self.execute("SAVEPOINT snapshot")
        try:
            yield
        finally:
            if self.raw.in_transaction:  # After some errors, SQLite has already rolled back.
                self.execute("RELEASE snapshot")
