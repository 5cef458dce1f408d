"""The SQL for what chats did. `schema` describes the tables."""

from collections.abc import Collection, Sequence, Set

from fieldterm.chatlog.store import work_rows
from fieldterm.chatlog.store.conditions import Condition, all_of
from fieldterm.chatlog.store.sqlite.conditions import is_in
from fieldterm.chatlog.store.sqlite.connection import Connection
from fieldterm.chatlog.store.sqlite.database import Database
from fieldterm.chatlog.store.work_interface import WorkStore
from fieldterm.chatlog.store.work_records import (
    ChangedFile,
    ChunkWork,
    EditedFile,
    Evidence,
    StoredCommit,
    StoredEdit,
    StoredLink,
    file_name,
)

_OLDEST_FIRST = "ORDER BY time, chat, chunk, position, rowid"


class SqliteWorkStore(WorkStore):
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
        conditions = [is_in("name", list(names))]
        if since is not None:
            conditions.append(Condition("time >= ? OR time = 0", [since]))
        if until is not None:
            conditions.append(Condition("time <= ?", [until]))
        return self._edits_where(all_of(conditions), with_lines)

    def edits_of_chat(self, chat_id: str) -> list[StoredEdit]:
        return self._edits_where(Condition("chat = ?", [chat_id]))

    def changed_files(self, chat_ids: Sequence[str]) -> list[ChangedFile]:
        where = is_in("chat", chat_ids)
        statement = (
            f"SELECT {work_rows.CHANGE_COLUMNS} FROM edits WHERE {where.sql} {_OLDEST_FIRST}"
        )
        return work_rows.summed_changes(self._db.stream(statement, where.values))

    def edited_files(
        self, *, chat_ids: Collection[str] | None = None, names: Collection[str] | None = None
    ) -> list[EditedFile]:
        if chat_ids is not None:
            where = is_in("edits.chat", list(chat_ids))
        else:
            where = is_in("edits.name", list(names or ()))
        rows = self._db.stream(
            "SELECT edits.chat, parent, folder, full_path, address, min(time)"
            f" FROM edits CROSS JOIN chats ON chats.id = edits.chat WHERE {where.sql}"
            " GROUP BY full_path, edits.chat ORDER BY min(time), edits.chat",
            where.values,
        )
        return [EditedFile(*row) for row in rows]

    def links_of_chat(self, chat_id: str) -> list[StoredLink]:
        return self._links_where(Condition("chat = ?", [chat_id]))

    def links_with_key(self, key: str) -> list[StoredLink]:
        return self._links_where(Condition("key = ?", [key]))

    def commits_with_hash(self, full_hash: str) -> list[StoredCommit]:
        return self._commits_where(is_in("hash", work_rows.abbreviations(full_hash)))

    def commits_between(self, since: float, until: float) -> list[StoredCommit]:
        return self._commits_where(Condition("time BETWEEN ? AND ?", [since, until]))

    def commits_of_chats(self, chat_ids: Sequence[str]) -> list[StoredCommit]:
        return self._commits_where(is_in("chat", chat_ids))

    def evidence(self, kind: str, chat_ids: Sequence[str] | None = None) -> dict[str, list[str]]:
        if chat_ids is None:
            where = Condition("kind = ?", [kind])
        else:  # The `+` makes SQLite seek by chat.
            where = all_of([Condition("+kind = ?", [kind]), is_in("chat", chat_ids)])
        return self._by_chat(
            f"SELECT DISTINCT chat, value FROM evidence WHERE {where.sql} ORDER BY chat, value",
            where.values,
        )

    def replace(self, chat_id: str, number: int, work: ChunkWork) -> None:
        with self._database.transaction() as db:
            write_chunk_work(db, chat_id, number, work)
            db.execute("INSERT OR IGNORE INTO unsettled VALUES (?)", [chat_id])

    def _edits_where(
        self, where: Condition, with_lines: Set[int] | None = None
    ) -> list[StoredEdit]:
        statement = f"SELECT {work_rows.EDIT_COLUMNS} FROM edits WHERE {where.sql} {_OLDEST_FIRST}"
        return work_rows.stored_edits(self._db.stream(statement, where.values), with_lines)

    def _commits_where(self, where: Condition) -> list[StoredCommit]:
        rows = self._db.rows(
            f"SELECT {work_rows.COMMIT_COLUMNS} FROM commits WHERE {where.sql} {_OLDEST_FIRST}",
            where.values,
        )
        return [StoredCommit(*row) for row in rows]

    def _links_where(self, where: Condition) -> list[StoredLink]:
        rows = self._db.rows(
            f"SELECT chat, address, kind, key FROM links WHERE {where.sql}"
            " ORDER BY chat, chunk, rowid",
            where.values,
        )
        return [StoredLink(*row) for row in rows]

    def _by_chat(self, statement: str, values: Sequence[str] = ()) -> dict[str, list[str]]:
        return work_rows.values_by_chat(self._db.stream(statement, values))


def write_chunk_work(db: Connection, chat_id: str, number: int, work: ChunkWork) -> None:
    """Replace the rows of one chunk."""
    for table in ("edits", "commits", "evidence", "links"):
        db.execute(f"DELETE FROM {table} WHERE chat = ? AND chunk = ?", [chat_id, number])
    db.execute_many(
        "INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (
                chat_id, number, edit.position, edit.address, edit.time,
                file_name(edit.path), edit.path, edit.full_path,
                work_rows.pack_hashes(edit.added), work_rows.pack_hashes(edit.removed),
            )
            for edit in work.edits
        ],
    )  # fmt: skip
    db.execute_many(
        "INSERT INTO commits VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            (chat_id, number, made.position, made.address, made.time, made.hash, made.subject)
            for made in work.commits
        ],
    )
    db.execute_many(
        "INSERT INTO links VALUES (?, ?, ?, ?, ?)",
        [(chat_id, number, link.address, link.kind, link.key) for link in work.links],
    )
    add_evidence(db, chat_id, number, work.evidence)


def add_evidence(db: Connection, chat_id: str, number: int, evidence: Set[Evidence]) -> None:
    db.execute_many(
        "INSERT OR IGNORE INTO evidence VALUES (?, ?, ?, ?)",
        [(chat_id, number, kind, value) for kind, value in sorted(evidence)],
    )
