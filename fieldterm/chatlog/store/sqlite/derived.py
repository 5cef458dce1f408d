"""Databases beside the archive that hold nothing which cannot be made again."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fieldterm.chatlog.store.database import is_damage
from fieldterm.errors import FieldtermError


class DerivedError(FieldtermError):
    """Trouble with one of these files. It must not be taken for damage to the archive."""


@contextmanager
def open_derived(path: Path, version: int, schema: list[str]) -> Iterator[sqlite3.Connection]:
    """A file that is damaged, or is of an older version, is started afresh."""
    try:
        db = _connect(path, version, schema)
    except sqlite3.Error as error:
        raise DerivedError(f"Cannot use {path}: {error}") from None
    try:
        yield db
    except sqlite3.Error as error:
        if not is_damage(error):
            raise DerivedError(f"Cannot use {path} or the archive: {error}") from None
        if _is_sound(db):
            raise  # It came from the archive.
        remove_derived(path)
        raise DerivedError(f"{path} was damaged and has been removed. Try again.") from None
    finally:
        db.close()


@contextmanager
def writing(db: sqlite3.Connection) -> Iterator[None]:
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield


def remove_derived(path: Path) -> None:
    for part in (path, path.with_name(f"{path.name}-journal")):
        part.unlink(missing_ok=True)


def _connect(path: Path, version: int, schema: list[str]) -> sqlite3.Connection:
    if not path.exists():
        path.touch(mode=0o600)
    # No write-ahead log: a reader could keep deleted rows alive in one.
    db = sqlite3.connect(path, timeout=60, isolation_level=None)
    try:
        found = _version(db)
        if found == 0:
            with writing(db):
                if _version(db) == 0:
                    for statement in (*schema, f"PRAGMA user_version = {version}"):
                        db.execute(statement)
        elif found > version:
            raise DerivedError(
                f"{path} was written by a newer fieldterm. Upgrade, or delete that file:"
                " it can be made again."
            )
        elif found < version:
            db.close()
            remove_derived(path)
            return _connect(path, version, schema)
        db.execute("PRAGMA secure_delete = ON")
    except BaseException:
        db.close()
        raise
    return db


def _version(db: sqlite3.Connection) -> int:
    """Below zero for a file that is not a database."""
    try:
        return int(db.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.Error as error:
        if is_damage(error):
            return -1
        raise


def _is_sound(db: sqlite3.Connection) -> bool:
    try:
        return bool(db.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")
    except sqlite3.Error as error:
        return not is_damage(error)
