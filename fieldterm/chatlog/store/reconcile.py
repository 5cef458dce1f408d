"""What depends on other chats, worked out once they are all stored: shared tokens and titles."""

import os
import sqlite3
from collections.abc import Iterator
from functools import cache

import msgspec

from fieldterm.chatlog.model import Node
from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.archive import Archive
from fieldterm.chatlog.store.counts import count_nodes

MARK_BYTES = 6


def reconcile(archive: Archive) -> None:
    if not archive.db.execute("SELECT 1 FROM unsettled LIMIT 1").fetchall():
        return
    with archive.transaction() as db:
        share_out_history(db, _with_shared_history(db))
        _take_hinted_titles(db)
        db.execute("DELETE FROM unsettled")


def kin_of(db: sqlite3.Connection, chat: str) -> list[str]:
    """This chat and those that share history with it, the likeliest original first."""
    rows = db.execute(
        "SELECT id FROM chats WHERE id = ?1 OR id IN ("
        " SELECT theirs.chat FROM anchors ours JOIN anchors theirs USING (key) WHERE ours.chat = ?1"
        ") ORDER BY forked, updated, id",
        (chat,),
    )
    return [kin for (kin,) in rows]


def store_title_hints(db: sqlite3.Connection, path: str, hints: dict[str, str]) -> None:
    folder = os.path.dirname(path)
    for (packed,) in db.execute("SELECT marks FROM forgotten"):
        for mark in unpack_marks(packed):
            hints.pop(mark, None)
    db.executemany(
        "REPLACE INTO title_hints VALUES (?, ?, ?)", [(folder, *hint) for hint in hints.items()]
    )
    db.execute("INSERT OR IGNORE INTO unsettled SELECT chat FROM marks WHERE folder = ?", (folder,))


def unpack_marks(packed: bytes) -> list[str]:
    return packed.hex(" ", MARK_BYTES).split()


def _nodes(db: sqlite3.Connection, chat: str) -> Iterator[Node]:
    for (packed,) in db.execute("SELECT nodes FROM chunks WHERE chat = ? ORDER BY number", (chat,)):
        yield from chunks.unpack_outline(packed)


def _with_shared_history(db: sqlite3.Connection) -> set[str]:
    affected: set[str] = set()
    for (chat,) in db.execute("SELECT chat FROM unsettled").fetchall():
        if len(kin := kin_of(db, chat)) > 1:
            affected.update(kin)
    return affected


def share_out_history(db: sqlite3.Connection, chats: set[str]) -> None:
    """A response that forks have copied counts in the first chat that has it."""

    @cache
    def holdings(chat: str) -> dict[str, int]:
        held = {}
        for node in _nodes(db, chat):
            held[node.id] = 0
            if node.usage and node.usage.key:
                held[node.usage.key] = max(node.usage.output, held.get(node.usage.key, 0))
        return held

    for chat in chats:
        kin = kin_of(db, chat)
        recount(db, chat, [holdings(other) for other in kin], kin.index(chat))


def recount(db: sqlite3.Connection, chat: str, held: list[dict[str, int]], rank: int) -> None:
    copied = {key for earlier in held[:rank] for key in earlier}
    best: dict[str, int] = {}
    for outputs in held:
        best.update({key: n for key, n in outputs.items() if n > best.get(key, 0)})
    activity = count_nodes(_nodes(db, chat), copied, best).activity
    db.execute(
        "UPDATE chats SET input_tokens = ?, output_tokens = ?, activity = ? WHERE id = ?",
        (activity.input_tokens, activity.output_tokens, msgspec.msgpack.encode(activity), chat),
    )


def _take_hinted_titles(db: sqlite3.Connection) -> None:
    @cache
    def hints_in(folder: str) -> dict[str, str]:
        return dict(db.execute("SELECT mark, title FROM title_hints WHERE folder = ?", (folder,)))

    for chat, folder, packed in db.execute(
        "SELECT chat, folder, marks FROM unsettled JOIN marks USING (chat)"
        " WHERE folder IN (SELECT folder FROM title_hints)"
    ):
        hints = hints_in(folder)
        if titles := [hints[mark] for mark in unpack_marks(packed) if mark in hints]:
            db.execute("UPDATE chats SET hinted_title = ? WHERE id = ?", (titles[-1], chat))
