"""Opening the database, taking turns to write to it, and what to do when it is damaged."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.folders import make_private

VERSION = 1
FILE_NAME = "archive.db"
PAGE_BYTES = 8192
DISK_FULL = "The disk is full, so nothing new can be saved. This is what was stored."
_NO_ROOM_FOR_SHARED_MEMORY = (sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE)


class DamagedArchiveError(FieldtermError):
    """The database, or something stored in it, cannot be read."""


class LockHeldError(FieldtermError):
    """Another process has the lock, and the caller would not wait."""


class ReadOnlyConnection(sqlite3.Connection):
    """What `connect` gives when the disk is too full to open the database for writing."""


def prepare(folder: Path) -> int:
    """Make sure that there is a database, and return its `identity`."""
    path = make_private(folder) / FILE_NAME
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise FieldtermError(
            f"The archive in {folder} is read-only, and even reading it takes a lock there."
            " Make it writable, or copy it to a folder `data` and set FIELDTERM_HOME to its parent."
        )
    if not path.exists():
        with lock(folder / "write.lock"):
            if not path.exists():
                create(path)
    return identity(folder)


def identity(folder: Path) -> int:
    """Changes when the database is set aside."""
    try:
        return (folder / FILE_NAME).stat().st_ino
    except FileNotFoundError:
        return 0


def create(path: Path) -> None:
    """It appears whole, so a database with no tables is always a damaged one."""
    from fieldterm.chatlog.store.sqlite.requirements import sqlite_problem
    from fieldterm.chatlog.store.sqlite.schema import migrate

    if problem := sqlite_problem():
        raise FieldtermError(problem)
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    for leftover in (f"{name}{end}" for name in (draft, path) for end in ("-wal", "-shm")):
        Path(leftover).unlink(missing_ok=True)
    draft.touch(mode=0o600)
    with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
        connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        connection.execute("PRAGMA journal_mode = MEMORY")
        connection.execute("PRAGMA synchronous = OFF")
        migrate(connection)
        # Puts each table on the page where a later VACUUM would, which salvage relies on.
        connection.execute("VACUUM")
        connection.execute("PRAGMA journal_mode = WAL")
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    draft.rename(path)


def connect(folder: Path) -> sqlite3.Connection:
    path = folder / FILE_NAME
    if not path.stat().st_size:  # SQLite would take it for new, and delete its log.
        raise DamagedArchiveError("the file is empty")
    try:
        return _checked(_open(path), path)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode not in _NO_ROOM_FOR_SHARED_MEMORY:
            raise
    return _checked(_open(path, read_only=True), path)


def _open(path: Path, read_only: bool = False) -> sqlite3.Connection:
    # Even a reader needs the log's index, a 32 KB `-shm` file. With `readonly_shm` it builds that
    # in memory instead. Unlike `immutable`, it still reads the log and still sees other writers.
    options = "?mode=ro&readonly_shm=1" if read_only else ""
    return sqlite3.connect(
        path.absolute().as_uri() + options,
        uri=True,
        factory=ReadOnlyConnection if read_only else sqlite3.Connection,
        timeout=60,
        isolation_level=None,
        check_same_thread=False,
    )


def _checked(connection: sqlite3.Connection, path: Path) -> sqlite3.Connection:
    """The connection, set up and in the current format. It is closed if that fails."""
    try:
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            _close_unchanged(connection, path)
            raise FieldtermError(
                f"{path} was written by a newer fieldterm (archive format {version}; this one"
                f" reads up to {VERSION}). Upgrade fieldterm. The archive was not changed."
            )
        if version < 1:
            raise DamagedArchiveError("it has no format version")
        if version < VERSION:
            _migrate(connection, path.parent)
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA journal_size_limit = 4194304")
        # On in some builds, where it slows indexing. `forget` rewrites the whole file instead.
        connection.execute("PRAGMA secure_delete = OFF")
    except BaseException:
        connection.close()
        raise
    return connection


def _migrate(connection: sqlite3.Connection, folder: Path) -> None:
    from fieldterm.chatlog.store.sqlite.schema import migrate

    with lock(folder / "write.lock"):
        migrate(connection)


def _close_unchanged(connection: sqlite3.Connection, path: Path) -> None:
    """The last connection to close moves the log into the database, unless it is read-only."""
    if (log := Path(f"{path}-wal")).exists() and log.stat().st_size:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as last:
            last.execute("PRAGMA user_version").fetchall()
            connection.close()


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


def set_aside_files(folder: Path) -> list[Path]:
    """Newest first."""
    return sorted(folder.glob("archive.damaged-*.db"), reverse=True)


def _set_aside(folder: Path, damaged: int) -> Path | None:
    """Rename the database, unless another process has done so and a sound one is in its place."""
    with lock(folder / "write.lock"):
        if identity(folder) != damaged:
            return next(iter(set_aside_files(folder)), None)
        stamp, number = time.strftime("%Y%m%d-%H%M%S", time.gmtime()), 1
        while (kept := folder / f"archive.damaged-{stamp}-{number}.db").exists():
            number += 1
        for suffix in ("-wal", "-shm", ""):
            if (part := folder / f"{FILE_NAME}{suffix}").exists():
                part.rename(f"{kept}{suffix}")
    return kept


def explain(error: BaseException, folder: Path, opened: int) -> FieldtermError:
    """A database failure in a person's words. A damaged database is set aside."""
    if is_damage(error) and (kept := _set_aside(folder, opened)):
        return DamagedArchiveError(
            f"The archive is damaged ({error}). It was set aside as {kept}. `fieldterm index`"
            " builds a new one from what is still readable and from your sources;"
            " lenses are not affected."
        )
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY):
        return FieldtermError(
            f"Cannot write to the archive in {folder} ({error}). The disk may be full:"
            " free some space and try again. What was stored is intact."
        )
    return FieldtermError(f"Cannot use the archive in {folder}: {error}")
