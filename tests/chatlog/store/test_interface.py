"""The storage interface hides SQLite: no SQL, connection or sqlite3 error gets past it."""

import ast
import re
from pathlib import Path

import pytest

import fieldterm
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.search import parse_query, search
from fieldterm.chatlog.store import Archive, StoreError
from fieldterm.errors import FieldtermError
from tests.archives import orchard, write_all
from tests.chatlog.store.connections import connection_of

PACKAGE = Path(fieldterm.__file__).parent
BACK_ENDS = [PACKAGE / "chatlog/store/sqlite", PACKAGE / "chatlog/store/postgres"]
# These query other programs' databases.
READERS = [PACKAGE / "chatlog/sources", PACKAGE / "agent/repo/databases.py"]
SQL = re.compile(
    r"\bSELECT\s|\b(INSERT|REPLACE)( OR \w+)? INTO\b|\bUPDATE \S+ SET\b|\bDELETE FROM\b|\bPRAGMA\b"
    r"|\b(CREATE|DROP|ALTER)( \w+)? (TABLE|INDEX)\b|\bWHERE\s|\bORDER BY\b|\w [=<>] \?(\s|$)"
)
DATABASE_MODULES = (
    "psycopg.connect",
    "sqlite3",
    "sqlite_utils",
    "fieldterm.chatlog.store.sqlite.conditions",
    "fieldterm.chatlog.store.sqlite.connection",
    "fieldterm.chatlog.store.sqlite.database",
)


def uses_of_sql(source):
    """The SQL strings in some Python code, and its imports of modules that run SQL."""
    uses = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if SQL.search(node.value):
                uses.append(node.value)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported = [prefix + alias.name for alias in node.names]
            uses += [name for name in imported if name.startswith(DATABASE_MODULES)]
    return uses


def test_no_sql_stands_outside_the_back_end_and_the_readers():
    uses = {
        str(path.relative_to(PACKAGE)): uses_of_sql(path.read_text())
        for path in PACKAGE.rglob("*.py")
        if not any(path.is_relative_to(allowed) for allowed in BACK_ENDS + READERS)
    }
    assert "chatlog/store/archive.py" in uses
    assert {path: found for path, found in uses.items() if found} == {}


@pytest.mark.parametrize(
    "source",
    [
        "import sqlite3",
        "from sqlite3 import Error",
        "from fieldterm.chatlog.store.sqlite import connection",
        "run(f'SELECT {columns} FROM chats')",
        "run('INSERT OR IGNORE INTO roots VALUES (1)')",
        "chats_where('parent = ? AND blocks > 0')",
    ],
)
def test_the_check_notices_sql(source):
    assert uses_of_sql(source)


@pytest.mark.parametrize(
    ("table", "use"),
    [
        ("holdings", lambda archive: archive.chats()),
        ("prose", lambda archive: search(archive, parse_query("apples"))),
        ("roots", lambda archive: archive.store.files.add_roots(["/logs"])),
    ],
)
def test_a_failure_is_a_store_error_and_leaves_the_archive_as_a_message(home, table, use):
    write_all(orchard(count=1), home)
    with Archive.open() as archive:
        index(archive)
        connection_of(archive).execute(f"DROP TABLE {table}")
        with pytest.raises(StoreError, match="no such table"):
            use(archive)
    with pytest.raises(FieldtermError, match="Cannot use the archive"), Archive.open() as archive:
        use(archive)


def test_a_transaction_undoes_all_its_writes_if_it_fails(archive):
    with pytest.raises(ZeroDivisionError), archive.store.transaction():
        archive.store.files.add_roots(["/logs"])
        archive.store.set_note("halfway")
        raise ZeroDivisionError
    assert (archive.roots(), archive.store.notes()) == ([], set())
    assert archive.store.files.add_roots(["/logs"]) == archive.roots() == ["/logs"]
