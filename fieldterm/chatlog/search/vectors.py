"""The file of passage vectors. It holds no text, and `fieldterm embed` can make it again."""

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.database import LockHeldError, lock
from fieldterm.chatlog.store.sqlite.derived import (
    DerivedError,
    open_derived,
    remove_derived,
    writing,
)

VERSION = 1
_SCHEMA = [
    "CREATE TABLE model (identity TEXT)",
    # A stamp tells whether the chat, or the chunk, is still as it was when embedded.
    "CREATE TABLE chats (chat TEXT PRIMARY KEY, stamp TEXT)",
    "CREATE TABLE chunks (chat TEXT, number INTEGER, stamp BLOB, PRIMARY KEY (chat, number))",
    "CREATE TABLE passages (id INTEGER PRIMARY KEY, chat TEXT, number INTEGER, place INTEGER,"
    " address TEXT, start INTEGER, kind TEXT, time REAL, digest BLOB, vector BLOB)",
    "CREATE INDEX passages_by_chunk ON passages (chat, number)",
    "CREATE INDEX passages_by_digest ON passages (digest)",
]
_BY_CHAT = ("chats", "chunks", "passages")


def vectors_path(archive: Archive) -> Path:
    return archive.folder / "vectors.db"


def open_vectors(archive: Archive) -> AbstractContextManager[sqlite3.Connection]:
    return open_derived(vectors_path(archive), VERSION, _SCHEMA)


def sole_embedder(archive: Archive) -> AbstractContextManager[None]:
    def refuse() -> None:
        raise LockHeldError("Another fieldterm is embedding. Wait for it, or stop it.")

    return lock(archive.folder / "embed.lock", refuse)


def remove_vectors(archive: Archive) -> bool:
    """False if there were none."""
    with sole_embedder(archive):
        existed = vectors_path(archive).exists()
        remove_derived(vectors_path(archive))
    return existed


def count_passages(archive: Archive) -> int:
    if not vectors_path(archive).exists():
        return 0
    with open_vectors(archive) as db:
        return int(db.execute("SELECT count(*) FROM passages").fetchone()[0])


def is_made_by(db: sqlite3.Connection, identity: str) -> bool:
    return bool(db.execute("SELECT 1 FROM model WHERE identity = ?", (identity,)).fetchall())


def start_afresh(db: sqlite3.Connection, identity: str) -> None:
    """Vectors of different models cannot be compared."""
    with writing(db):
        for table in ("model", *_BY_CHAT):
            db.execute(f"DELETE FROM {table}")
        db.execute("INSERT INTO model VALUES (?)", (identity,))


def delete_chat(db: sqlite3.Connection, chat_id: str) -> int:
    with writing(db):
        return sum(
            db.execute(f"DELETE FROM {table} WHERE chat = ?", (chat_id,)).rowcount
            for table in _BY_CHAT
        )


def forget_vectors(archive: Archive, chat_id: str) -> None:
    """Call once the archive has lost the chat, or a running embedder could put it back."""
    if not vectors_path(archive).exists():
        return
    try:
        with open_vectors(archive) as db:
            if delete_chat(db, chat_id):
                db.execute("VACUUM")  # Pages that were split can keep copies of their old rows.
    except DerivedError:
        remove_derived(vectors_path(archive))
