"""The SQL for working folders and their projects."""

from collections.abc import Sequence

from fieldterm.chatlog.store.postgres.database import Database
from fieldterm.chatlog.store.project_records import Placement


class PostgresProjectStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def placements_of_chats(self, chat_ids: Sequence[str]) -> dict[str, Placement]:
        return {}
