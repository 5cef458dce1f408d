"""The SQL that keeps the outlines of long chats (see `store.outline`)."""

import msgspec

from fieldterm.chatlog.store.columns import json_text
from fieldterm.chatlog.store.records import ChatChange
from fieldterm.chatlog.store.sqlite.connection import Connection


def write_outline(db: Connection, change: ChatChange) -> None:
    """Call this before the chat is marked as unreconciled."""
    if change.outline is None:
        if change.revision and (change.chunks or change.description or change.counts):
            remove_outline(db, change.id)
        return
    turn_keys = change.outline.tail_turn_keys
    if turn_keys is None:
        remove_outline(db, change.id)
    is_exact = turn_keys is not None and _keeps_activity_exact(db, change.id, turn_keys)
    db.execute(
        "REPLACE INTO outlines VALUES (?, ?, ?)",
        [change.id, is_exact, msgspec.msgpack.encode(change.outline.outline)],
    )
    node_chunks = change.outline.node_chunks
    db.execute_many(
        "INSERT OR IGNORE INTO node_chunks VALUES (?, ?, ?)",
        ((change.id, node_id, node_chunks[node_id]) for node_id in sorted(node_chunks)),
    )


def remove_outline(db: Connection, chat_id: str) -> None:
    if db.execute("DELETE FROM outlines WHERE chat = ?", [chat_id]):
        db.execute("DELETE FROM node_chunks WHERE chat = ?", [chat_id])


def _keeps_activity_exact(db: Connection, chat_id: str, tail_turn_keys: list[str]) -> bool:
    """Whether the chat's activity was exact, and no other chat has a turn of its tail."""
    was_inexact = db.exists(
        "SELECT 1 FROM unsettled JOIN outlines USING (chat) WHERE chat = ? AND NOT exact_activity",
        [chat_id],
    )
    return not was_inexact and not db.exists(
        "SELECT 1 FROM anchors WHERE key IN (SELECT value FROM json_each(?)) AND chat != ?",
        [json_text(tail_turn_keys), chat_id],
    )
