"""The file archive.db: creating it, connecting to it, and setting it aside when it is damaged."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from fieldterm.chatlog.store.errors import DamagedArchiveError, WriteError
from fieldterm.chatlog.store.sqlite.connection import (
    BUSY_TIMEOUT_SECONDS,
    Connection,
    as_store_errors,
)
from fieldterm.errors import FieldtermError
from fieldterm.folders import make_private
from fieldterm.locks import fast_file_lock

VERSION = 5
FILE_NAME = "archive.db"
PAGE_BYTES = 8192
NEW_ARCHIVE_SCRIPT = Path(__file__).with_name("new_archive.sql")
_NO_ROOM_FOR_SHARED_MEMORY = (sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE)


class Database:
    """The database in one folder. Each thread gets a connection of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        self.is_read_only = False
        """The disk was too full to connect for writing."""
        self._opened_inode = 0
        self._connections: dict[int, Connection] = {}

    def open(self) -> None:
        """Create the file if there is none, and check that it can be read."""
        make_private(self.folder)
        self._check_writable()
        if not self.path.exists():
            with self.write_lock():
                if not self.path.exists():
                    create_database(self.path)
        self._opened_inode = self._current_inode()
        self.connection.rows("SELECT 1 FROM chats LIMIT 1")

    def close(self) -> None:
        while self._connections:
            _, connection = self._connections.popitem()
            connection.close()

    @property
    def connection(self) -> Connection:
        """This thread's connection."""
        thread = threading.get_ident()
        if thread not in self._connections:
            self._check_not_replaced()
            with as_store_errors():
                self._connections[thread] = Connection(self._connect())
        return self._connections[thread]

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Start a transaction, or join the one that this thread has open."""
        connection = self.connection
        if connection.is_writing:
            yield connection
            return
        with self.write_lock():
            self._check_not_replaced()
            with connection.transaction():
                yield connection

    def write_lock(self) -> AbstractContextManager[None]:
        """SQLite's own lock polls. This one passes on at once, which keeps two writers busy."""
        return fast_file_lock(self.folder / "write.lock")

    def damaged_copies(self) -> list[Path]:
        """The files that `set_aside` made, newest first."""
        return sorted(self.folder.glob("archive.damaged-*.db"), reverse=True)

    def set_aside(self) -> Path | None:
        """Rename the damaged database, unless another process has done so. Returns its new path."""
        with self.write_lock():
            if self._current_inode() != self._opened_inode:
                return next(iter(self.damaged_copies()), None)
            new_path = self._unused_damaged_path()
            for suffix in ("-wal", "-shm", ""):
                file = Path(f"{self.path}{suffix}")
                if file.exists():
                    file.rename(f"{new_path}{suffix}")
        return new_path

    def _unused_damaged_path(self) -> Path:
        timestamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
        number = 1
        while (path := self.folder / f"archive.damaged-{timestamp}-{number}.db").exists():
            number += 1
        return path

    def _current_inode(self) -> int:
        try:
            return self.path.stat().st_ino
        except FileNotFoundError:
            return 0

    def _check_not_replaced(self) -> None:
        if self._current_inode() != self._opened_inode:
            raise DamagedArchiveError("it was moved while it was open")

    def _check_writable(self) -> None:
        file_is_read_only = self.path.exists() and not os.access(self.path, os.W_OK)
        if file_is_read_only or not os.access(self.folder, os.W_OK):
            raise FieldtermError(
                f"The archive in {self.folder} is read-only, and even reading it takes a lock"
                " there. Make it writable, or copy it to a folder `data` and set FIELDTERM_HOME"
                " to its parent."
            )

    def _connect(self) -> sqlite3.Connection:
        if self.path.stat().st_size == 0:  # SQLite would take it for new, and delete its log.
            raise DamagedArchiveError("the file is empty")
        try:
            return self._connect_with_options("")
        except WriteError:  # There is no room to migrate.
            options = "?mode=ro"
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode not in _NO_ROOM_FOR_SHARED_MEMORY:
                raise
            # Even a reader needs the log's index, a 32 KB `-shm` file. `readonly_shm` builds
            # that in memory. Unlike `immutable`, it still reads the log and sees other writers.
            options = "?mode=ro&readonly_shm=1"
        connection = self._connect_with_options(options)
        self.is_read_only = True
        return connection

    def _connect_with_options(self, uri_options: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path.absolute().as_uri() + uri_options,
            uri=True,
            timeout=BUSY_TIMEOUT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            self._check_version(connection, is_read_only="mode=ro" in uri_options)
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA journal_size_limit = 4194304")
            # Some builds turn this on, which slows indexing. `forget` rewrites the file instead.
            connection.execute("PRAGMA secure_delete = OFF")
        except BaseException:
            connection.close()
            raise
        return connection

    def _check_version(self, connection: sqlite3.Connection, is_read_only: bool) -> None:
        """Refuse a newer format, and migrate an older one."""
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            self._close_without_checkpoint(connection)
            raise FieldtermError(
                f"{self.path} was written by a newer fieldterm (archive format {version}; this one"
                f" reads up to {VERSION}). Upgrade fieldterm. The archive was not changed."
            )
        if version < 1:
            raise DamagedArchiveError("it has no format version")
        if version < VERSION:
            from fieldterm.chatlog.store.sqlite.schema import add_temporary_tables, migrate

            if is_read_only:
                add_temporary_tables(connection)
            else:
                with self.write_lock(), as_store_errors():
                    migrate(connection)

    def _close_without_checkpoint(self, connection: sqlite3.Connection) -> None:
        """The last connection to close copies the log into the database, unless it is read-only."""
        log = Path(f"{self.path}-wal")
        if log.exists() and log.stat().st_size:
            uri = f"{self.path.absolute().as_uri()}?mode=ro"
            with closing(sqlite3.connect(uri, uri=True)) as read_only:
                read_only.execute("PRAGMA user_version").fetchall()
                connection.close()


def create_database(path: Path, version: int = VERSION) -> None:
    """Create an empty archive atomically, so a database without tables is always a damaged one."""
    from fieldterm.chatlog.store.sqlite.requirements import sqlite_problem

    if problem := sqlite_problem():
        raise FieldtermError(problem)
    draft = path.with_suffix(".new")
    for leftover in (draft, f"{draft}-wal", f"{draft}-shm", f"{path}-wal", f"{path}-shm"):
        Path(leftover).unlink(missing_ok=True)
    draft.touch(mode=0o600)
    with as_store_errors(), closing(sqlite3.connect(draft, isolation_level=None)) as connection:
        connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        connection.execute("PRAGMA journal_mode = MEMORY")
        connection.execute("PRAGMA synchronous = OFF")
        if version == VERSION:
            connection.executescript(NEW_ARCHIVE_SCRIPT.read_text())
        else:
            from fieldterm.chatlog.store.sqlite.schema import migrate

            migrate(connection, version)
        # This puts each table on the page where a later VACUUM would, which salvage relies on.
        connection.execute("VACUUM")
        connection.execute("PRAGMA journal_mode = WAL")
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    draft.rename(path)
