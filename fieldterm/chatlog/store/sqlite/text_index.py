"""The full-text indexes, as one FTS5 table for each tier.

Each chunk has a unique number, its *slot*. A block's row id is made of its chunk's slot and its
position in the chunk. Slots fall as time rises, so FTS5 returns matches newest first, and a search
for a common word can stop early.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.columns import CHAT_TITLE
from fieldterm.chatlog.store.conditions import Condition, all_of
from fieldterm.chatlog.store.index_entries import (
    BLOCKS_PER_CHUNK,
    TIERS,
    IndexEntry,
    Tier,
    index_entries,
)
from fieldterm.chatlog.store.interface import TextIndex
from fieldterm.chatlog.store.queries import ChatFilter, Match, Term, TextQuery
from fieldterm.chatlog.store.records import BacklogChunk, BlockLocation, IndexedBlock, PackedChunk
from fieldterm.chatlog.store.sqlite.conditions import (
    chat_condition,
    match_expression,
    phrase,
    work_rows,
)
from fieldterm.chatlog.store.sqlite.connection import Connection
from fieldterm.chatlog.store.sqlite.database import Database

MAX_CHATS_TO_LIST = 2000
"""Up to this many chats pass a filter quickest as a list of their slots."""
_MAX_BACKLOG_CHUNKS = 2000
_LATEST_TIME = 2**33
_SECONDS_PER_SLOT = 16
_LAST_CHARACTER = "\U0010ffff"


class SqliteTextIndex(TextIndex):
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def _db(self) -> Connection:
        return self._database.connection

    def matches(
        self,
        tier: Tier,
        query: TextQuery,
        chats: ChatFilter | None,
        *,
        scored: bool,
        window: int | None = None,
    ) -> Iterator[Match]:
        conditions = [Condition(f"{tier} MATCH ?", [match_expression(query)])]
        if chats is not None:
            conditions.append(self._is_in_chats(tier, chat_condition(chats)))
        where = all_of(conditions)
        score = f"bm25({tier}, 1, 0)" if scored else "0"  # The weight of tags is 0.
        return self._db.stream(f"SELECT {score}, rowid FROM {tier} WHERE {where.sql}", where.values)

    def work_matches(self, chats: ChatFilter) -> Iterator[tuple[str, int]]:
        work, allowed = work_rows(chats), chat_condition(chats)
        return self._db.stream(
            f"SELECT work.chat, slot * {BLOCKS_PER_CHUNK} + position FROM ({work.sql}) work"
            " CROSS JOIN chunks ON chunks.chat = work.chat AND number = work.chunk"
            f" CROSS JOIN chats ON chats.id = work.chat WHERE {allowed.sql}"
            " ORDER BY work.time DESC, slot, position DESC",
            [*work.values, *allowed.values],
        )

    def blocks(self, keys: Sequence[int]) -> list[IndexedBlock | None]:
        found = []
        for row_id in keys:
            slot, position = divmod(row_id, BLOCKS_PER_CHUNK)
            found.append(self._block(Condition("slot = ?", [slot]), position))
        return found

    def blocks_at(self, locations: Sequence[BlockLocation]) -> list[IndexedBlock | None]:
        found = []
        for location in locations:
            chunk = Condition("chat = ? AND number = ?", [location.chat, location.chunk])
            found.append(self._block(chunk, location.position))
        return found

    def estimated_chunks(self) -> int:
        return int(self._db.value("SELECT max(id) FROM chunks") or 0)

    def count_blocks(self, tier: Tier, words: Sequence[str], limit: int) -> list[int]:
        statement = f"SELECT count(*) FROM (SELECT 1 FROM {tier} WHERE {tier} MATCH ? LIMIT ?)"
        return [self._db.value(statement, [phrase(Term(word)), limit]) for word in words]

    def has_common_word(self, tier: Tier, words: Sequence[str], blocks: int) -> bool:
        statement = f"SELECT 1 FROM {tier} WHERE {tier} MATCH ? LIMIT 1 OFFSET ?"
        return any(self._db.exists(statement, [phrase(Term(word)), blocks]) for word in words)

    def completions(self, tier: Tier, prefix: str, limit: int) -> list[str]:
        # An `instance` table finds the next word by one seek. A `row` table would count its blocks.
        table = self._vocabulary_table(tier, "instance")
        words: list[str] = []
        word = prefix
        while len(words) < limit:
            just_after = f"{word}\x01"
            word = self._db.value(f"SELECT term FROM {table} WHERE term >= ? LIMIT 1", [just_after])
            if word is None or not word.startswith(prefix):
                break
            words.append(word)
        return words

    def vocabulary(self, tier: Tier, prefix: str, limit: int) -> Iterator[tuple[str, int]]:
        table = self._vocabulary_table(tier, "row")
        return self._db.stream(
            f"SELECT term, doc FROM {table} WHERE term >= ? AND term < ? LIMIT ?",
            [prefix, prefix + _LAST_CHARACTER, limit],
        )

    def backlog_size(self) -> int:
        return int(self._db.value("SELECT count(*) FROM unindexed"))

    def next_in_backlog(self, max_bytes: int) -> list[BacklogChunk]:
        backlog = []
        size = 0
        for slot, nodes, tools in self._db.stream(
            "SELECT slot, nodes, tools FROM unindexed CROSS JOIN chunks USING (slot) LIMIT ?",
            [_MAX_BACKLOG_CHUNKS],
        ):
            backlog.append(BacklogChunk(slot, PackedChunk(nodes, tools)))
            size += backlog[-1].packed.size
            if size > max_bytes:
                break
        return backlog

    def add_detail(self, chunks: Iterable[tuple[BacklogChunk, list[IndexEntry]]]) -> None:
        with self._database.transaction() as db:
            for chunk, entries in chunks:
                db.execute("DELETE FROM unindexed WHERE slot = ?", [chunk.key])
                add_entries(db, "detail", chunk.key, entries)

    def clear_backlog(self) -> None:
        with self._database.transaction() as db:
            db.execute("DELETE FROM unindexed")

    def rebuild(self, on_progress: Callable[[int, int], None]) -> None:
        with self._database.transaction() as db:
            for tier in TIERS:
                db.execute(f"INSERT INTO {tier} ({tier}) VALUES ('delete-all')")
            total = db.execute("REPLACE INTO unindexed (slot) SELECT slot FROM chunks")
            rows = db.stream("SELECT slot, nodes FROM chunks ORDER BY slot")
            for done, (slot, packed_nodes) in enumerate(rows, 1):
                nodes = chunks.unpack_outline(packed_nodes)
                add_entries(db, "prose", slot, index_entries(nodes, "prose"))
                on_progress(done, total)

    def _is_in_chats(self, tier: Tier, chats: Condition) -> Condition:
        """The condition that a match is in one of these chats."""
        slot = f"+{tier}.rowid / {BLOCKS_PER_CHUNK}"  # The `+` keeps SQLite from seeking by it.
        chat_ids = f"SELECT id FROM chats WHERE {chats.sql}"
        if self._db.exists(f"{chat_ids} LIMIT 1 OFFSET {MAX_CHATS_TO_LIST}", chats.values):
            sql = (
                "EXISTS (SELECT 1 FROM chunks CROSS JOIN chats ON chats.id = chat"
                f" WHERE slot = {slot} AND {chats.sql})"
            )
        else:
            sql = f"{slot} IN (SELECT slot FROM chunks WHERE chat IN ({chat_ids}))"
        return Condition(sql, chats.values)

    def _block(self, chunk: Condition, position: int) -> IndexedBlock | None:
        row = self._db.row(
            f"SELECT chunks.id, nodes, number, chat, name, {CHAT_TITLE}, updated, forked"
            f" FROM chunks JOIN chats ON chats.id = chat WHERE {chunk.sql}",
            chunk.values,
        )
        if row is None:
            return None
        chunk_id, packed_nodes, number, chat_id, name, title, updated, forked = row

        def read_tools() -> bytes:
            return bytes(self._db.value("SELECT tools FROM chunks WHERE id = ?", [chunk_id]))

        unpacked = chunks.unpack_block(packed_nodes, position, read_tools)
        if unpacked is None:
            return None
        block, time = unpacked
        return IndexedBlock(block, time, number, chat_id, name, title, updated, bool(forked))

    def _vocabulary_table(self, tier: Tier, kind: str) -> str:
        table = f"temp.{tier}_{kind}_vocabulary"
        self._db.execute(
            f"CREATE VIRTUAL TABLE IF NOT EXISTS {table} USING fts5vocab(main, {tier}, {kind})"
        )
        return table


def free_slot(db: Connection, time: float) -> int:
    """An unused slot, as near as is quick to find to the one that this time stands for."""
    import random  # Imported late, to keep a search quick to start.

    time_in_range = int(min(max(time, 0), _LATEST_TIME))
    ideal = (_LATEST_TIME - time_in_range) // _SECONDS_PER_SLOT
    slot = ideal
    spread = 1
    while db.exists("SELECT 1 FROM chunks WHERE slot = ?", [slot]):
        spread *= 2
        slot = ideal + random.randrange(spread)
    return slot


def add_entries(db: Connection, tier: Tier, slot: int, entries: Iterable[IndexEntry]) -> None:
    statement = f"INSERT INTO {tier} (rowid, text, tags) VALUES (?, ?, ?)"
    db.execute_many(statement, _with_row_ids(slot, entries))


def remove_entries(db: Connection, slot: int, chunk: PackedChunk) -> None:
    """Remove a chunk from the indexes and the backlog. FTS5 needs the text that it was given."""
    nodes = chunks.unpack_for_reading(chunk)
    was_in_backlog = db.execute("DELETE FROM unindexed WHERE slot = ?", [slot]) > 0
    indexed_tiers: Sequence[Tier] = ["prose"] if was_in_backlog else TIERS
    for tier in indexed_tiers:
        statement = f"INSERT INTO {tier} ({tier}, rowid, text, tags) VALUES ('delete', ?, ?, ?)"
        db.execute_many(statement, _with_row_ids(slot, index_entries(nodes, tier)))


def _with_row_ids(slot: int, entries: Iterable[IndexEntry]) -> Iterator[tuple[int, str, str]]:
    first_row_id = slot * BLOCKS_PER_CHUNK
    return ((first_row_id + position, text, tags) for position, text, tags in entries)
