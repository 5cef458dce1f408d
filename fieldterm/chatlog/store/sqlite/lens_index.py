"""The file lens-index.db, a full-text index of the blocks of lenses."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from fieldterm.chatlog.store.queries import Match, TextQuery
from fieldterm.chatlog.store.sqlite.conditions import TOKENIZER, match_expression
from fieldterm.chatlog.store.sqlite.connection import Connection
from fieldterm.chatlog.store.sqlite.derived import open_derived, open_in_memory

VERSION = 1
FILE_NAME = "lens-index.db"
TEAM_FILE_NAME = "team-lens-index.db"
# A lens is known by the id that it has as a chat, CHAT#LENS.
_SCHEMA = [
    "CREATE TABLE seen (fingerprint INTEGER)",
    "CREATE TABLE lenses (chat TEXT PRIMARY KEY, stamp TEXT)",
    "CREATE TABLE blocks (id INTEGER PRIMARY KEY, chat TEXT, bottom TEXT, address TEXT, kind TEXT,"
    " time REAL, text TEXT)",
    "CREATE INDEX blocks_by_chat ON blocks (chat)",
    f"CREATE VIRTUAL TABLE words USING fts5(text, tags, tokenize='{TOKENIZER}')",
]


class LensBlock(Struct):
    """A block of a lens. The fields are in the order of the columns of `blocks`."""

    lens_id: str
    root_chat: str
    """The chat or the series at the bottom of the stack of lenses."""
    address: str
    kind: str
    time: float
    text: str


LensEntry = tuple[LensBlock, str, str]
"""A block, its searchable text, and its tags."""


class LensIndex:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def transaction(self) -> AbstractContextManager[None]:
        """Make the writes in the block atomic."""
        return self._db.transaction()

    def snapshot(self) -> AbstractContextManager[None]:
        """Make the reads in the block see one moment, though another search updates the index."""
        return self._db.snapshot()

    def fingerprint(self) -> int | None:
        """The fingerprint that all the lenses had at the last update, if there has been one."""
        fingerprint: int | None = self._db.value("SELECT fingerprint FROM seen")
        return fingerprint

    def set_fingerprint(self, fingerprint: int) -> None:
        self._db.execute("DELETE FROM seen")
        self._db.execute("INSERT INTO seen VALUES (?)", [fingerprint])

    def signatures(self) -> dict[str, str]:
        """The signature that each lens had when it was indexed, by its id."""
        return dict(self._db.rows("SELECT chat, stamp FROM lenses"))

    def signature(self, lens_id: str) -> str:
        signature: str = self._db.value("SELECT stamp FROM lenses WHERE chat = ?", [lens_id])
        return signature

    def add(self, lens_id: str, signature: str, entries: Iterable[LensEntry]) -> None:
        self._db.execute("INSERT INTO lenses VALUES (?, ?)", [lens_id, signature])
        for block, text, tags in entries:
            self._db.execute("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?)", astuple(block))
            self._db.execute(
                "INSERT INTO words (rowid, text, tags) VALUES (last_insert_rowid(), ?, ?)",
                [text, tags],
            )

    def remove(self, lens_id: str) -> None:
        self._db.execute(
            "DELETE FROM words WHERE rowid IN (SELECT id FROM blocks WHERE chat = ?)", [lens_id]
        )
        self._db.execute("DELETE FROM blocks WHERE chat = ?", [lens_id])
        self._db.execute("DELETE FROM lenses WHERE chat = ?", [lens_id])

    def matches(self, query: TextQuery) -> Iterator[Match]:
        """The matching blocks with their scores, the most recently indexed first."""
        return self._db.stream(
            "SELECT bm25(words, 1, 0), rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC",
            [match_expression(query)],
        )

    def block(self, key: int) -> LensBlock:
        """The block for a key from `matches`."""
        [row] = self._db.rows(
            "SELECT chat, bottom, address, kind, time, text FROM blocks WHERE id = ?", [key]
        )
        return LensBlock(*row)


@contextmanager
def open_lens_index(folder: Path, *, team: bool = False) -> Iterator[LensIndex]:
    """Open the index in an archive's folder. Raises DerivedIndexError."""
    with open_derived(folder / (TEAM_FILE_NAME if team else FILE_NAME), VERSION, _SCHEMA) as db:
        yield LensIndex(db)


@contextmanager
def lens_index_in_memory() -> Iterator[LensIndex]:
    """An empty index that lasts for the block."""
    with open_in_memory(_SCHEMA) as db:
        yield LensIndex(db)
