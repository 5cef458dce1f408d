"""The `Store` for an archive in a SQLite file."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from fieldterm.chatlog.store.errors import (
    CorruptionError,
    DamagedArchiveError,
    StoreError,
    WriteError,
)
from fieldterm.chatlog.store.index_entries import TIERS
from fieldterm.chatlog.store.interface import Store
from fieldterm.chatlog.store.sqlite.chats import SqliteChatStore
from fieldterm.chatlog.store.sqlite.database import Database
from fieldterm.chatlog.store.sqlite.derivation_queue import SqliteDerivationQueue
from fieldterm.chatlog.store.sqlite.files import SqliteFileStore
from fieldterm.chatlog.store.sqlite.text_index import SqliteTextIndex
from fieldterm.errors import FieldtermError
from fieldterm.logs import logger

if TYPE_CHECKING:
    from fieldterm.chatlog.store.project_interface import ProjectStore
    from fieldterm.chatlog.store.turn_interface import TurnIndex
    from fieldterm.chatlog.store.work_interface import WorkStore


class SqliteStore(Store):
    def __init__(self, database: Database) -> None:
        self.database = database
        self.chats = SqliteChatStore(database)
        self.files = SqliteFileStore(database)
        self.text = SqliteTextIndex(database)
        self.queue = SqliteDerivationQueue(database)

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Open the database in a folder, or create it. Raises FieldtermError if that fails."""
        store = cls(Database(folder))
        try:
            store.database.open()
        except StoreError as error:
            store.close()
            raise store.handle_failure(error) from error
        store.disk_is_full = store.database.is_read_only
        return store

    @cached_property
    def projects(self) -> "ProjectStore":
        # This, `work` and `turns` are imported late, to keep a search quick to start.
        from fieldterm.chatlog.store.sqlite.projects import SqliteProjectStore

        return SqliteProjectStore(self.database)

    @cached_property
    def work(self) -> "WorkStore":
        from fieldterm.chatlog.store.sqlite.work import SqliteWorkStore

        return SqliteWorkStore(self.database)

    @cached_property
    def turns(self) -> "TurnIndex":
        from fieldterm.chatlog.store.sqlite.turn_index import SqliteTurnIndex

        return SqliteTurnIndex(self.database)

    def close(self) -> None:
        self.database.close()

    def snapshot(self, *, may_end_early: bool = False) -> AbstractContextManager[None]:
        return self.database.connection.snapshot()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.database.transaction():
            yield

    def notes(self) -> set[str]:
        return set(self.database.connection.column("SELECT note FROM notes"))

    def set_note(self, note: str, present: bool = True) -> None:
        if (note in self.notes()) == present:
            return
        with self.database.transaction() as db:
            if present:
                db.execute("REPLACE INTO notes VALUES (?)", [note])
            else:
                db.execute("DELETE FROM notes WHERE note = ?", [note])

    def tune_for_bulk_writes(self) -> None:
        db = self.database.connection
        db.execute("PRAGMA wal_autocheckpoint = 8000")
        db.execute("PRAGMA journal_size_limit = -1")

    def erase_deleted_data(self) -> bool:
        try:
            with self.database.transaction() as db:
                # An index keeps deleted words until its segments are merged.
                for table in (*TIERS, "turn_postings"):
                    db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
            with self.database.write_lock():
                db.execute("VACUUM")  # Rows that were moved leave copies in the gaps of pages.
                blocked_by_reader = db.value("PRAGMA wal_checkpoint(TRUNCATE)")
        except CorruptionError:
            raise
        except StoreError:
            logger().exception("Deleted data could not be erased")
            return False
        return not blocked_by_reader

    def verify(self) -> None:
        result = self.database.connection.value("PRAGMA quick_check(1)")
        if result != "ok":
            raise DamagedArchiveError(" ".join(result.split()))

    def damaged_copies(self) -> list[Path]:
        return self.database.damaged_copies()

    def handle_failure(self, error: StoreError) -> FieldtermError:
        logger().error("The archive failed", exc_info=error)
        folder = self.database.folder
        if isinstance(error, CorruptionError) and (new_path := self.database.set_aside()):
            return DamagedArchiveError(
                f"The archive is damaged ({error}). It was set aside as {new_path}."
                " `fieldterm index` builds a new one from what is still readable and from your"
                " sources; lenses are not affected."
            )
        if isinstance(error, WriteError):
            return FieldtermError(
                f"Cannot write to the archive in {folder} ({error}). The disk may be full:"
                " free some space and try again. What was stored is intact."
            )
        return FieldtermError(f"Cannot use the archive in {folder}: {error}")
