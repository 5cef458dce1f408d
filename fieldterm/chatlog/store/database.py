"""Opening the database, taking turns to write to it, and what to do when it is damaged."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.folders import make_private

VERSION = 1
FILE_NAME = "archive.db"


class DamagedArchiveError(FieldtermError):
    """The database, or something stored in it, cannot be read."""


class LockHeldError(FieldtermError):
    """Another process has the lock, and the caller would not wait."""


def connect(folder: Path) -> sqlite3.Connection:
    path = make_private(folder) / FILE_NAME
    if not path.exists():
        # Not otherwise: closing any handle of a file ends this process's SQLite locks on it.
        path.touch(mode=0o600)
    connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    try:
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise FieldtermError(
                f"{path} was written by a newer fieldterm (archive format {version}; this one"
                f" reads up to {VERSION}). Upgrade fieldterm. The archive was not changed."
            )
        if version < VERSION:
            _migrate(connection, folder)
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA journal_size_limit = 4194304")
        # What `forget` removes must not linger in pages that were freed before it.
        connection.execute("PRAGMA secure_delete = ON")
    except BaseException:
        connection.close()
        raise
    return connection


def _migrate(connection: sqlite3.Connection, folder: Path) -> None:
    from fieldterm.chatlog.store.schema import migrate

    with lock(folder / "write.lock"):
        connection.execute("PRAGMA page_size = 8192")
        connection.execute("PRAGMA journal_mode = WAL")
        migrate(connection)


@contextmanager
def lock(path: Path, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
    """Held until the block or the process ends, so it is never stale. `on_wait` may raise."""
    handle = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if on_wait:
                on_wait()
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def is_damage(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, DamagedArchiveError) or code in (
        sqlite3.SQLITE_CORRUPT,
        sqlite3.SQLITE_NOTADB,
    )


def set_aside(folder: Path) -> Path:
    """Rename the database, so that a new one can start and this one can be salvaged."""
    with lock(folder / "write.lock"):
        stamp, number = time.strftime("%Y%m%d-%H%M%S"), 1
        while (kept := folder / f"archive.damaged-{stamp}-{number}.db").exists():
            number += 1
        for suffix in ("-wal", "-shm", ""):
            if (part := folder / f"{FILE_NAME}{suffix}").exists():
                part.rename(f"{kept}{suffix}")
    return kept


def explain(error: BaseException, folder: Path) -> FieldtermError:
    """A database failure in a person's words. A damaged database is set aside."""
    if is_damage(error):
        return DamagedArchiveError(
            f"The archive is damaged ({error}). It was set aside as {set_aside(folder)}."
            " `fieldterm index` builds a new one from your sources; lenses are not affected."
        )
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return FieldtermError(
            f"Cannot write to the archive in {folder} ({error}). The disk may be full:"
            " free some space and try again. What was stored is intact."
        )
    return FieldtermError(f"Cannot use the archive in {folder}: {error}")
