"""The SQL for chats, with their chunks and images. Policies limit what each statement sees."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import columns
from fieldterm.chatlog.store.counts import Activity
from fieldterm.chatlog.store.interface import ChatStore
from fieldterm.chatlog.store.postgres import untrusted
from fieldterm.chatlog.store.postgres.conditions import IS_OWN, chat_condition
from fieldterm.chatlog.store.postgres.connection import Connection, Row
from fieldterm.chatlog.store.postgres.database import Database
from fieldterm.chatlog.store.queries import ChatFilter
from fieldterm.chatlog.store.records import (
    ChatActivity,
    ChatChange,
    ForgottenChat,
    PackedChunk,
    Totals,
)

_CHAT_INFO_COLUMNS = columns.chat_info_columns(person="owner", aliases="'[]'")
_SELECT_CHATS = (
    f"SELECT aliases, root, names, {_CHAT_INFO_COLUMNS} FROM chats"
    " LEFT JOIN (SELECT chat, root, names FROM chat_folders) placements ON chat = id"
)


class PostgresChatStore(ChatStore):
    includes_placements = True

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def _db(self) -> Connection:
        return self._database.connection

    def get(self, chat_id: str) -> ChatInfo | None:
        row = self._db.row(f"{_SELECT_CHATS} WHERE id = %s", [chat_id])
        return _chat_info(row) if row else None

    def newest(self, *, sub_agents: bool, limit: int | None = None) -> list[ChatInfo]:
        condition = "blocks > 0" if sub_agents else "blocks > 0 AND parent = ''"
        return self._chats_where(condition, limit=limit)

    def all(self) -> list[ChatInfo]:
        return self._chats_where("TRUE")

    def children_of(self, chat_id: str) -> list[ChatInfo]:
        return self._chats_where("parent = %s", [chat_id])

    def with_name_containing(self, text: str) -> list[ChatInfo]:
        # Aliases are stored as JSON, which escapes quotes and backslashes.
        before_any_escape = text.partition('"')[0].partition("\\")[0]
        return self._chats_where(
            "blocks > 0 AND strpos(id || source_id || name || aliases, %s) > 0", [before_any_escape]
        )

    def ids_matching(self, chats: ChatFilter) -> list[str]:
        condition = chat_condition(chats)
        return self._db.column(f"SELECT id FROM chats WHERE {condition.sql}", condition.values)

    def is_empty(self) -> bool:
        return not self._db.exists("SELECT 1 FROM chats LIMIT 1")

    def totals(self) -> Totals:
        [(chats, sub_agents, blocks)] = self._db.rows(
            "SELECT count(*) FILTER (WHERE parent = ''), count(*) FILTER (WHERE parent != ''),"
            " coalesce(sum(blocks), 0) FROM chats WHERE blocks > 0"
        )
        return Totals(chats, sub_agents, int(blocks))

    def folders(self) -> list[str]:
        return self._db.column("SELECT DISTINCT folder FROM chats WHERE folder != ''")

    def recent_projects(self, limit: int) -> list[str]:
        return self._db.column(
            "SELECT project FROM chats GROUP BY 1 ORDER BY max(updated) DESC LIMIT %s", [limit]
        )

    def activity(self, chat_id: str | None = None) -> list[ChatActivity]:
        statement = (
            "SELECT id, project, parent, user_turns, activity, owner FROM chats WHERE blocks > 0"
        )
        values = []
        if chat_id is not None:
            statement += (
                ' AND id IN (WITH RECURSIVE tree(id) AS (SELECT %s::text COLLATE "C" UNION'
                " SELECT child.id FROM chats child JOIN tree ON child.parent = tree.id"
                ") SELECT id FROM tree)"
            )
            values.append(chat_id)
        rows = self._db.rows(statement, values)
        return [
            ChatActivity(row_id, project, parent, user_turns, untrusted.activity(packed), owner)
            for row_id, project, parent, user_turns, packed, owner in rows
        ]

    def source_paths(self, chat_ids: Sequence[str]) -> dict[str, str]:
        statement = (
            "SELECT id, path FROM chats WHERE id = ANY (%s)"
            f" UNION ALL SELECT chat, path FROM forgotten WHERE {IS_OWN} AND chat = ANY (%s)"
        )
        return dict(self._db.rows(statement, [list(chat_ids)] * 2))

    def dropped_nodes(self, chat_id: str) -> list[str]:
        dropped = self._db.value("SELECT dropped FROM chats WHERE id = %s", [chat_id])
        return untrusted.strings(dropped)

    def chunk_numbers(self, chat_id: str) -> list[int]:
        return self._db.column(
            "SELECT number FROM chunks WHERE chat = %s ORDER BY number", [chat_id]
        )

    def chunk(self, chat_id: str, number: int) -> PackedChunk | None:
        row = self._db.row(
            "SELECT nodes, tools FROM chunks WHERE chat = %s AND number = %s", [chat_id, number]
        )
        return PackedChunk(*map(untrusted.packed, row)) if row else None

    def chunk_nodes(self, chat_id: str, number: int) -> bytes | None:
        packed_nodes: bytes | None = self._db.value(
            "SELECT nodes FROM chunks WHERE chat = %s AND number = %s", [chat_id, number]
        )
        return None if packed_nodes is None else untrusted.packed(packed_nodes)

    def all_chunk_nodes(self, chat_id: str) -> Iterator[tuple[int, bytes]]:
        rows = self._db.rows(
            "SELECT number, nodes FROM chunks WHERE chat = %s ORDER BY number", [chat_id]
        )
        return ((number, untrusted.packed(nodes)) for number, nodes in rows)

    def all_chunk_tools(self, chat_id: str) -> dict[int, bytes]:
        rows = self._db.rows("SELECT number, tools FROM chunks WHERE chat = %s", [chat_id])
        return {number: untrusted.packed(tools) for number, tools in rows}

    def image(self, key: str) -> bytes | None:
        # A key is a hash, so a teammate cannot put another picture into somebody's chat.
        data: bytes | None = self._db.value(
            "SELECT data FROM images WHERE key = %s AND data IS NOT NULL"
            f" AND ({IS_OWN} OR key = left(encode(sha256(data), 'hex'), 32)) LIMIT 1",
            [key],
        )
        return data

    def write(
        self, changes: Sequence[ChatChange], read_image: Callable[[str], bytes | None]
    ) -> None:
        from fieldterm.chatlog.store.postgres import chat_writes

        with self._database.transaction() as db:
            chat_writes.write(db, changes, read_image)

    def restore_images(self, images: Iterable[tuple[str, bytes]]) -> int:
        statement = f"UPDATE images SET data = coalesce(data, %s) WHERE key = %s AND {IS_OWN}"
        with self._database.transaction() as db:
            return sum(db.execute(statement, [data, key]) > 0 for key, data in images)

    def unreconciled(self) -> list[str]:
        return self._db.column(f"SELECT chat FROM unsettled WHERE {IS_OWN}")

    def sharing_history_with(self, chat_id: str) -> list[str]:
        return self._db.column(
            'SELECT id FROM chats WHERE id IN (SELECT %s::text COLLATE "C" UNION'
            " SELECT theirs.chat FROM anchors ours JOIN anchors theirs USING (key, project)"
            " WHERE ours.chat = %s"
            ") ORDER BY forked, updated, id",
            [chat_id, chat_id],
        )

    def set_activity(self, by_chat: Mapping[str, Activity]) -> None:
        from fieldterm.chatlog.store.postgres.chat_writes import assignments

        with self._database.transaction() as db:
            for chat_id, activity in by_chat.items():
                values = columns.activity_columns(activity)
                db.defer(
                    f"UPDATE chats SET {assignments(values)} WHERE id = %s AND {IS_OWN}",
                    [*values.values(), chat_id],
                )

    def apply_title_hints(self) -> None:
        with self._database.transaction() as db:
            db.defer(
                "UPDATE chats SET hinted_title = title FROM ("
                " SELECT DISTINCT ON (chat) chat, title"
                " FROM unsettled JOIN marks USING (owner, chat)"
                " CROSS JOIN unnest(marks.marks) WITH ORDINALITY AS listed (mark, position)"
                f" JOIN title_hints USING (owner, folder, mark) WHERE {IS_OWN}"
                " ORDER BY chat, position DESC"
                f") hints WHERE id = chat AND {IS_OWN}"
            )

    def mark_reconciled(self) -> None:
        with self._database.transaction() as db:
            db.defer(f"DELETE FROM unsettled WHERE {IS_OWN}")

    def forget(self, chats: Sequence[ForgottenChat]) -> None:
        from fieldterm.chatlog.store.postgres import chat_writes

        with self._database.transaction() as db:
            chat_writes.forget(db, chats)

    def remove(self, chat_ids: Sequence[str]) -> None:
        """Remove those of the chats that this member pushed, so that they can be pushed again."""
        with self._database.transaction() as db:
            for table in ("unsettled", "underived"):
                db.defer(
                    f"DELETE FROM {table} WHERE {IS_OWN} AND chat = ANY (%s)", [list(chat_ids)]
                )
            db.execute("SELECT FROM remove_own_chats(%s)", [list(chat_ids)])

    def restore_forgotten(self, chats: Sequence[ForgottenChat]) -> None:
        with self._database.transaction() as db:
            db.execute_many(
                "INSERT INTO forgotten (chat, path, fingerprint, marks) VALUES (%s, %s, %s, %s)"
                " ON CONFLICT DO NOTHING",
                [(chat.id, chat.path, chat.fingerprint, chat.title_marks) for chat in chats],
            )

    def remove_forgotten(self, chat_ids: Sequence[str]) -> None:
        """Stop recording that this member forgot these chats."""
        statement = f"DELETE FROM forgotten WHERE {IS_OWN} AND chat = ANY (%s)"
        self._db.execute(statement, [list(chat_ids)])

    def forgotten_fingerprints(self) -> dict[str, str]:
        return dict(self._db.rows(f"SELECT chat, fingerprint FROM forgotten WHERE {IS_OWN}"))

    def _chats_where(
        self, condition: str, values: Sequence[Any] = (), limit: int | None = None
    ) -> list[ChatInfo]:
        rows = self._db.rows(
            f"{_SELECT_CHATS} WHERE {condition} ORDER BY updated DESC, id LIMIT %s",
            [*values, limit],
        )
        return [_chat_info(row) for row in rows]


def _chat_info(row: Row) -> ChatInfo:
    aliases, root, project_names, *rest = row
    info = columns.chat_info(rest)
    info.aliases = tuple(untrusted.strings(aliases))
    if root is not None:
        info.root = root
        info.project_names = tuple(dict.fromkeys([*project_names, info.project]))
    return info
