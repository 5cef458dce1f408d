"""Reads the tables of a SQLite file.

SQLite opens files by name, follows links, and makes `-wal` and `-shm` files beside a database even
to read it. So it is given a private copy, and an authorizer lets it do nothing there but read.
"""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from fieldterm.agent.repo.access import MissingFileError, open_folder, open_in
from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.repo.excerpts import MAX_BYTES, Cut
from fieldterm.agent.repo.scope import Scope
from fieldterm.errors import FieldtermError

MAX_DATABASE_BYTES = 1 << 30
MAX_PAGE_ROWS = 500
MAX_QUERY_ROWS = 1000
_SAMPLE_ROWS = 5
_PAGE_ROWS = 20
_MAX_VALUE_BYTES = 16 << 20
_MAX_CELL_CHARS = 2000
_STEPS_BETWEEN_CHECKS = 1000
_READING_ACTIONS = (
    sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE,
)  # fmt: skip
_READING_PRAGMAS = ("table_info", "table_xinfo", "index_list", "foreign_key_list", "data_version")
_PAGE_OPTIONS = ("limit", "offset", "order", "where")
# An `&` that no option follows is part of the SQL.
_OPTION_SEPARATOR = re.compile(r"&(?=\w+=)")

Data = dict[str, Any]


def read_database(scope: Scope, path: str, selector: str, deadline: Deadline, cut: Cut) -> Data:
    """`selector` is what follows the path, which the scope must allow already."""
    try:
        with _private_copy(scope, path) as copy, closing(_connect(copy, deadline)) as connection:
            return _Database(connection, cut).read(selector)
    except sqlite3.Error as error:
        if deadline.has_passed():
            reason = f"the query took more than {deadline.seconds:g} seconds"
        elif getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_AUTH:
            reason = "only reading is allowed"
        else:
            reason = str(error).rstrip(".")
        raise FieldtermError(f"{path}: {reason}.") from None


@contextmanager
def _private_copy(scope: Scope, path: str) -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(prefix="fieldterm-") as temporary,
        open_folder(scope, path.rpartition("/")[0]) as folder,
        open_in(folder, path) as main,
    ):
        modified = os.fstat(main.fileno()).st_mtime_ns
        for suffix in ("", "-wal", "-journal"):
            with suppress(MissingFileError), open_in(folder, path + suffix) as source:
                if os.fstat(source.fileno()).st_size > MAX_DATABASE_BYTES:
                    limit = MAX_DATABASE_BYTES >> 20
                    raise FieldtermError(f"{path}{suffix} is too large: the limit is {limit} MiB.")
                with Path(temporary, f"copy{suffix}").open("wb") as target:
                    shutil.copyfileobj(source, target)
        if os.fstat(main.fileno()).st_mtime_ns != modified:
            raise FieldtermError(f"{path} was written while it was being read. Try again.")
        yield Path(temporary, "copy")


def _connect(path: Path, deadline: Deadline) -> sqlite3.Connection:
    connection = sqlite3.connect(path, isolation_level=None)
    connection.text_factory = lambda data: data.decode(errors="replace")
    connection.execute("PRAGMA query_only = ON")
    connection.execute("PRAGMA trusted_schema = OFF")
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
    connection.set_authorizer(_authorize)
    connection.set_progress_handler(deadline.has_passed, _STEPS_BETWEEN_CHECKS)
    return connection


def _authorize(action: int, subject: str | None, *details: str | None) -> int:
    if action in _READING_ACTIONS:
        return sqlite3.SQLITE_OK
    if action == sqlite3.SQLITE_PRAGMA and subject in _READING_PRAGMAS:
        return sqlite3.SQLITE_OK
    # Opening a virtual table, such as json_each, asks for this but writes nothing.
    if action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master":
        return sqlite3.SQLITE_OK
    return sqlite3.SQLITE_DENY


class _Database:
    def __init__(self, connection: sqlite3.Connection, cut: Cut) -> None:
        self._connection = connection
        self._cut = cut
        self._schemas: dict[str, str] = dict(
            connection.execute(
                "SELECT name, sql FROM sqlite_master "
                "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
            )
        )

    def read(self, selector: str) -> Data:
        if selector in ("", ":"):
            names = list(self._schemas)
            return {"tables": names[:MAX_PAGE_ROWS], "complete": len(names) <= MAX_PAGE_ROWS}
        if selector.startswith("?q="):
            return self._rows(selector.removeprefix("?q="), MAX_QUERY_ROWS)
        if selector.startswith("?"):
            raise FieldtermError("After a database's path, use :TABLE or ?q=SELECT….")

        table = self._table_in(selector[1:])
        rest = selector[1 + len(table) :]
        if rest.startswith(":"):
            return self._row(table, rest[1:])
        if rest.startswith("?"):
            return self._page(table, _parse_options(rest[1:]))
        sample = self._rows(f"SELECT * FROM {_quoted(table)}", _SAMPLE_ROWS)
        return {"schema": self._cell(self._schemas[table]), **sample}

    def _table_in(self, text: str) -> str:
        """Return the longest name of a table with which the text starts."""
        for name in sorted(self._schemas, key=len, reverse=True):
            if f"{text}:".startswith((f"{name}:", f"{name}?")):
                return name
        names = self._cut(", ".join(self._schemas), _MAX_CELL_CHARS) or "none"
        raise FieldtermError(
            f"There is no table '{re.split('[:?]', text)[0]}'. There are: {names}."
        )

    def _row(self, table: str, key: str) -> Data:
        columns = self._connection.execute(f"PRAGMA table_info({_quoted(table)})")
        keys = [_quoted(name) for _, name, _, _, _, is_key in columns if is_key] or ["rowid"]
        if len(keys) > 1:
            raise FieldtermError(f"The key of {table} has several columns. Use :{table}?where=….")
        # A column with no declared type does not turn text into a number to compare it.
        number = int(key) if re.fullmatch(r"-?[0-9]{1,18}", key) else key
        for value in (key, number):
            data = self._rows(f"SELECT * FROM {_quoted(table)} WHERE {keys[0]} = ?", 1, [value])
            if data["rows"]:
                return data
        raise FieldtermError(f"{table} has no row with the key {key}.")

    def _page(self, table: str, options: dict[str, str]) -> Data:
        limit = min(_count(options, "limit", _PAGE_ROWS), MAX_PAGE_ROWS)
        offset = _count(options, "offset", 0)
        # Each clause is on a line of its own, so that a comment in one cannot hide the next.
        clauses = [f"SELECT * FROM {_quoted(table)}"]
        if where := options.get("where"):
            clauses.append(f"WHERE {where}")
        if order := options.get("order"):
            clauses.append("ORDER BY " + re.sub(r"(?i):(asc|desc)\b", r" \1", order))
        clauses.append("LIMIT ? OFFSET ?")
        data = self._rows("\n".join(clauses), limit, [limit + 1, offset])
        if not data["complete"]:
            data["next_offset"] = offset + len(data["rows"])
        return data

    def _rows(self, sql: str, limit: int, parameters: Sequence[object] = ()) -> Data:
        with closing(self._connection.execute(sql, parameters)) as cursor:
            columns = [self._cell(column[0]) for column in cursor.description or ()]
            rows: list[list[object]] = []
            size = 0
            for values in cursor:
                row = [self._cell(value) for value in values]
                size += len(msgspec.json.encode(row))
                if size > MAX_BYTES and not rows:
                    raise FieldtermError("One row is too large to show. Select fewer columns.")
                if size > MAX_BYTES or len(rows) == limit:
                    return {"columns": columns, "rows": rows, "complete": False}
                rows.append(row)
        return {"columns": columns, "rows": rows, "complete": True}

    def _cell(self, value: object) -> object:
        if isinstance(value, bytes):
            return f"(blob, {len(value):,} bytes)"
        if isinstance(value, str) and len(value) > _MAX_CELL_CHARS:
            return f"{self._cut(value, _MAX_CELL_CHARS)}… ({len(value):,} characters)"
        return value


def _parse_options(text: str) -> dict[str, str]:
    options = {}
    for option in filter(None, _OPTION_SEPARATOR.split(text)):
        name, _, value = option.partition("=")
        if name not in _PAGE_OPTIONS:
            raise FieldtermError(f"'{name}' is not an option. Use {', '.join(_PAGE_OPTIONS)}.")
        options[name] = value
    return options


def _count(options: dict[str, str], name: str, default: int) -> int:
    text = options.get(name) or str(default)
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise FieldtermError(f"{name} must be a whole number, not '{text}'.")
    return int(text)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
