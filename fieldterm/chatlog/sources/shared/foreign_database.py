"""Opening another program's SQLite database without changing anything in its folder."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fieldterm.chatlog.sources.reader import Reading, SourceError

MAGIC = b"SQLite format 3\x00"
_WAL_MODE_AT, _WAL_MODE = 18, b"\x02"
_WAL_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_BUSY_SECONDS = 2.0


@contextmanager
def open_read_only(reading: Reading) -> Iterator[sqlite3.Connection]:
    """One consistent view of `reading.path`. An SQLite error inside becomes a SourceError."""
    reading.companions.append(_beside(reading.path, "-wal"))
    try:
        with _connect(reading.path) as db:
            yield db
    except sqlite3.Error as error:  # Left as it is, it would pass for a fault of our own archive.
        raise SourceError(f"the database cannot be read ({error})") from error


def has_tables(path: Path, head: bytes, *names: str) -> bool:
    """Whether the file is an SQLite database with every one of these tables."""
    if not head.startswith(MAGIC):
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
    options = _options(path)
    uri = f"{path.resolve().as_uri()}?mode=ro{options}"
    with closing(sqlite3.connect(uri, _BUSY_SECONDS, uri=True, isolation_level=None)) as db:
        db.text_factory = lambda data: data.decode("utf-8", "replace")
        if "unix-none" in options:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("PRAGMA trusted_schema = OFF")
        db.execute("BEGIN")
        yield db


def _options(path: Path) -> str:
    """Plain `mode=ro` creates the `-wal` and `-shm` files of a database that lacks them."""
    log = _beside(path, "-wal")
    if log.exists() and _beside(path, "-shm").exists():
        return "&readonly_shm=1"
    if _holds_a_commit(log):
        # Nobody has it open. Exclusive mode keeps the log's index in memory, and this VFS grants
        # that mode without taking a lock.
        return "&vfs=unix-none"
    with path.open("rb") as file:
        in_wal_mode = file.read(_WAL_MODE_AT + 1)[_WAL_MODE_AT:] == _WAL_MODE
    # A writer that starts meanwhile changes the `-wal` companion, so the file is read again.
    return "&immutable=1" if in_wal_mode or log.exists() else ""


def _holds_a_commit(log: Path) -> bool:
    """SQLite deletes a log that holds none when it closes it, even in read-only mode."""
    if not log.is_file():
        return False
    with log.open("rb") as file:
        header = file.read(_WAL_HEADER_BYTES)
        size = _FRAME_HEADER_BYTES + min(int.from_bytes(header[8:12]), 1 << 16)
        while len(frame := file.read(size)) == size and frame[8:16] == header[16:24]:
            if any(frame[4:8]):
                return True
    return False


def _beside(path: Path, suffix: str) -> Path:
    """SQLite keeps these beside the real file, not beside a link to it."""
    return Path(f"{path.resolve()}{suffix}")
