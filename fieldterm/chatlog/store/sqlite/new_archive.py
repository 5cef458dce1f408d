"""Writes new_archive.sql, which makes the tables of a new archive in one step.

    python -m fieldterm.chatlog.store.sqlite.new_archive

The migrations would do the same, but their library takes longer to import than the app does.
"""

import sqlite3
from contextlib import closing

from fieldterm.chatlog.store.sqlite.database import NEW_ARCHIVE_SCRIPT
from fieldterm.chatlog.store.sqlite.schema import migrate

_HEADER = f"-- Written from the migrations by `python -m {__spec__.name}`."
_FTS5_TABLES = ("_data", "_idx", "_docsize", "_config", "_content")


def script() -> str:
    """The statements that make what all the migrations make."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        migrate(connection)
        query = "SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid"
        objects = connection.execute(query).fetchall()
        indexes = [name for name, sql in objects if sql.startswith("CREATE VIRTUAL")]
        made_by_fts5 = {index + suffix for index in indexes for suffix in _FTS5_TABLES}
        lines = [" ".join(sql.split()) for name, sql in objects if name not in made_by_fts5]
        for index in indexes:
            query = f"SELECT k, v FROM {index}_config WHERE k != 'version'"
            for key, value in connection.execute(query):
                lines.append(f"INSERT INTO {index} ({index}, rank) VALUES ('{key}', {value})")
        for group, name in connection.execute("SELECT migration_set, name FROM _sqlite_migrations"):
            lines.append(
                "INSERT INTO _sqlite_migrations (migration_set, name, applied_at)"
                f" VALUES ('{group}', '{name}', datetime())"
            )
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        lines.append(f"PRAGMA user_version = {version}")
    return f"{_HEADER}\n" + "".join(f"{line};\n" for line in lines)


if __name__ == "__main__":
    NEW_ARCHIVE_SCRIPT.write_text(script())
