"""The SQL for projects. `schema` describes the tables."""

import posixpath
from collections.abc import Mapping, Sequence

import msgspec

from fieldterm.chatlog.store.columns import json_text
from fieldterm.chatlog.store.project_interface import ProjectStore
from fieldterm.chatlog.store.project_records import Placement, WorkingFolder
from fieldterm.chatlog.store.sqlite.conditions import is_in
from fieldterm.chatlog.store.sqlite.connection import Connection
from fieldterm.chatlog.store.sqlite.database import Database
from fieldterm.chatlog.store.work_records import Evidence


class SqliteProjectStore(ProjectStore):
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def _db(self) -> Connection:
        return self._database.connection

    def placements_of_chats(self, chat_ids: Sequence[str]) -> dict[str, Placement]:
        folders = self.folders_of_chats(chat_ids)
        where = is_in("folder", list(set(folders.values())))
        placements = self._placements_where(where.sql, where.values)
        return {chat: placements[key] for chat, key in folders.items() if key in placements}

    def placements(self) -> dict[str, Placement]:
        return self._placements_where("1")

    def set_placements(self, by_folder: Mapping[str, Placement]) -> None:
        with self._database.transaction() as db:
            db.execute_many(
                "UPDATE project_folders SET project = ?, root = ?, names = ? WHERE folder = ?",
                [
                    (placement.project, placement.root, json_text(placement.names), folder)
                    for folder, placement in by_folder.items()
                ],
            )

    def folders(self) -> list[WorkingFolder]:
        folders = {
            key: WorkingFolder(key=key, host=host, path=path, name=name, created=created)
            for key, host, path, name, created in self._db.rows(
                "SELECT folder, host, path, name, created FROM project_folders"
            )
        }
        for key, kind, value in self._db.stream("SELECT folder, kind, value FROM project_evidence"):
            folders[key].evidence.add((kind, value))
        return list(folders.values())

    def add_chats(self, folder: WorkingFolder, chat_ids: Sequence[str]) -> bool:
        with self._database.transaction() as db:
            db.execute_many(
                "INSERT OR IGNORE INTO project_chats VALUES (?, ?)",
                [(chat_id, folder.key) for chat_id in chat_ids],
            )
            changed_rows = db.execute(
                "INSERT INTO project_folders (folder, host, path, name, created)"
                " VALUES (?1, ?2, ?3, ?4, ?5)"
                " ON CONFLICT (folder) DO UPDATE SET created = ?5 WHERE ?5 < created",
                [folder.key, folder.host, folder.path, folder.name, folder.created],
            )
        return changed_rows > 0

    def folders_of_chats(self, chat_ids: Sequence[str]) -> dict[str, str]:
        where = is_in("chat", chat_ids)
        statement = f"SELECT chat, folder FROM project_chats WHERE {where.sql}"
        return dict(self._db.rows(statement, where.values))

    def chats_in(self, folder: str) -> list[str]:
        return self._db.column("SELECT chat FROM project_chats WHERE folder = ?", [folder])

    def remove_chats(self, chat_ids: Sequence[str]) -> None:
        with self._database.transaction() as db:
            folders = set(self.folders_of_chats(chat_ids).values())
            where = is_in("chat", chat_ids)
            db.execute(f"DELETE FROM project_chats WHERE {where.sql}", where.values)
            for folder in folders:
                if self.chats_in(folder):
                    db.execute(
                        "UPDATE project_folders SET created = (SELECT min(created) FROM chats"
                        " WHERE id IN (SELECT chat FROM project_chats WHERE folder = ?1))"
                        " WHERE folder = ?1",
                        [folder],
                    )
                else:
                    db.execute("DELETE FROM project_folders WHERE folder = ?", [folder])
                    db.execute("DELETE FROM project_evidence WHERE folder = ?", [folder])

    def evidence_of_chats(self, chat_ids: Sequence[str]) -> dict[str, set[Evidence]]:
        where = is_in("chat", chat_ids)
        by_chat: dict[str, set[Evidence]] = {}
        for chat_id, kind, value in self._db.stream(
            f"SELECT chat, kind, value FROM evidence WHERE {where.sql}", where.values
        ):
            by_chat.setdefault(chat_id, set()).add((kind, value))
        return by_chat

    def evidence_of_folder(self, folder: str) -> set[Evidence]:
        statement = "SELECT kind, value FROM project_evidence WHERE folder = ?"
        return set(self._db.rows(statement, [folder]))

    def change_evidence(self, folder: str, added: set[Evidence], removed: set[Evidence]) -> None:
        with self._database.transaction() as db:
            db.execute_many(
                "INSERT OR IGNORE INTO project_evidence VALUES (?, ?, ?, ?)",
                [(folder, kind, value, posixpath.basename(value)) for kind, value in added],
            )
            db.execute_many(
                "DELETE FROM project_evidence WHERE folder = ? AND kind = ? AND value = ?",
                [(folder, kind, value) for kind, value in removed],
            )

    def is_seen_in_other_project(self, folder: str, values: Sequence[str]) -> bool:
        where = is_in("ending", [posixpath.basename(value) for value in values])
        return self._db.exists(
            f"SELECT 1 FROM project_evidence JOIN project_folders USING (folder) WHERE {where.sql}"
            " AND project IS NOT (SELECT project FROM project_folders WHERE folder = ?) LIMIT 1",
            [*where.values, folder],
        )

    def _placements_where(self, condition: str, values: Sequence[str] = ()) -> dict[str, Placement]:
        rows = self._db.rows(
            "SELECT folder, project, root, names FROM project_folders"
            f" WHERE project IS NOT NULL AND {condition}",
            values,
        )
        return {
            folder: Placement(project, root, tuple(msgspec.json.decode(names)))
            for folder, project, root, names in rows
        }
