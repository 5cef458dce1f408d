"""Opening another program's SQLite database without changing anything in its folder."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fieldterm.chatlog.sources.reader import Reading, SourceError

SQLITE_MAGIC = b"SQLite format 3\x00"
_WAL_MODE_OFFSET, _WAL_MODE = 18, b"\x02"
_WAL_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_BUSY_SECONDS = 2.0


@contextmanager
def open_read_only(reading: Reading) -> Iterator[sqlite3.Connection]:
    """Open a consistent view of `reading.path`. SQLite's errors are raised as SourceError."""
    reading.companions.append(_side_file(reading.path, "-wal"))
    with peek_into(reading.path) as db:
        yield db


@contextmanager
def peek_into(path: Path) -> Iterator[sqlite3.Connection]:
    """Like `open_read_only`, for a database whose changes need not start another reading."""
    try:
        with _connect(path) as db:
            yield db
    except sqlite3.Error as error:  # Otherwise the indexer would blame our own archive.
        raise SourceError(f"the database cannot be read ({error})") from error


def has_tables(path: Path, head: bytes, *names: str) -> bool:
    """Whether the file is an SQLite database with every one of these tables."""
    if not head.startswith(SQLITE_MAGIC):
        return False
    try:
        with _connect(path) as db:
            return tables_in(db).issuperset(names)
    except (sqlite3.Error, OSError):
        # A damaged or locked one should still reach its reader, which says what is wrong.
        created = re.findall(rb"CREATE TABLE\s+[\"'`\[]?(\w+)", head)
        return {name.decode() for name in created}.issuperset(names)


def tables_in(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    options = _uri_options(path)
    uri = f"{path.resolve().as_uri()}?mode=ro{options}"
    with closing(sqlite3.connect(uri, _BUSY_SECONDS, uri=True, isolation_level=None)) as db:
        db.text_factory = lambda data: data.decode("utf-8", "replace")
        if "unix-none" in options:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("PRAGMA trusted_schema = OFF")
        db.execute("BEGIN")
        yield db


def _uri_options(path: Path) -> str:
    """Choose options that create no file. Plain `mode=ro` creates `-wal` and `-shm` files."""
    wal = _side_file(path, "-wal")
    if wal.exists() and _side_file(path, "-shm").exists():
        return "&readonly_shm=1"
    if _has_commit(wal):
        # Nobody has it open. Exclusive mode keeps the log's index in memory, and this VFS grants
        # that mode without taking a lock.
        return "&vfs=unix-none"
    with path.open("rb") as file:
        in_wal_mode = file.read(_WAL_MODE_OFFSET + 1)[_WAL_MODE_OFFSET:] == _WAL_MODE
    # A writer that starts meanwhile changes the `-wal` companion, so the file is read again.
    return "&immutable=1" if in_wal_mode or wal.exists() else ""


def _has_commit(wal: Path) -> bool:
    """Whether a write-ahead log holds a commit. If not, SQLite deletes it even when read-only."""
    if not wal.is_file():
        return False
    with wal.open("rb") as file:
        header = file.read(_WAL_HEADER_BYTES)
        page_size, salt = int.from_bytes(header[8:12]), header[16:24]
        frame_size = _FRAME_HEADER_BYTES + min(page_size, 1 << 16)
        # A frame with another salt is left over from before the last checkpoint.
        while len(frame := file.read(frame_size)) == frame_size and frame[8:16] == salt:
            pages_after_commit = int.from_bytes(frame[4:8])
            if pages_after_commit:
                return True
    return False


def _side_file(path: Path, suffix: str) -> Path:
    """Return the `-wal` or `-shm` file, which is beside the real database and not beside a link."""
    return Path(f"{path.resolve()}{suffix}")
