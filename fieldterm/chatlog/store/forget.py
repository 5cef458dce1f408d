"""Removing chats for good, and knowing them when their source is met again."""

import sqlite3

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.store import chunks, database, index_entries
from fieldterm.chatlog.store.archive import Archive
from fieldterm.chatlog.store.reconcile import kin_of, share_out_history, unpack_marks

_UNSCRUBBED = "forgotten text lingers"


class Forgotten:
    def __init__(self, archive: Archive) -> None:
        self._likenesses = dict(archive.db.execute("SELECT chat, likeness FROM forgotten"))

    def covers(self, chat_id: str, info: ChatInfo, first_nodes: list[Node]) -> bool:
        if not self._likenesses:
            return False
        if chat_id in self._likenesses or info.parent in self._likenesses:
            return True
        # Such an id depends on where the file lies, and the file may have moved.
        return info.id_is_local and _likeness(info, first_nodes) in self._likenesses.values()


def _likeness(info: ChatInfo, nodes: list[Node]) -> str:
    first = next((node for node in nodes if node.blocks), None)
    if first is None:
        return info.id
    opening = first.blocks[0]
    return short_id(f"{info.source}:{first.id}:{first.time}:{'' if opening.tool else opening.body}")


def with_sub_agents(archive: Archive, chat: ChatInfo) -> list[ChatInfo]:
    family = {chat.id: chat}
    parents = [chat.id]
    for parent in parents:
        for child in archive.chats_where("parent = ?", (parent,)):
            if family.setdefault(child.id, child) is child:
                parents.append(child.id)
    return list(family.values())


def remove_chats(archive: Archive, chats: list[ChatInfo]) -> None:
    """The caller holds the index lock, and then calls `scrub`."""
    with archive.transaction() as db:
        forks = {kin for chat in chats for kin in kin_of(db, chat.id)} - {c.id for c in chats}
        for chat in chats:
            likeness = _likeness(chat, list(archive.excerpt(chat).nodes.values()))
            marks = _remove_titles(db, chat.id)
            db.execute(
                "REPLACE INTO forgotten VALUES (?, ?, ?, ?)", (chat.id, chat.path, likeness, marks)
            )
            _remove_rows(db, chat.id)
        share_out_history(db, forks)
        db.execute("REPLACE INTO notes VALUES (?)", (_UNSCRUBBED,))


def scrub(archive: Archive) -> bool:
    """Rewrite the files without what was removed. False if a reader or a full disk prevents it."""
    if not archive.has_note(_UNSCRUBBED):
        return True
    try:
        with archive.transaction() as db:
            for tier in index_entries.TIERS:  # Until it is merged, an index keeps deleted words.
                db.execute(f"INSERT INTO {tier} ({tier}) VALUES ('optimize')")
        with database.lock(archive.folder / "write.lock"):
            db.execute("VACUUM")  # Rows that were moved leave copies in the gaps of pages.
            held_up = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    except sqlite3.OperationalError:
        return False
    archive.set_note(_UNSCRUBBED, bool(held_up))
    return not held_up


def _remove_titles(db: sqlite3.Connection, chat: str) -> bytes:
    """Titles that other files give it. Returns the marks that such a title would name."""
    row = db.execute("SELECT folder, marks FROM marks WHERE chat = ?", (chat,)).fetchone()
    if row is None:
        return b""
    folder, packed = row
    others = db.execute("SELECT marks FROM marks WHERE folder = ? AND chat != ?", (folder, chat))
    own = set(unpack_marks(packed)).difference(*(unpack_marks(marks) for (marks,) in others))
    db.executemany(
        "DELETE FROM title_hints WHERE folder = ? AND mark = ?", [(folder, mark) for mark in own]
    )
    return bytes.fromhex("".join(sorted(own)))


def _remove_rows(db: sqlite3.Connection, chat: str) -> None:
    for slot, nodes, tools in db.execute(
        "SELECT slot, nodes, tools FROM chunks WHERE chat = ?", (chat,)
    ):
        index_entries.remove_chunk(db, slot, chunks.unpack(nodes, tools))
    db.execute(
        "DELETE FROM blobs WHERE key IN (SELECT key FROM blob_uses WHERE chat = ?1)"
        " AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE key = blobs.key AND chat != ?1)",
        (chat,),
    )
    db.execute(
        "DELETE FROM cursors WHERE path IN (SELECT path FROM holdings WHERE chat = ?)", (chat,)
    )
    for table in ("chunks", "blob_uses", "holdings", "marks", "anchors", "unsettled"):
        db.execute(f"DELETE FROM {table} WHERE chat = ?", (chat,))
    db.execute("DELETE FROM chats WHERE id = ?", (chat,))
