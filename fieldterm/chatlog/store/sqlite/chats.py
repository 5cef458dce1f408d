"""Applying packed changes to the database, inside a transaction that the caller holds."""

import random
import sqlite3
from collections.abc import Callable

from fieldterm.chatlog.store import chunks, index_entries
from fieldterm.chatlog.store.merge import ChatChange, ChunkChange

# A long chat is stored in several steps and counted in the last. Until then, lists leave it out.
_NEW_CHAT = dict.fromkeys(
    ["blocks", "chars", "user_turns", "branches", "tool_calls", "failures",
     "input_tokens", "output_tokens", "created", "updated"], 0
) | {"opening": "", "dropped": "[]"}  # fmt: skip


class ConflictError(Exception):
    """Another process changed the chat after this change was prepared."""


def write_changes(
    db: sqlite3.Connection, changes: list[ChatChange], blob: Callable[[str], bytes | None]
) -> None:
    slots = []
    for change in changes:
        _write_chat(db, change)
        slots += [(_write_chunk(db, change.id, chunk), chunk) for chunk in change.chunks]
        for key in change.image_keys - {""}:
            db.execute("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", (change.id, key))
            if (data := blob(key)) is not None:
                db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (key, data))
    # Last and in order: FTS5 writes out a segment whenever a row id falls.
    for slot, chunk in sorted(slots, key=lambda pair: pair[0]):
        index_entries.add(db, "prose", slot, chunk.prose)


def _write_chat(db: sqlite3.Connection, change: ChatChange) -> None:
    columns = change.columns | {"revision": change.revision + 1}
    if change.revision:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        statement = f"UPDATE chats SET {assignments} WHERE id = ? AND revision = ?"
        values = [*columns.values(), change.id, change.revision]
    else:
        columns = _NEW_CHAT | columns | {"id": change.id}
        marks = ", ".join("?" * len(columns))
        statement = f"INSERT OR IGNORE INTO chats ({', '.join(columns)}) VALUES ({marks})"
        values = list(columns.values())
    if not db.execute(statement, values).rowcount:
        raise ConflictError
    if change.anchors is not None:
        db.executemany(
            "INSERT OR IGNORE INTO anchors VALUES (?, ?)",
            [(change.id, key) for key in change.anchors],
        )
        db.execute("INSERT OR IGNORE INTO unsettled VALUES (?)", (change.id,))


def _write_chunk(db: sqlite3.Connection, chat: str, chunk: ChunkChange) -> int:
    old = db.execute(
        "SELECT id, slot, nodes, tools FROM chunks WHERE chat = ? AND number = ?",
        (chat, chunk.number),
    ).fetchone()
    row_id, slot = old[:2] if old else (None, _free_slot(db, chunk.time))
    if old:
        index_entries.remove_chunk(db, slot, chunks.unpack(*old[2:]))
    db.execute(
        "REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?)",
        (row_id, chat, chunk.number, slot, chunk.nodes, chunk.tools),
    )
    db.execute("INSERT INTO unindexed VALUES (?)", (slot,))
    return int(slot)


def _free_slot(db: sqlite3.Connection, time: float) -> int:
    slot = wanted = index_entries.slot_near(time)
    reach = 1
    while db.execute("SELECT 1 FROM chunks WHERE slot = ?", (slot,)).fetchone():
        reach *= 2
        slot = wanted + random.randrange(reach)
    return slot
