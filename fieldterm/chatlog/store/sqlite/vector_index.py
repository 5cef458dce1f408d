"""The file vectors.db, which holds a vector for each passage and no text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from fieldterm.chatlog.store.columns import json_text
from fieldterm.chatlog.store.records import BlockLocation
from fieldterm.chatlog.store.sqlite.connection import Connection, Row
from fieldterm.chatlog.store.sqlite.derived import open_derived

VERSION = 2
FILE_NAME = "vectors.db"
KEYS_PER_PAGE = 4096
"""A page of signs holds the passages whose keys have the same quotient by this."""
_FIRST_SCHEMA = [
    "CREATE TABLE model (identity TEXT)",
    # A stamp is a digest that shows whether a chat or a chunk has changed since it was embedded.
    "CREATE TABLE chats (chat TEXT PRIMARY KEY, stamp TEXT)",
    "CREATE TABLE chunks (chat TEXT, number INTEGER, stamp BLOB, PRIMARY KEY (chat, number))",
    "CREATE TABLE passages (id INTEGER PRIMARY KEY, chat TEXT, number INTEGER, place INTEGER,"
    " address TEXT, start INTEGER, kind TEXT, time REAL, digest BLOB, vector BLOB)",
    "CREATE INDEX passages_by_chunk ON passages (chat, number)",
    "CREATE INDEX passages_by_digest ON passages (digest)",
]
_SIGN_PAGES_SCHEMA = [
    "CREATE TABLE sign_pages (number INTEGER PRIMARY KEY, offsets BLOB, signs BLOB, facets BLOB)",
    "CREATE TABLE outdated_pages (number INTEGER PRIMARY KEY)",
    # A page is erased with any of its passages, so it never tells of a chat that was forgotten.
    *(
        f"CREATE TRIGGER outdate_page_on_{event} AFTER {event} ON passages BEGIN"
        f" DELETE FROM sign_pages WHERE number = {row}.id / {KEYS_PER_PAGE};"
        f" INSERT OR IGNORE INTO outdated_pages VALUES ({row}.id / {KEYS_PER_PAGE}); END"
        for event, row in (("insert", "new"), ("delete", "old"))
    ),
    f"INSERT INTO outdated_pages SELECT DISTINCT id / {KEYS_PER_PAGE} FROM passages",
]
_TABLES_BY_CHAT = ("chats", "chunks", "passages")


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


class SignPage(Struct):
    """The quantised vectors of many passages, in the form that `search/signs.py` gives them."""

    number: int
    offsets: bytes
    signs: bytes
    facets: bytes = b""


class VectorIndex:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def transaction(self) -> AbstractContextManager[None]:
        """Hold the file for writing. `finish_chat` and each `write_` method need this."""
        return self._db.transaction()

    def snapshot(self) -> AbstractContextManager[None]:
        """Make the block's reads see one moment. Writers wait meanwhile."""
        return self._db.snapshot()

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

    def sign_pages(self, with_facets: bool) -> Iterator[SignPage]:
        """The pages that are up to date."""
        columns = "number, offsets, signs, facets" if with_facets else "number, offsets, signs"
        for row in self._db.stream(f"SELECT {columns} FROM sign_pages"):
            yield SignPage(*row)

    def outdated_page_numbers(self) -> list[int]:
        return self._db.column("SELECT number FROM outdated_pages")

    def page_rows(self, number: int) -> list[Row]:
        """The key, chat, kind, time and vector of each passage that belongs on a page."""
        return self._db.rows(
            "SELECT id, chat, kind, time, vector FROM passages WHERE id >= ? AND id < ?",
            [number * KEYS_PER_PAGE, (number + 1) * KEYS_PER_PAGE],
        )

    def write_sign_page(self, number: int, page: SignPage | None) -> None:
        """Bring a page up to date. None means that it has no passages left."""
        if page:
            self._db.execute("REPLACE INTO sign_pages VALUES (?, ?, ?, ?)", astuple(page))
        self._db.execute("DELETE FROM outdated_pages WHERE number = ?", [number])

    def vectors(self, keys: Sequence[int]) -> dict[int, bytes]:
        statement = "SELECT id, vector FROM passages WHERE id IN (SELECT value FROM json_each(?))"
        return dict(self._db.rows(statement, [json_text(keys)]))

    def passages(self, keys: Iterable[int]) -> Iterator[Passage]:
        """The passages for these keys, except those removed since."""
        statement = (
            "SELECT chat, number, place, address, start, kind, time, digest"
            " FROM passages WHERE id = ?"
        )
        for key in keys:
            if row := self._db.row(statement, [key]):
                chat_id, number, position, *other_fields = row
                yield Passage(BlockLocation(chat_id, number, position), *other_fields)


@contextmanager
def open_vector_index(folder: Path) -> Iterator[VectorIndex]:
    """Open the index in an archive's folder. Raises DerivedIndexError."""
    schema = _FIRST_SCHEMA + _SIGN_PAGES_SCHEMA
    with open_derived(folder / FILE_NAME, VERSION, schema, {1: _SIGN_PAGES_SCHEMA}) as db:
        yield VectorIndex(db)
