"""The SQL for the chats that wait to have something derived again."""

from fieldterm.chatlog.store.interface import DerivationQueue
from fieldterm.chatlog.store.sqlite.database import Database


class SqliteDerivationQueue(DerivationQueue):
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_all(self, name: str) -> None:
        with self._database.transaction() as db:
            db.execute(
                "REPLACE INTO underived SELECT ?, id FROM chats ORDER BY updated DESC", [name]
            )

    def size(self, name: str) -> int:
        statement = "SELECT count(*) FROM underived WHERE name = ?"
        return int(self._database.connection.value(statement, [name]))

    def chats(self, name: str, limit: int) -> list[str]:
        return self._database.connection.column(
            "SELECT chat FROM underived WHERE +name = ? ORDER BY rowid LIMIT ?", [name, limit]
        )

    def remove(self, name: str, chat_id: str) -> None:
        with self._database.transaction() as db:
            db.execute("DELETE FROM underived WHERE name = ? AND chat = ?", [name, chat_id])
