"""Opens the databases beside the archive that hold only what can be made again."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fieldterm.chatlog.store.errors import CorruptionError, StoreError
from fieldterm.chatlog.store.sqlite.connection import (
    BUSY_TIMEOUT_SECONDS,
    Connection,
    as_store_errors,
)
from fieldterm.errors import FieldtermError
from fieldterm.logs import logger

_EMPTY_FILE = 0
_NOT_A_DATABASE = -1


class DerivedIndexError(FieldtermError):
    """One of these files failed. It is no `StoreError`, which would be blamed on the archive."""


@contextmanager
def open_derived(
    path: Path, version: int, schema: list[str], upgrades: dict[int, list[str]] | None = None
) -> Iterator[Connection]:
    """Open or create the file. One that is damaged, or of an older version, is replaced.

    `upgrades` has, for each older version that is worth keeping, the statements that update it.
    """
    try:
        db = _connect(path, version, {_EMPTY_FILE: schema, **(upgrades or {})})
    except StoreError as error:
        raise DerivedIndexError(f"Cannot use {path}: {error}") from None
    try:
        yield db
    except CorruptionError:
        if _is_intact(db):
            raise  # It is the archive that is damaged.
        logger().exception("Removing %s, which is damaged", path.name)
        remove_derived(path)
        raise DerivedIndexError(f"{path} was damaged and has been removed. Try again.") from None
    except StoreError as error:
        raise DerivedIndexError(f"Cannot use {path} or the archive: {error}") from None
    finally:
        db.close()


@contextmanager
def open_in_memory(schema: list[str]) -> Iterator[Connection]:
    with closing(Connection(sqlite3.connect(":memory:", isolation_level=None))) as db:
        for statement in schema:
            db.execute(statement)
        yield db


def remove_derived(path: Path) -> None:
    path.unlink(missing_ok=True)
    Path(f"{path}-journal").unlink(missing_ok=True)


def _connect(path: Path, version: int, upgrades: dict[int, list[str]]) -> Connection:
    if not path.exists():
        path.touch(mode=0o600)
    # These files use no write-ahead log, in which a reader could keep deleted rows alive.
    with as_store_errors():
        db = Connection(sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None))
    try:
        found_version = _version(db)
        if found_version in upgrades:
            _upgrade(db, found_version, version, upgrades[found_version])
        elif found_version > version:
            raise DerivedIndexError(
                f"{path} was written by a newer fieldterm. Upgrade, or delete that file:"
                " it can be made again."
            )
        elif found_version < version:
            db.close()
            remove_derived(path)
            return _connect(path, version, upgrades)
        db.execute("PRAGMA secure_delete = ON")
    except BaseException:
        db.close()
        raise
    return db


def _upgrade(db: Connection, found_version: int, version: int, statements: list[str]) -> None:
    with db.transaction():
        if _version(db) == found_version:  # Another process may have done it meanwhile.
            for statement in statements:
                db.execute(statement)
            db.execute(f"PRAGMA user_version = {version}")


def _version(db: Connection) -> int:
    try:
        return int(db.value("PRAGMA user_version"))
    except CorruptionError:
        return _NOT_A_DATABASE


def _is_intact(db: Connection) -> bool:
    try:
        return bool(db.value("PRAGMA quick_check(1)") == "ok")
    except CorruptionError:
        return False
    except StoreError:  # The check could not run, which is no reason to remove the file.
        return True
