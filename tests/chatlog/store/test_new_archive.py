import sqlite3
from contextlib import closing

from fieldterm.chatlog.store.sqlite import new_archive
from fieldterm.chatlog.store.sqlite.database import NEW_ARCHIVE_SCRIPT
from fieldterm.chatlog.store.sqlite.schema import migrate


def described(connection):
    """Every table and index, and each table's rows, without the times of the migrations."""
    connection.execute("UPDATE _sqlite_migrations SET applied_at = ''")
    objects = connection.execute("SELECT type, name, sql FROM sqlite_master").fetchall()
    tables = [name for kind, name, sql in objects if kind == "table" and "VIRTUAL" not in sql]
    rows = {name: connection.execute(f"SELECT * FROM {name}").fetchall() for name in tables}
    statements = [(name, (sql or "").split()) for _, name, sql in objects]
    return statements, rows, connection.execute("PRAGMA user_version").fetchone()


def test_the_script_makes_what_the_migrations_make():
    advice = f"Run `python -m {new_archive.__name__}`."
    assert NEW_ARCHIVE_SCRIPT.read_text() == new_archive.script(), advice
    with (
        closing(sqlite3.connect(":memory:", isolation_level=None)) as scripted,
        closing(sqlite3.connect(":memory:", isolation_level=None)) as migrated,
    ):
        scripted.executescript(NEW_ARCHIVE_SCRIPT.read_text())
        migrate(migrated)
        assert described(scripted) == described(migrated)
