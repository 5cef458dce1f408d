"""The SQL for working folders. `migrations/001_30_work.sql` describes the tables.

A chat's project decides who can read it, so here a placement always has the project that the chat
was written to. Two members can have different repositories at one path, so the methods that take
or list folders see only this member's own.
"""

import posixpath
from collections.abc import Mapping, Sequence

from fieldterm.chatlog.store.postgres.conditions import IS_OWN
from fieldterm.chatlog.store.postgres.connection import Connection
from fieldterm.chatlog.store.postgres.database import Database
from fieldterm.chatlog.store.project_interface import ProjectStore
from fieldterm.chatlog.store.project_records import Placement, WorkingFolder
from fieldterm.chatlog.store.work_records import Evidence

_IN_FOLDER = f"{IS_OWN} AND folder = %s"
_OF_CHATS = "chat = ANY (%s::text[])"
_GIVEN_EVIDENCE = "SELECT * FROM unnest(%s::text[], %s::text[])"


class PostgresProjectStore(ProjectStore):
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def _db(self) -> Connection:
        return self._database.connection

    def placements_of_chats(self, chat_ids: Sequence[str]) -> dict[str, Placement]:
        if not chat_ids:
            return {}
        return self._placements_by("chat", _OF_CHATS, [list(chat_ids)])

    def placements(self) -> dict[str, Placement]:
        return self._placements_by("folder", IS_OWN)

    def set_placements(self, by_folder: Mapping[str, Placement]) -> None:
        with self._database.transaction() as db:
            for folder, placement in by_folder.items():
                values = [placement.root, list(placement.names)]
                db.defer(
                    f"UPDATE chat_folders SET root = %s, names = %s::text[] WHERE {_IN_FOLDER}"
                    " AND (root, names) IS DISTINCT FROM (%s, %s::text[])",
                    [*values, folder, *values],
                )

    def folders(self) -> list[WorkingFolder]:
        described, evidence = self._db.batch([
            (
                "SELECT DISTINCT ON (folder) folder, host, path, name, created FROM chat_folders"
                f" WHERE {IS_OWN} ORDER BY folder, created",
                (),
            ),
            (f"SELECT folder, kind, value FROM folder_evidence WHERE {IS_OWN}", ()),
        ])  # fmt: skip
        folders = {
            key: WorkingFolder(key=key, host=host, path=path, name=name, created=created)
            for key, host, path, name, created in described
        }
        for key, kind, value in evidence:
            if key in folders:
                folders[key].evidence.add((kind, value))
        return list(folders.values())

    def add_chats(self, folder: WorkingFolder, chat_ids: Sequence[str]) -> bool:
        with self._database.transaction() as db:
            first = db.row(
                f"SELECT created, root, names FROM chat_folders WHERE {_IN_FOLDER}"
                " ORDER BY created LIMIT 1",
                [folder.key],
            )
            created, root, names = first or (folder.created, None, [])
            description = [folder.key, folder.host, folder.path, folder.name]
            db.defer(
                "INSERT INTO chat_folders"
                " (chat, project, folder, host, path, name, created, root, names)"
                " SELECT id, project, %s, %s, %s, %s, %s, %s, %s::text[] FROM chats"
                f" WHERE {IS_OWN} AND id = ANY (%s::text[]) ON CONFLICT DO NOTHING",
                [*description, folder.created, root, names, list(chat_ids)],
            )
            if is_earlier := bool(folder.created < created):
                statement = f"UPDATE chat_folders SET created = %s WHERE {_IN_FOLDER}"
                db.defer(statement, [folder.created, folder.key])
        return first is None or is_earlier

    def folders_of_chats(self, chat_ids: Sequence[str]) -> dict[str, str]:
        statement = f"SELECT chat, folder FROM chat_folders WHERE {_OF_CHATS}"
        return dict(self._db.rows(statement, [list(chat_ids)]))

    def chats_in(self, folder: str) -> list[str]:
        return self._db.column(f"SELECT chat FROM chat_folders WHERE {_IN_FOLDER}", [folder])

    def remove_chats(self, chat_ids: Sequence[str]) -> None:
        with self._database.transaction() as db:
            folders = db.column(
                f"DELETE FROM chat_folders WHERE {IS_OWN} AND {_OF_CHATS} RETURNING folder",
                [list(chat_ids)],
            )
            db.defer(
                "UPDATE chat_folders ours SET created = chats.created FROM chats"
                f" WHERE id = chat AND ours.{IS_OWN} AND ours.folder = ANY (%s::text[])"
                " AND ours.created != chats.created",
                [folders],
            )
            db.defer(
                f"DELETE FROM folder_evidence WHERE {IS_OWN}"
                f" AND folder NOT IN (SELECT folder FROM chat_folders WHERE {IS_OWN})"
            )

    def evidence_of_chats(self, chat_ids: Sequence[str]) -> dict[str, set[Evidence]]:
        by_chat: dict[str, set[Evidence]] = {}
        for chat_id, kind, value in self._db.rows(
            f"SELECT DISTINCT chat, kind, value FROM evidence WHERE {_OF_CHATS}", [list(chat_ids)]
        ):
            by_chat.setdefault(chat_id, set()).add((kind, value))
        return by_chat

    def evidence_of_folder(self, folder: str) -> set[Evidence]:
        statement = f"SELECT kind, value FROM folder_evidence WHERE {_IN_FOLDER}"
        return set(self._db.rows(statement, [folder]))

    def change_evidence(self, folder: str, added: set[Evidence], removed: set[Evidence]) -> None:
        with self._database.transaction() as db:
            db.defer(
                "INSERT INTO folder_evidence (folder, kind, value) SELECT %s, *"
                f" FROM ({_GIVEN_EVIDENCE} EXCEPT"
                f" SELECT kind, value FROM folder_evidence WHERE {_IN_FOLDER}) added",
                [folder, *_kinds_and_values(added), folder],
            )
            db.defer(
                f"DELETE FROM folder_evidence WHERE {_IN_FOLDER}"
                f" AND (kind, value) IN ({_GIVEN_EVIDENCE})",
                [folder, *_kinds_and_values(removed)],
            )

    def is_seen_in_other_project(self, folder: str, values: Sequence[str]) -> bool:
        return self._db.exists(
            f"SELECT 1 FROM folder_evidence WHERE {IS_OWN}"
            " AND substring(value FROM '[^/]*$') = ANY (%s::text[])"
            f" AND folder IN (SELECT folder FROM chat_folders WHERE {IS_OWN} AND project NOT IN"
            f" (SELECT project FROM chat_folders WHERE {_IN_FOLDER})) LIMIT 1",
            [[posixpath.basename(value) for value in values], folder],
        )

    def _placements_by(
        self, column: str, condition: str, values: Sequence[list[str]] = ()
    ) -> dict[str, Placement]:
        rows = self._db.rows(
            f"SELECT DISTINCT {column}, project, root, names FROM chat_folders"
            f" WHERE root IS NOT NULL AND {condition}",
            values,
        )
        return {
            key: Placement(project, root, tuple(dict.fromkeys([*names, project])))
            for key, project, root, names in rows
        }


def _kinds_and_values(evidence: set[Evidence]) -> list[list[str]]:
    return [[kind for kind, _ in evidence], [value for _, value in evidence]]
