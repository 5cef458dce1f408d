"""The `Store` for a team's archive on a PostgreSQL server."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from fieldterm.chatlog.store.errors import CorruptionError, StoreError, UnreachableError
from fieldterm.chatlog.store.interface import Store
from fieldterm.chatlog.store.postgres.chats import PostgresChatStore
from fieldterm.chatlog.store.postgres.conditions import IS_OWN
from fieldterm.chatlog.store.postgres.database import BULK_STATEMENT_SECONDS, Database
from fieldterm.chatlog.store.postgres.derivation_queue import PostgresDerivationQueue
from fieldterm.chatlog.store.postgres.files import PostgresFileStore
from fieldterm.chatlog.store.postgres.lenses import PostgresLensStore
from fieldterm.chatlog.store.postgres.members import Members
from fieldterm.chatlog.store.postgres.text_index import PostgresTextIndex
from fieldterm.errors import FieldtermError
from fieldterm.logs import logger

if TYPE_CHECKING:
    from fieldterm.chatlog.store.project_interface import ProjectStore
    from fieldterm.chatlog.store.turn_interface import TurnIndex
    from fieldterm.chatlog.store.work_interface import WorkStore


class PostgresStore(Store):
    """A member's view of the archive. Each has their own notes, queues and record of files."""

    chats: PostgresChatStore
    is_shared = True

    def __init__(self, database: Database) -> None:
        self.database = database
        self.chats = PostgresChatStore(database)
        self.files = PostgresFileStore(database)
        self.text = PostgresTextIndex(database)
        self.queue = PostgresDerivationQueue(database)
        self.lenses = PostgresLensStore(database)
        self.members = Members(database)
        self.disk_is_full = False

    @classmethod
    def open(cls, url: str) -> Self:
        """This does not connect yet. Raises FieldtermError if the URL is malformed."""
        return cls(Database(url))

    @cached_property
    def projects(self) -> "ProjectStore":
        # This, `work` and `turns` are imported late, to keep a search quick to start.
        from fieldterm.chatlog.store.postgres.projects import PostgresProjectStore

        return PostgresProjectStore(self.database)

    @cached_property
    def work(self) -> "WorkStore":
        from fieldterm.chatlog.store.postgres.work import PostgresWorkStore

        return PostgresWorkStore(self.database)

    @cached_property
    def turns(self) -> "TurnIndex":
        from fieldterm.chatlog.store.postgres.turn_index import PostgresTurnIndex

        return PostgresTurnIndex(self.database)

    def migrate(self) -> list[str]:
        """Make the schema or bring it up to date. Returns the migrations that were applied."""
        return self.database.migrate()

    def close(self) -> None:
        self.database.close()

    def snapshot(self, *, may_end_early: bool = False) -> AbstractContextManager[None]:
        return self.database.connection.snapshot(may_end_early=may_end_early)

    def prefetch(self, reads: Iterable[Callable[[], object]], *, last: bool = False) -> None:
        self.database.connection.prefetch(reads, last=last)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.database.transaction():
            yield

    def notes(self) -> set[str]:
        return set(self.database.connection.column(f"SELECT note FROM notes WHERE {IS_OWN}"))

    def set_note(self, note: str, present: bool = True) -> None:
        if present:
            statement = "INSERT INTO notes (note) VALUES (%s) ON CONFLICT DO NOTHING"
        else:
            statement = f"DELETE FROM notes WHERE {IS_OWN} AND note = %s"
        self.database.connection.execute(statement, [note])

    def tune_for_bulk_writes(self) -> None:
        self.database.set_timeout(BULK_STATEMENT_SECONDS)

    def erase_deleted_data(self) -> bool:
        """A member can do nothing about the server's disk, its write-ahead log or its backups."""
        return False

    def verify(self) -> None:
        """The server looks after its own files, so this checks only that the archive is usable."""
        self.chats.is_empty()

    def damaged_copies(self) -> list[Path]:
        return []

    def handle_failure(self, error: StoreError) -> FieldtermError:
        logger().error("The team's archive failed", exc_info=error)
        url, reason = self.database.url, str(error).rstrip(".?")
        if "no password supplied" in reason:
            return FieldtermError(
                f"The team's archive at {url} needs a password. Put it in ~/.pgpass or PGPASSWORD."
            )
        if isinstance(error, UnreachableError):
            return FieldtermError(
                f"Cannot reach the team's archive at {url}: {reason}."
                " Your own archive is not affected."
            )
        if isinstance(error, CorruptionError):
            return FieldtermError(f"A chat in the team's archive is damaged: {reason}.")
        return FieldtermError(f"Cannot use the team's archive at {url}: {reason}.")
