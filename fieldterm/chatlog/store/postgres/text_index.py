"""The full-text indexes."""

from collections.abc import Sequence

from fieldterm.chatlog.store.postgres.connection import Connection
from fieldterm.chatlog.store.postgres.database import Database
from fieldterm.chatlog.store.postgres.written import WrittenChunk


class PostgresTextIndex:
    def __init__(self, database: Database) -> None:
        self._database = database


def write_chunks(db: Connection, chunks: Sequence[WrittenChunk]) -> None:
    """Index chunks that were just stored."""
