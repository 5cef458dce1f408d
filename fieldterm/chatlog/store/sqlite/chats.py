"""The SQL for chats, with their chunks and images. `schema` describes the tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import columns
from fieldterm.chatlog.store.counts import Activity
from fieldterm.chatlog.store.errors import ConflictError
from fieldterm.chatlog.store.interface import ChatStore
from fieldterm.chatlog.store.queries import ChatFilter
from fieldterm.chatlog.store.records import (
    POSTPONED_TURNS,
    POSTPONED_WORK,
    WORK,
    ChatActivity,
    ChatChange,
    ChunkChange,
    ForgottenChat,
    PackedChunk,
    Totals,
)
from fieldterm.chatlog.store.sqlite import text_index
from fieldterm.chatlog.store.sqlite.conditions import PROJECT, chat_condition
from fieldterm.chatlog.store.sqlite.connection import Connection
from fieldterm.chatlog.store.sqlite.database import Database
from fieldterm.chatlog.store.sqlite.outlines import remove_outline, write_outline

if TYPE_CHECKING:
    from fieldterm.chatlog.store.outline import Outline

_NO_LIMIT = -1
_CHAT_INFO_COLUMNS = columns.chat_info_columns(
    source_gone="NOT EXISTS (SELECT 1 FROM holdings WHERE chat = chats.id)", person="''"
)


class SqliteChatStore(ChatStore):
    keeps_outlines = True

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def _db(self) -> Connection:
        return self._database.connection

    def get(self, chat_id: str) -> ChatInfo | None:
        return next(iter(self._chats_where("id = ?", [chat_id])), None)

    def newest(self, *, sub_agents: bool, limit: int | None = None) -> list[ChatInfo]:
        condition = "blocks > 0" if sub_agents else "blocks > 0 AND parent = ''"
        return self._chats_where(condition, limit=_NO_LIMIT if limit is None else limit)

    def all(self) -> list[ChatInfo]:
        return self._chats_where("1")

    def children_of(self, chat_id: str) -> list[ChatInfo]:
        return self._chats_where("parent = ?", [chat_id])

    def with_name_containing(self, text: str) -> list[ChatInfo]:
        # Aliases are stored as JSON, which escapes quotes and backslashes.
        before_any_escape = text.partition('"')[0].partition("\\")[0]
        return self._chats_where(
            "blocks > 0 AND instr(id || source_id || name || aliases, ?)", [before_any_escape]
        )

    def ids_matching(self, chats: ChatFilter) -> list[str]:
        condition = chat_condition(chats)
        return self._db.column(f"SELECT id FROM chats WHERE {condition.sql}", condition.values)

    def is_empty(self) -> bool:
        return not self._db.exists("SELECT 1 FROM chats LIMIT 1")

    def totals(self) -> Totals:
        [(chats, sub_agents, blocks)] = self._db.rows(
            "SELECT total(parent = ''), total(parent != ''), total(blocks)"
            " FROM chats WHERE blocks > 0"
        )
        return Totals(int(chats), int(sub_agents), int(blocks))

    def folders(self) -> list[str]:
        return self._db.column("SELECT DISTINCT folder FROM chats WHERE folder != ''")

    def recent_projects(self, limit: int) -> list[str]:
        return self._db.column(
            f"SELECT {PROJECT} FROM chats GROUP BY 1 ORDER BY max(updated) DESC LIMIT ?", [limit]
        )

    def activity(self, chat_id: str | None = None) -> list[ChatActivity]:
        statement = (
            f"SELECT id, {PROJECT}, parent, user_turns, activity FROM chats WHERE blocks > 0"
        )
        values = []
        if chat_id is not None:
            statement += (
                " AND id IN (WITH RECURSIVE tree(id) AS (SELECT ? UNION"
                " SELECT child.id FROM chats child JOIN tree ON child.parent = tree.id"
                ") SELECT id FROM tree)"
            )
            values.append(chat_id)
        decode = msgspec.msgpack.Decoder(Activity).decode
        return [
            ChatActivity(row_id, project, parent, user_turns, decode(activity))
            for row_id, project, parent, user_turns, activity in self._db.rows(statement, values)
        ]

    def source_paths(self, chat_ids: Sequence[str]) -> dict[str, str]:
        statement = (
            "SELECT id, path FROM chats WHERE id = ?1"
            " UNION ALL SELECT chat, path FROM forgotten WHERE chat = ?1"
        )
        return dict(row for chat_id in chat_ids for row in self._db.rows(statement, [chat_id]))

    def dropped_nodes(self, chat_id: str) -> list[str]:
        dropped = self._db.value("SELECT dropped FROM chats WHERE id = ?", [chat_id])
        return msgspec.json.decode(dropped or "[]", type=list[str])

    def chunk_numbers(self, chat_id: str) -> list[int]:
        return self._db.column(
            "SELECT number FROM chunks WHERE chat = ? ORDER BY number", [chat_id]
        )

    def chunk(self, chat_id: str, number: int) -> PackedChunk | None:
        row = self._db.row(
            "SELECT nodes, tools FROM chunks WHERE chat = ? AND number = ?", [chat_id, number]
        )
        return PackedChunk(*row) if row else None

    def chunk_nodes(self, chat_id: str, number: int) -> bytes | None:
        packed_nodes: bytes | None = self._db.value(
            "SELECT nodes FROM chunks WHERE chat = ? AND number = ?", [chat_id, number]
        )
        return packed_nodes

    def all_chunk_nodes(self, chat_id: str) -> Iterator[tuple[int, bytes]]:
        return self._db.stream(
            "SELECT number, nodes FROM chunks WHERE chat = ? ORDER BY number", [chat_id]
        )

    def outline(self, chat_id: str) -> "Outline | None":
        from fieldterm.chatlog.store.outline import Outline

        packed = self._db.value("SELECT packed FROM outlines WHERE chat = ?", [chat_id])
        try:
            return msgspec.msgpack.decode(packed, type=Outline) if packed else None
        except msgspec.DecodeError:  # The chunks hold all that it did.
            return None

    def node_chunks(self, chat_id: str, node_ids: Sequence[str]) -> dict[str, int]:
        statement = (
            "SELECT node, chunk FROM node_chunks"
            " WHERE chat = ? AND node IN (SELECT value FROM json_each(?))"
        )
        return dict(self._db.rows(statement, [chat_id, columns.json_text(node_ids)]))

    def has_exact_activity(self, chat_id: str) -> bool:
        statement = "SELECT 1 FROM outlines WHERE chat = ? AND exact_activity"
        return self._db.exists(statement, [chat_id])

    def image(self, key: str) -> bytes | None:
        data: bytes | None = self._db.value("SELECT data FROM blobs WHERE key = ?", [key])
        return data

    def write(
        self, changes: Sequence[ChatChange], read_image: Callable[[str], bytes | None]
    ) -> None:
        from fieldterm.chatlog.store.sqlite.turn_index import replace_turns

        with self._database.transaction() as db:
            chunks_by_slot = {}
            turns_by_slot = {}
            for change in changes:
                _write_chat(db, change)
                _write_work(db, change)
                for chunk in change.chunks:
                    slot = _write_chunk(db, change.id, chunk)
                    chunks_by_slot[slot] = chunk
                    if not change.postpones_work:
                        turns_by_slot[slot] = chunk.turns
                for key in change.image_keys:
                    db.execute("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", [change.id, key])
                    if (data := read_image(key)) is not None:
                        db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", [key, data])
            # Index last and in order, because FTS5 writes out a segment whenever a row id falls.
            for slot, chunk in sorted(chunks_by_slot.items()):
                text_index.add_entries(db, "prose", slot, chunk.prose)
                if chunk.detail:
                    text_index.add_entries(db, "detail", slot, chunk.detail)
            replace_turns(db, turns_by_slot)

    def restore_images(self, images: Iterable[tuple[str, bytes]]) -> int:
        restored = 0
        with self._database.transaction() as db:
            for key, data in images:
                if db.exists("SELECT 1 FROM blob_uses WHERE key = ? LIMIT 1", [key]):
                    db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", [key, data])
                    restored += 1
        return restored

    def unreconciled(self) -> list[str]:
        return self._db.column("SELECT chat FROM unsettled")

    def sharing_history_with(self, chat_id: str) -> list[str]:
        return self._db.column(
            "SELECT id FROM chats WHERE id = ?1 OR id IN ("
            " SELECT theirs.chat FROM anchors ours JOIN anchors theirs USING (key)"
            " WHERE ours.chat = ?1"
            ") ORDER BY forked, updated, id",
            [chat_id],
        )

    def set_activity(self, by_chat: Mapping[str, Activity]) -> None:
        with self._database.transaction() as db:
            for chat_id, activity in by_chat.items():
                values = columns.activity_columns(activity)
                db.execute(
                    f"UPDATE chats SET {_assignments(values)} WHERE id = ?",
                    [*values.values(), chat_id],
                )

    def apply_title_hints(self) -> None:
        @cache
        def hints_in(folder: str) -> dict[str, str]:
            statement = "SELECT mark, title FROM title_hints WHERE folder = ?"
            return dict(self._db.rows(statement, [folder]))

        with self._database.transaction() as db:
            for chat_id, folder, marks in db.stream(
                "SELECT chat, folder, marks FROM unsettled JOIN marks USING (chat)"
                " WHERE folder IN (SELECT folder FROM title_hints)"
            ):
                hints = hints_in(folder)
                titles = [hints[mark] for mark in columns.unpack_marks(marks) if mark in hints]
                if titles:
                    statement = "UPDATE chats SET hinted_title = ? WHERE id = ?"
                    db.execute(statement, [titles[-1], chat_id])

    def mark_reconciled(self) -> None:
        with self._database.transaction() as db:
            db.execute("DELETE FROM unsettled")

    def forget(self, chats: Sequence[ForgottenChat]) -> None:
        with self._database.transaction() as db:
            for chat in chats:
                marks = _remove_title_hints(db, chat.id)
                db.execute(
                    "REPLACE INTO forgotten VALUES (?, ?, ?, ?)",
                    [chat.id, chat.path, chat.fingerprint, columns.pack_marks(marks)],
                )
                _remove_chat(db, chat.id)

    def restore_forgotten(self, chats: Sequence[ForgottenChat]) -> None:
        with self._database.transaction() as db:
            db.execute_many(
                "INSERT OR IGNORE INTO forgotten VALUES (?, ?, ?, ?)",
                [(chat.id, chat.path, chat.fingerprint, chat.title_marks) for chat in chats],
            )

    def forgotten_fingerprints(self) -> dict[str, str]:
        return dict(self._db.rows("SELECT chat, likeness FROM forgotten"))

    def _chats_where(
        self, condition: str, values: Sequence[Any] = (), limit: int = _NO_LIMIT
    ) -> list[ChatInfo]:
        rows = self._db.rows(
            f"SELECT {_CHAT_INFO_COLUMNS} FROM chats WHERE {condition}"
            " ORDER BY updated DESC, id LIMIT ?",
            [*values, limit],
        )
        return [columns.chat_info(row) for row in rows]


def _assignments(column_names: Iterable[str]) -> str:
    return ", ".join(f"{name} = ?" for name in column_names)


def _write_chat(db: Connection, change: ChatChange) -> None:
    values = columns.changed_columns(change)
    if change.revision:
        written = db.execute(
            f"UPDATE chats SET {_assignments(values)} WHERE id = ? AND revision = ?",
            [*values.values(), change.id, change.revision],
        )
    else:
        values = columns.NEW_CHAT_COLUMNS | values | {"id": change.id}
        placeholders = ", ".join("?" for _ in values)
        written = db.execute(
            f"INSERT OR IGNORE INTO chats ({', '.join(values)}) VALUES ({placeholders})",
            list(values.values()),
        )
    if not written:
        raise ConflictError("another process changed a chat while it was being updated")
    write_outline(db, change)
    if change.counts is not None:
        db.execute_many(
            "INSERT OR IGNORE INTO anchors VALUES (?, ?)",
            [(change.id, key) for key in change.counts.turn_keys],
        )
        db.execute("INSERT OR IGNORE INTO unsettled VALUES (?)", [change.id])


def _write_work(db: Connection, change: ChatChange) -> None:
    # Imported late, to keep a search quick to start.
    from fieldterm.chatlog.store import work_rows
    from fieldterm.chatlog.store.sqlite import work

    if change.postpones_work:
        for name in (POSTPONED_WORK, POSTPONED_TURNS):
            db.execute("INSERT OR IGNORE INTO underived VALUES (?, ?)", [name, change.id])
    else:
        for chunk in change.chunks:
            work.write_chunk_work(db, change.id, chunk.number, chunk.work)
    work.add_evidence(db, change.id, work_rows.REPORTED, change.evidence)
    if change.outdates_work:
        db.execute("INSERT OR IGNORE INTO underived VALUES (?, ?)", [WORK, change.id])


def _write_chunk(db: Connection, chat_id: str, chunk: ChunkChange) -> int:
    """Add or replace a chunk, and return its slot."""
    old = db.row(
        "SELECT id, slot, nodes, tools FROM chunks WHERE chat = ? AND number = ?",
        [chat_id, chunk.number],
    )
    if old:
        row_id, slot, old_nodes, old_tools = old
        text_index.remove_entries(db, slot, PackedChunk(old_nodes, old_tools))
    else:
        row_id = None
        slot = text_index.free_slot(db, chunk.time)
    db.execute(
        "REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?)",
        [row_id, chat_id, chunk.number, slot, chunk.packed.nodes, chunk.packed.tools],
    )
    if chunk.detail is None:
        db.execute("INSERT INTO unindexed VALUES (?)", [slot])
    return int(slot)


def _remove_title_hints(db: Connection, chat_id: str) -> list[str]:
    """Remove the hints that can name only this chat. Returns the marks that only it has."""
    row = db.row("SELECT folder, marks FROM marks WHERE chat = ?", [chat_id])
    if row is None:
        return []
    folder, packed_marks = row
    own_marks = set(columns.unpack_marks(packed_marks))
    for other_marks in db.column(
        "SELECT marks FROM marks WHERE folder = ? AND chat != ?", [folder, chat_id]
    ):
        own_marks.difference_update(columns.unpack_marks(other_marks))
    db.execute_many(
        "DELETE FROM title_hints WHERE folder = ? AND mark = ?",
        [(folder, mark) for mark in own_marks],
    )
    return sorted(own_marks)


def _remove_chat(db: Connection, chat_id: str) -> None:
    from fieldterm.chatlog.store.sqlite.turn_index import replace_turns

    slots = db.column("SELECT slot FROM chunks WHERE chat = ?", [chat_id])
    replace_turns(db, dict.fromkeys(slots, ()))
    for slot, nodes, tools in db.stream(
        "SELECT slot, nodes, tools FROM chunks WHERE chat = ?", [chat_id]
    ):
        text_index.remove_entries(db, slot, PackedChunk(nodes, tools))
    db.execute(
        "DELETE FROM blobs WHERE key IN (SELECT key FROM blob_uses WHERE chat = ?1)"
        " AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE key = blobs.key AND chat != ?1)",
        [chat_id],
    )
    db.execute(
        "DELETE FROM cursors WHERE path IN (SELECT path FROM holdings WHERE chat = ?)", [chat_id]
    )
    for table in ("chunks", "blob_uses", "holdings", "marks", "anchors", "unsettled"):
        db.execute(f"DELETE FROM {table} WHERE chat = ?", [chat_id])
    for table in ("edits", "commits", "evidence", "links", "underived"):
        db.execute(f"DELETE FROM {table} WHERE chat = ?", [chat_id])
    remove_outline(db, chat_id)
    db.execute("DELETE FROM chats WHERE id = ?", [chat_id])
