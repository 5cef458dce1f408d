"""The SQL for a member's chats that wait to have something derived again."""

from fieldterm.chatlog.store.interface import DerivationQueue
from fieldterm.chatlog.store.postgres.conditions import IS_OWN
from fieldterm.chatlog.store.postgres.database import Database

# The join leaves out the chats of a project that the member no longer has.
_WAITING = (
    f"underived JOIN chats USING (owner) WHERE {IS_OWN} AND id = chat AND underived.name = %s"
)


class PostgresDerivationQueue(DerivationQueue):
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_all(self, name: str) -> None:
        with self._database.transaction() as db:
            db.defer(
                f"INSERT INTO underived (name, chat) SELECT %s, id FROM chats WHERE {IS_OWN}"
                " ON CONFLICT DO NOTHING",
                [name],
            )

    def size(self, name: str) -> int:
        return int(self._database.connection.value(f"SELECT count(*) FROM {_WAITING}", [name]))

    def chats(self, name: str, limit: int) -> list[str]:
        return self._database.connection.column(
            f"SELECT chat FROM {_WAITING} ORDER BY updated DESC, id LIMIT %s", [name, limit]
        )

    def remove(self, name: str, chat_id: str) -> None:
        with self._database.transaction() as db:
            statement = f"DELETE FROM underived WHERE {IS_OWN} AND name = %s AND chat = %s"
            db.defer(statement, [name, chat_id])
