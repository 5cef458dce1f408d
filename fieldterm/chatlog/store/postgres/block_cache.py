"""Fetches the blocks that a search shows, in few round trips, by keeping their chunks."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.columns import CHAT_TITLE
from fieldterm.chatlog.store.errors import DamagedArchiveError
from fieldterm.chatlog.store.index_entries import BLOCKS_PER_CHUNK
from fieldterm.chatlog.store.postgres import untrusted
from fieldterm.chatlog.store.postgres.connection import Connection, Row
from fieldterm.chatlog.store.records import BlockLocation, IndexedBlock

_MIN_KEYS_READ_AHEAD = 60
_MAX_KEYS_READ_AHEAD = 500


class _Chunk(Struct):
    """A row of `select_chunks`."""

    slot: int
    nodes: bytes
    tools: bytes | None
    """None if it has not been fetched."""
    number: int
    chat_id: str
    chat_name: str
    chat_title: str
    chat_updated: float
    chat_forked: bool
    chat_person: str


def select_chunks(condition: str, *, tools: bool = True) -> str:
    """A SELECT of chunks, with the facts about their chats that a hit needs."""
    return (
        f"SELECT slot, nodes, {'tools' if tools else 'NULL::bytea'}, number, chat, name,"
        f" {CHAT_TITLE}, updated, forked, chats.owner"
        f" FROM chunks JOIN chats ON chats.id = chat WHERE {condition}"
    )


class BlockCache:
    """The chunks that have been fetched in one snapshot."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._chunks: dict[int, _Chunk | None] = {}
        """By slot. None is for one that does not exist."""
        self._expected: list[int] = []

    @staticmethod
    def of(db: Connection) -> "BlockCache":
        """The cache of the open snapshot. Outside one, an empty cache."""
        if db.cache is None:
            return BlockCache(db)
        cache: BlockCache = db.cache.setdefault(BlockCache, BlockCache(db))
        return cache

    def add(self, rows: Iterable[Row]) -> None:
        """Keep these rows of `select_chunks`."""
        for row in rows:
            chunk = _Chunk(*row)
            if chunk.tools is not None or chunk.slot not in self._chunks:
                self._chunks[chunk.slot] = chunk

    def expect(self, keys: list[int]) -> None:
        """Note the order in which blocks are likely to be asked for."""
        self._expected = keys

    def blocks(self, keys: Sequence[int]) -> list[IndexedBlock | None]:
        if any(key // BLOCKS_PER_CHUNK not in self._chunks for key in keys):
            self.fetch([*keys, *self._expected_after(keys[-1])])
        places = (divmod(key, BLOCKS_PER_CHUNK) for key in keys)
        return [self._block(self._chunks[slot], position) for slot, position in places]

    def blocks_at(self, locations: Sequence[BlockLocation]) -> list[IndexedBlock | None]:
        rows = self._db.rows(
            select_chunks("(chat, number) IN (SELECT * FROM unnest(%s::text[], %s::bigint[]))"),
            [[place.chat for place in locations], [place.chunk for place in locations]],
        )
        found = {(chunk.chat_id, chunk.number): chunk for chunk in (_Chunk(*row) for row in rows)}
        return [
            self._block(found.get((place.chat, place.chunk)), place.position) for place in locations
        ]

    def fetch(self, keys: Sequence[int]) -> None:
        slots = sorted({key // BLOCKS_PER_CHUNK for key in keys} - self._chunks.keys())
        rows = self._db.rows(select_chunks("slot = ANY (%s::bigint[])"), [slots])
        self._chunks |= dict.fromkeys(slots)
        self.add(rows)

    def _expected_after(self, key: int) -> list[int]:
        """A search that has dropped many blocks, such as forks' copies, will need many more."""
        if key not in self._expected:
            return []
        start = self._expected.index(key) + 1
        count = min(max(2 * start, _MIN_KEYS_READ_AHEAD), _MAX_KEYS_READ_AHEAD)
        return self._expected[start : start + count]

    def _block(self, chunk: _Chunk | None, position: int) -> IndexedBlock | None:
        if chunk is None:
            return None
        try:
            nodes = untrusted.packed(chunk.nodes)
            unpacked = chunks.unpack_block(nodes, position, lambda: self._tools_of(chunk))
        except DamagedArchiveError:
            return None  # One member's damaged chunk must not end everybody's search.
        if unpacked is None:
            return None
        block, time = unpacked
        return IndexedBlock(
            block, time, chunk.number, chunk.chat_id, chunk.chat_name, chunk.chat_title,
            chunk.chat_updated, chunk.chat_forked, chunk.chat_person,
        )  # fmt: skip

    def _tools_of(self, chunk: _Chunk) -> bytes:
        if chunk.tools is None:
            statement = "SELECT tools FROM chunks WHERE slot = %s"
            chunk.tools = self._db.value(statement, [chunk.slot]) or b""
        return untrusted.packed(chunk.tools)
