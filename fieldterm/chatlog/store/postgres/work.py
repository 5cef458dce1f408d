"""The SQL for what chats did."""

from collections.abc import Mapping, Sequence

from fieldterm.chatlog.store.postgres.connection import Connection
from fieldterm.chatlog.store.postgres.database import Database
from fieldterm.chatlog.store.records import ChatChange


class PostgresWorkStore:
    def __init__(self, database: Database) -> None:
        self._database = database


def write_changes(
    db: Connection, changes: Sequence[ChatChange], projects: Mapping[str, str]
) -> None:
    """Store the work and the evidence of these changes, given the project of each chat."""
