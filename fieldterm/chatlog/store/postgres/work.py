"""The SQL for what chats did. `migrations/001_30_work.sql` describes the tables."""

from collections.abc import Collection, Mapping, Sequence, Set
from typing import Any

from fieldterm.chatlog.store import work_rows
from fieldterm.chatlog.store.conditions import Condition, all_of
from fieldterm.chatlog.store.errors import AccessError
from fieldterm.chatlog.store.postgres.conditions import IS_OWN, is_in
from fieldterm.chatlog.store.postgres.connection import Connection, Row
from fieldterm.chatlog.store.postgres.database import Database
from fieldterm.chatlog.store.records import ChatChange
from fieldterm.chatlog.store.work_interface import WorkStore
from fieldterm.chatlog.store.work_records import (
    ChangedFile,
    ChunkWork,
    EditedFile,
    StoredCommit,
    StoredEdit,
    StoredLink,
    file_name,
)

_MAX_NAME_CHARS = 255
"""File systems allow no longer name. A chat may still give one, which is looked up by its start."""
_OLDEST_FIRST = "ORDER BY time, chat, chunk, position, ordinal"
_CHUNK = {"chat": "text", "chunk": "integer", "project": "text"}
_BLOCK = _CHUNK | {"ordinal": "integer", "position": "integer", "address": "text", "time": "float8"}
_COLUMN_TYPES = {
    "edits": _BLOCK
    | {"name": "text", "path": "text", "full_path": "text", "added": "bytea", "removed": "bytea"},
    "commits": _BLOCK | {"hash": "text", "subject": "text"},
    "links": _CHUNK | {"ordinal": "integer", "address": "text", "kind": "text", "key": "text"},
    "evidence": _CHUNK | {"kind": "text", "value": "text"},
}


class PostgresWorkStore(WorkStore):
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def _db(self) -> Connection:
        return self._database.connection

    def edits_named(
        self,
        names: Collection[str],
        *,
        since: float | None = None,
        until: float | None = None,
        with_lines: Set[int] | None = None,
    ) -> list[StoredEdit]:
        conditions = [_has_name(names)]
        if since is not None:
            conditions.append(Condition("time >= %s::float8 OR time = 0", [since]))
        if until is not None:
            conditions.append(Condition("time <= %s::float8", [until]))
        rows = self._oldest_first(work_rows.EDIT_COLUMNS, "edits", all_of(conditions))
        return work_rows.stored_edits(rows, with_lines)

    def edits_of_chat(self, chat_id: str) -> list[StoredEdit]:
        rows = self._oldest_first(work_rows.EDIT_COLUMNS, "edits", is_in("chat", [chat_id]))
        return work_rows.stored_edits(rows)

    def changed_files(self, chat_ids: Sequence[str]) -> list[ChangedFile]:
        rows = self._oldest_first(work_rows.CHANGE_COLUMNS, "edits", is_in("chat", list(chat_ids)))
        return work_rows.summed_changes(rows)

    def edited_files(
        self, *, chat_ids: Collection[str] | None = None, names: Collection[str] | None = None
    ) -> list[EditedFile]:
        where = _has_name(names or ()) if chat_ids is None else is_in("chat", list(chat_ids))
        rows = self._db.rows(
            "SELECT chat, parent, folder, full_path, address, time FROM ("
            " SELECT DISTINCT ON (chat, full_path) chat, full_path, address, time FROM edits"
            f" WHERE {where.sql} ORDER BY chat, full_path, time, chunk, position"
            ") first_edits JOIN chats ON id = chat ORDER BY time, chat, full_path",
            where.values,
        )
        return [EditedFile(*row) for row in rows]

    def links_of_chat(self, chat_id: str) -> list[StoredLink]:
        return self._links_where(Condition("chat = %s", [chat_id]))

    def links_with_key(self, key: str) -> list[StoredLink]:
        return self._links_where(Condition("key = %s", [key]))

    def commits_with_hash(self, full_hash: str) -> list[StoredCommit]:
        return self._commits_where(is_in("hash", work_rows.abbreviations(full_hash)))

    def commits_between(self, since: float, until: float) -> list[StoredCommit]:
        span = Condition("time BETWEEN %s::float8 AND %s::float8", [since, until])
        return self._commits_where(span)

    def commits_of_chats(self, chat_ids: Sequence[str]) -> list[StoredCommit]:
        return self._commits_where(is_in("chat", list(chat_ids)))

    def evidence(self, kind: str, chat_ids: Sequence[str] | None = None) -> dict[str, list[str]]:
        where = Condition("kind = %s", [kind])
        if chat_ids is not None:
            where = all_of([where, is_in("chat", list(chat_ids))])
        statement = f"SELECT DISTINCT chat, value FROM evidence WHERE {where.sql} ORDER BY 1, 2"
        return work_rows.values_by_chat(self._db.rows(statement, where.values))

    def replace(self, chat_id: str, number: int, work: ChunkWork) -> None:
        with self._database.transaction() as db:
            project = db.value(f"SELECT project FROM chats WHERE id = %s AND {IS_OWN}", [chat_id])
            if project is None:
                raise AccessError(f"you have not pushed the chat {chat_id}")
            _replace_chunks(db, {(chat_id, number): work}, {chat_id: project})
            db.defer("INSERT INTO unsettled (chat) VALUES (%s) ON CONFLICT DO NOTHING", [chat_id])

    def _oldest_first(self, columns: str, table: str, where: Condition) -> list[Row]:
        statement = f"SELECT {columns} FROM {table} WHERE {where.sql} {_OLDEST_FIRST}"
        return self._db.rows(statement, where.values)

    def _commits_where(self, where: Condition) -> list[StoredCommit]:
        rows = self._oldest_first(work_rows.COMMIT_COLUMNS, "commits", where)
        return [StoredCommit(*row) for row in rows]

    def _links_where(self, where: Condition) -> list[StoredLink]:
        rows = self._db.rows(
            f"SELECT chat, address, kind, key FROM links WHERE {where.sql}"
            " ORDER BY chat, chunk, ordinal",
            where.values,
        )
        return [StoredLink(*row) for row in rows]


def write_changes(
    db: Connection, changes: Sequence[ChatChange], projects: Mapping[str, str]
) -> None:
    """Store the work and the evidence of these changes, given the project of each chat.

    This takes no round trip of its own.
    """
    by_chunk = {
        (change.id, chunk.number): chunk.work for change in changes for chunk in change.chunks
    }
    if by_chunk:
        _replace_chunks(db, by_chunk, projects)
    for change in changes:
        if change.evidence:
            _add_reported_evidence(db, change, projects[change.id])


def _has_name(names: Collection[str]) -> Condition:
    return is_in("name", sorted(name[:_MAX_NAME_CHARS] for name in names))


def _replace_chunks(
    db: Connection, by_chunk: Mapping[tuple[str, int], ChunkWork], projects: Mapping[str, str]
) -> None:
    rows: dict[str, list[Row]] = {table: [] for table in _COLUMN_TYPES}
    for (chat_id, number), work in by_chunk.items():
        chunk = chat_id, number, projects[chat_id]
        for ordinal, edit in enumerate(work.edits):
            block = ordinal, edit.position, edit.address, float(edit.time)
            file = file_name(edit.path)[:_MAX_NAME_CHARS], edit.path, edit.full_path
            lines = work_rows.pack_hashes(edit.added), work_rows.pack_hashes(edit.removed)
            rows["edits"].append((*chunk, *block, *file, *lines))
        for ordinal, made in enumerate(work.commits):
            block = ordinal, made.position, made.address, float(made.time)
            rows["commits"].append((*chunk, *block, made.hash, made.subject))
        for ordinal, link in enumerate(work.links):
            rows["links"].append((*chunk, ordinal, link.address, link.kind, link.key))
        rows["evidence"] += [(*chunk, kind, value) for kind, value in work.evidence]

    for table, types in _COLUMN_TYPES.items():
        # The first test lets the index be used, however little the planner knows of the table.
        chat_ids, numbers = _as_arrays(list(by_chunk))
        db.defer(
            f"DELETE FROM {table} WHERE chat = ANY (%s::text[])"
            " AND (chat, chunk) IN (SELECT * FROM unnest(%s::text[], %s::integer[]))",
            [chat_ids, chat_ids, numbers],
        )
        if rows[table]:
            arrays = ", ".join(f"%b::{name}[]" for name in types.values())
            statement = f"INSERT INTO {table} ({', '.join(types)}) SELECT * FROM unnest({arrays})"
            db.defer(statement, _as_arrays(rows[table]))


def _add_reported_evidence(db: Connection, change: ChatChange, project: str) -> None:
    chunk = [change.id, work_rows.REPORTED]
    db.defer(
        "INSERT INTO evidence (chat, chunk, project, kind, value) SELECT %s, %s, %s, * FROM ("
        " SELECT * FROM unnest(%s::text[], %s::text[])"
        " EXCEPT SELECT kind, value FROM evidence WHERE chat = %s AND chunk = %s) added",
        [*chunk, project, *_as_arrays(list(change.evidence)), *chunk],
    )


def _as_arrays(rows: Sequence[Row]) -> list[list[Any]]:
    """One list for each column. Row-level security rules out COPY, and arrays are next best."""
    return [list(column) for column in zip(*rows, strict=True)]
