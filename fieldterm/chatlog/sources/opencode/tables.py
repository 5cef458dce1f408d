"""Reading projects, sessions, messages and parts. Other tables, which hold logins, are not read."""

import sqlite3
from collections.abc import Callable, Iterator

from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.sources.opencode.detect import TABLES_1, TABLES_2
from fieldterm.chatlog.sources.opencode.records import Json, Message, from_version_2, id_sort_key
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_text
from fieldterm.chatlog.sources.shared.foreign_database import tables_in
from fieldterm.chatlog.sources.shared.json_text import decode_values

_SESSION_COLUMNS = (
    "id", "parent_id", "directory", "title", "revert",
    "project_id", "fork_session_id", "time_created", "time_updated",
)  # fmt: skip


class Tables:
    """Queries the tables of OpenCode 1.x, of 2.x or of both."""

    def __init__(self, db: sqlite3.Connection, report: Callable[[str], None]) -> None:
        self._db = db
        self._report = report
        present = tables_in(db)
        self._layouts = [names for names in (TABLES_1, TABLES_2) if present.issuperset(names)]

    def sessions(self) -> dict[str, Json]:
        """Return each session from the newest layout that has it. An upgrade keeps the old rows."""
        found = {}
        repositories = self._repositories()
        for table, *child_tables in self._layouts:
            present = self._columns(table)
            columns = [name for name in _SESSION_COLUMNS if name in present]
            for values in self._db.execute(f"SELECT {', '.join(columns)} FROM {table}"):
                row = dict(zip(columns, values, strict=True))
                if session_id := as_text(row.get("id")):
                    found[session_id] = _session(row) | {
                        "tables": child_tables,
                        "repository": repositories.get(row.get("project_id")),
                    }
        return found

    def _repositories(self) -> dict[object, object]:
        if not self._columns("project") >= {"id", "worktree"}:
            return {}
        return dict(self._db.execute("SELECT id, worktree FROM project"))

    def has_session(self, session_id: str) -> bool:
        return any(
            self._db.execute(f"SELECT 1 FROM {table} WHERE id = ?", (session_id,)).fetchone()
            for table, *_ in self._layouts
        )

    def has_message(self, session: Json, message_id: str) -> bool:
        query = f"SELECT 1 FROM {session['tables'][0]} WHERE id = ? AND session_id = ?"
        return bool(self._db.execute(query, (message_id, session["id"])).fetchone())

    def fingerprint(self, session: Json) -> str:
        """Return text that changes when any row of the session does. `time_updated` may not."""
        query = "SELECT count(*), total(time_updated) FROM {} WHERE session_id = ?"
        totals = (
            self._db.execute(query.format(table), (session["id"],)).fetchone()
            for table in session["tables"]
        )
        return repr((session, *totals))

    def messages(self, session: Json) -> Iterator[Message]:
        """Yield messages in order, one at a time, since a session can be larger than memory."""
        table = session["tables"][0]
        has_parts = "part" in session["tables"]
        if has_parts:
            columns, order = "id, '', time_created", "time_created, id"
        else:
            columns, order = "id, type, time_created", "seq"
        query = f"SELECT {columns} FROM {table} WHERE session_id = ? ORDER BY {order}"
        for message_id, role, created in self._db.execute(query, (session["id"],)).fetchall():
            data = self._read_data(table, message_id)
            if has_parts:
                if data is None:  # Its parts may be undamaged, and they show its role.
                    data = {"role": self._likely_role(message_id)}
                message = Message(str(message_id), data, self._parts(message_id))
            elif data is not None:
                message = from_version_2(str(message_id), as_text(role), data)
            else:
                continue
            if not message.created:
                message.info["time"] = {"created": created}
            yield message

    def _likely_role(self, message_id: str) -> str:
        query = "SELECT 1 FROM part WHERE message_id = ? AND instr(data, '\"step-start\"')"
        return "assistant" if self._db.execute(query, (message_id,)).fetchone() else "user"

    def _parts(self, message_id: str) -> list[Json]:
        query = "SELECT id, time_created FROM part WHERE message_id = ?"
        rows = self._db.execute(query, (message_id,)).fetchall()
        rows.sort(key=lambda row: (as_count(row[1]), id_sort_key(str(row[0]), str(message_id))))
        return [
            data | {"id": part_id}
            for part_id, _ in rows
            if (data := self._read_data("part", part_id))
        ]

    def _read_data(self, table: str, row_id: str) -> Json | None:
        query = f"SELECT CAST(data AS BLOB) FROM {table} WHERE id IS ?"
        row = self._db.execute(query, (row_id,)).fetchone()  # A damaged index may not find it.
        data = row[0] if row and row[0] else b""
        if len(data) > MAX_LINE_BYTES:
            problem = f"larger than {MAX_LINE_BYTES >> 20} MB"
        else:
            values, problem = decode_values(data)
            if values and isinstance(values[0], dict):
                return values[0]
        self._report(f"{table} {row_id}: {problem or 'not a JSON object'}")
        return None

    def _columns(self, table: str) -> set[str]:
        return {row[1] for row in self._db.execute(f"PRAGMA table_info({table})")}


def _session(row: Json) -> Json:
    """Convert a session's row to the shape that it has in an export."""
    values, _ = decode_values(as_text(row.get("revert")).encode() or b"null")
    revert = as_dict(values[0] if values else None)
    return {
        "id": row["id"],
        "parentID": row.get("parent_id"),
        "projectID": row.get("project_id"),
        "directory": row.get("directory"),
        "title": row.get("title"),
        "revert": {key: revert.get(key) for key in ("messageID", "partID")},
        "fork": row.get("fork_session_id"),
        "time": {"created": row.get("time_created"), "updated": row.get("time_updated")},
    }
