"""The file vectors.db, which holds a vector for each passage and no text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from msgspec import Struct

from fieldterm.chatlog.store.conditions import Condition, all_of, negated
from fieldterm.chatlog.store.queries import NameFilter
from fieldterm.chatlog.store.records import BlockLocation
from fieldterm.chatlog.store.sqlite.conditions import is_in
from fieldterm.chatlog.store.sqlite.connection import Connection
from fieldterm.chatlog.store.sqlite.derived import open_derived

VERSION = 1
FILE_NAME = "vectors.db"
_SCHEMA = [
    "CREATE TABLE model (identity TEXT)",
    # A stamp is a digest that shows whether a chat or a chunk has changed since it was embedded.
    "CREATE TABLE chats (chat TEXT PRIMARY KEY, stamp TEXT)",
    "CREATE TABLE chunks (chat TEXT, number INTEGER, stamp BLOB, PRIMARY KEY (chat, number))",
    "CREATE TABLE passages (id INTEGER PRIMARY KEY, chat TEXT, number INTEGER, place INTEGER,"
    " address TEXT, start INTEGER, kind TEXT, time REAL, digest BLOB, vector BLOB)",
    "CREATE INDEX passages_by_chunk ON passages (chat, number)",
    "CREATE INDEX passages_by_digest ON passages (digest)",
]
_TABLES_BY_CHAT = ("chats", "chunks", "passages")
_VECTORS_PER_PAGE = 2048


class Passage(Struct):
    """A part of a block's text that has a vector of its own."""

    location: BlockLocation
    address: str
    start: int
    """Where it starts in the block's text."""
    kind: str
    time: float
    digest: bytes
    """A hash of the text that is embedded. Passages with one digest have the same vector."""


class PassageFilter(Struct):
    kinds: NameFilter
    after: float | None
    before: float | None
    chat_ids: list[str] | None
    """None allows every chat."""


class VectorIndex:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def transaction(self) -> AbstractContextManager[None]:
        """Hold the file for writing. `write_chunk` and `finish_chat` must be called in one."""
        return self._db.transaction()

    def is_made_by(self, model: str) -> bool:
        """Whether the vectors come from the model that has this identity."""
        return self._db.exists("SELECT 1 FROM model WHERE identity = ?", [model])

    def reset(self, model: str) -> None:
        """Remove all vectors, and start again with another model."""
        with self.transaction():
            for table in ("model", *_TABLES_BY_CHAT):
                self._db.execute(f"DELETE FROM {table}")
            self._db.execute("INSERT INTO model VALUES (?)", [model])

    def is_empty(self) -> bool:
        return not self._db.exists("SELECT 1 FROM passages LIMIT 1")

    def count_passages(self) -> int:
        return int(self._db.value("SELECT count(*) FROM passages"))

    def chat_ids(self) -> list[str]:
        """The chats that are embedded, wholly or in part."""
        return self._db.column("SELECT DISTINCT chat FROM chunks")

    def chat_digests(self) -> dict[str, str]:
        """The digest that each wholly embedded chat had then, by its id."""
        return dict(self._db.rows("SELECT chat, stamp FROM chats"))

    def chunk_digests(self, chat_id: str) -> dict[int, bytes]:
        """The digest that each embedded chunk of a chat had then, by its number."""
        return dict(self._db.rows("SELECT number, stamp FROM chunks WHERE chat = ?", [chat_id]))

    def vector_for(self, digest: bytes) -> bytes | None:
        """The vector of any passage that has this digest."""
        vector: bytes | None = self._db.value(
            "SELECT vector FROM passages WHERE digest = ? LIMIT 1", [digest]
        )
        return vector

    def write_chunk(
        self, chat_id: str, number: int, digest: bytes, vectors: Iterable[tuple[Passage, bytes]]
    ) -> None:
        """Replace the passages of one chunk."""
        self._db.execute("DELETE FROM passages WHERE chat = ? AND number = ?", [chat_id, number])
        for passage, vector in vectors:
            self._db.execute(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [
                    chat_id, number, passage.location.position, passage.address, passage.start,
                    passage.kind, passage.time, passage.digest, vector,
                ],
            )  # fmt: skip
        self._db.execute("REPLACE INTO chunks VALUES (?, ?, ?)", [chat_id, number, digest])

    def finish_chat(self, chat_id: str, digest: str, last_chunk: int) -> None:
        """Record that a chat is wholly embedded, and remove any chunks past its end."""
        for table in ("chunks", "passages"):
            statement = f"DELETE FROM {table} WHERE chat = ? AND number > ?"
            self._db.execute(statement, [chat_id, last_chunk])
        self._db.execute("REPLACE INTO chats VALUES (?, ?)", [chat_id, digest])

    def delete_chat(self, chat_id: str) -> bool:
        """Remove a chat. Returns whether the index had anything of it."""
        deleted = 0
        with self.transaction():
            for table in _TABLES_BY_CHAT:
                deleted += self._db.execute(f"DELETE FROM {table} WHERE chat = ?", [chat_id])
        return deleted > 0

    def erase_deleted_data(self) -> None:
        """Rewrite the file, because pages that were split can keep copies of their old rows."""
        self._db.execute("VACUUM")

    def vector_pages(
        self, passages: PassageFilter
    ) -> Iterator[tuple[Sequence[int], Sequence[bytes]]]:
        """The keys and the vectors of the passages that pass the filter, a page at a time."""
        condition = self._condition(passages)
        statement = (
            f"SELECT id, vector FROM passages WHERE id > ? AND {condition.sql}"
            f" ORDER BY id LIMIT {_VECTORS_PER_PAGE}"
        )
        last_key = 0
        while rows := self._db.rows(statement, [last_key, *condition.values]):
            keys, vectors = zip(*rows, strict=True)
            yield keys, vectors
            last_key = keys[-1]

    def passages(self, keys: Iterable[int]) -> Iterator[Passage]:
        """The passages for keys from `vector_pages`, except those removed since."""
        statement = (
            "SELECT chat, number, place, address, start, kind, time, digest"
            " FROM passages WHERE id = ?"
        )
        for key in keys:
            if row := self._db.row(statement, [key]):
                chat_id, number, position, *other_fields = row
                yield Passage(BlockLocation(chat_id, number, position), *other_fields)

    def _condition(self, passages: PassageFilter) -> Condition:
        conditions = []
        if passages.kinds.included:
            conditions.append(is_in("kind", passages.kinds.included))
        if passages.kinds.excluded:
            conditions.append(negated(is_in("kind", passages.kinds.excluded)))
        if passages.after is not None:
            conditions.append(Condition("time >= ?", [passages.after]))
        if passages.before is not None:
            conditions.append(Condition("time < ?", [passages.before]))
        if passages.chat_ids is not None:
            # The ids go in a table, so that they are not parsed again for each page.
            self._db.execute("PRAGMA temp_store = MEMORY")
            self._db.execute("DROP TABLE IF EXISTS temp.wanted")
            self._db.execute("CREATE TEMP TABLE wanted (chat TEXT PRIMARY KEY)")
            rows = [[chat_id] for chat_id in passages.chat_ids]
            self._db.execute_many("INSERT INTO wanted VALUES (?)", rows)
            conditions.append(Condition("+chat IN wanted"))  # The `+` keeps the scan in id order.
        return all_of(conditions)


@contextmanager
def open_vector_index(folder: Path) -> Iterator[VectorIndex]:
    """Open the index in an archive's folder. Raises DerivedIndexError."""
    with open_derived(folder / FILE_NAME, VERSION, _SCHEMA) as db:
        yield VectorIndex(db)
