"""The full-text index. A chunk's tiers are both indexed as it is written, so it has no backlog."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from fieldterm.chatlog.store.conditions import Condition
from fieldterm.chatlog.store.index_entries import BLOCKS_PER_CHUNK, TIERS, IndexEntry, Tier
from fieldterm.chatlog.store.interface import TextIndex
from fieldterm.chatlog.store.postgres.block_cache import BlockCache, select_chunks
from fieldterm.chatlog.store.postgres.conditions import IS_OWN, chat_condition, work_rows
from fieldterm.chatlog.store.postgres.connection import Connection, Statement
from fieldterm.chatlog.store.postgres.database import Database
from fieldterm.chatlog.store.postgres.text_search import (
    BLOCKS_OF_SEGMENT,
    matching_blocks,
    phrase,
    with_scores,
)
from fieldterm.chatlog.store.postgres.text_segments import add_chunk
from fieldterm.chatlog.store.postgres.written import WrittenChunk
from fieldterm.chatlog.store.queries import ChatFilter, Match, Term, TextQuery
from fieldterm.chatlog.store.records import BacklogChunk, BlockLocation, IndexedBlock, PackedChunk

MATCHES_PER_PAGE = 5000
_BEST_BLOCKS_SENT = 30
"""The chunks of this many of the best matches come with them, which saves a round trip."""
_VOCABULARY_SEGMENTS = 1000
"""The vocabulary is read from the newest segments that have a prefix, and no more than these."""


class PostgresTextIndex(TextIndex):
    is_remote = True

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
        size = min(window or MATCHES_PER_PAGE, MATCHES_PER_PAGE)
        last_key = -1
        while True:
            blocks = matching_blocks(tier, query, chats, after=last_key)
            blocks = Condition(f"{blocks.sql} LIMIT {size}", blocks.values)
            if scored:
                page = self._scored_page(tier, with_scores(tier, query, blocks))
            else:
                statement = f"SELECT 0::float8, key FROM ({blocks.sql}) blocks"
                page = self._db.rows(statement, blocks.values)
            BlockCache.of(self._db).expect([key for _, key in sorted(page)])
            yield from page
            if len(page) < size:
                return
            last_key = page[-1][1]

    def work_matches(self, chats: ChatFilter) -> Iterator[tuple[str, int]]:
        work, allowed = work_rows(chats), chat_condition(chats)
        rows = self._db.rows(
            f"SELECT work.chat, slot * {BLOCKS_PER_CHUNK} + position FROM ({work.sql}) work"
            " JOIN chunks ON chunks.chat = work.chat AND number = work.chunk"
            f" WHERE position BETWEEN 0 AND {BLOCKS_PER_CHUNK - 1}"
            f" AND work.chat IN (SELECT id FROM chats WHERE {allowed.sql})"
            " ORDER BY work.time DESC, slot, position DESC",
            [*work.values, *allowed.values],
        )
        BlockCache.of(self._db).expect([key for _, key in rows])
        return iter(rows)

    def blocks(self, keys: Sequence[int]) -> list[IndexedBlock | None]:
        return BlockCache.of(self._db).blocks(keys)

    def prefetch(self, keys: Sequence[int]) -> None:
        BlockCache.of(self._db).fetch(keys)

    def blocks_at(self, locations: Sequence[BlockLocation]) -> list[IndexedBlock | None]:
        return BlockCache.of(self._db).blocks_at(locations)

    def estimated_chunks(self) -> int:
        # The planner's estimate would count the projects that this member may not read.
        return int(self._db.value("SELECT count(*) FROM (SELECT FROM chunks LIMIT 10000) chunks"))

    def count_blocks(self, tier: Tier, words: Sequence[str], limit: int) -> list[int]:
        # A caller that asks about one tier asks about the other next.
        answers = self._db.batch([_count_blocks(each, words, limit) for each in TIERS])
        return [count for (count,) in answers[TIERS.index(tier)]]

    def has_common_word(self, tier: Tier, words: Sequence[str], blocks: int) -> bool:
        counts = self._db.column(*_count_blocks(tier, words, blocks + 1))
        return any(count > blocks for count in counts)

    def completions(self, tier: Tier, prefix: str, limit: int) -> list[str]:
        words = self._db.column(*_vocabulary(tier, prefix, limit + 1, max_segments=None))
        return [word for word in words if word != prefix][:limit]

    def vocabulary(self, tier: Tier, prefix: str, limit: int) -> Iterator[tuple[str, int]]:
        statements = [_vocabulary(each, prefix, limit, _VOCABULARY_SEGMENTS) for each in TIERS]
        return iter(self._db.batch(statements)[TIERS.index(tier)])

    def backlog_size(self) -> int:
        return 0

    def next_in_backlog(self, max_bytes: int) -> list[BacklogChunk]:
        return []

    def add_detail(self, chunks: Iterable[tuple[BacklogChunk, list[IndexEntry]]]) -> None:
        """Every stored chunk is in the detail index already."""

    def clear_backlog(self) -> None:
        """It is always empty."""

    def rebuild(self, on_progress: Callable[[int, int], None]) -> None:
        """Index both tiers of this member's own chunks again."""
        with self._database.transaction() as db:
            db.defer(f"DELETE FROM text_segments WHERE {IS_OWN}")
            slots = db.column(f"SELECT slot FROM chunks WHERE {IS_OWN} ORDER BY slot")
            for done, slot in enumerate(slots, 1):
                statement = "SELECT project, nodes, tools FROM chunks WHERE slot = %s"
                for project, nodes, tools in db.rows(statement, [slot]):
                    add_chunk(db, slot, project, PackedChunk(nodes, tools))
                on_progress(done, len(slots))

    def _scored_page(self, tier: Tier, scored: Condition) -> list[Match]:
        """The matches that `scored` selects. The chunks of the best go into the cache."""
        is_best = (
            f"slot = ANY (ARRAY(SELECT key / {BLOCKS_PER_CHUNK} FROM page"
            f" ORDER BY score, key LIMIT {_BEST_BLOCKS_SENT}))"
        )
        # The first row has the matches, and each of the others has a chunk.
        (scores, keys, *_), *chunk_rows = self._db.rows(
            f"WITH page AS ({scored.sql})"
            " SELECT * FROM (SELECT array_agg(score ORDER BY key), array_agg(key ORDER BY key)"
            f" FROM page) matches FULL JOIN ({select_chunks(is_best, tools=tier == 'detail')}) best"
            " ON false ORDER BY slot NULLS FIRST",
            scored.values,
        )
        BlockCache.of(self._db).add(row[2:] for row in chunk_rows)
        return list(zip(scores or [], keys or [], strict=True))


def write_chunks(db: Connection, chunks: Sequence[WrittenChunk]) -> None:
    """Index chunks that were just stored."""
    for chunk in chunks:
        add_chunk(db, chunk.slot, chunk.project, chunk.change.packed)


def _count_blocks(tier: Tier, words: Sequence[str], limit: int) -> Statement:
    phrases = [phrase(Term(word)) for word in words]
    return (
        "SELECT (SELECT count(*) FROM (SELECT FROM segments_matching(%s, query::tsquery) segment,"
        f" {BLOCKS_OF_SEGMENT} WHERE strpos(block.text, word) > 0 LIMIT %s) found)"
        " FROM unnest(%s::text[], %s::text[]) WITH ORDINALITY words (query, word, number)"
        " ORDER BY number",
        [tier, limit, [each.tsquery for each in phrases], [each.substring for each in phrases]],
    )


def _vocabulary(tier: Tier, prefix: str, limit: int, max_segments: int | None) -> Statement:
    """Selects the words that start with the prefix, each with how many blocks have it."""
    start = phrase(Term(prefix, prefix=True))
    # Cutting a block at the prefix leaves the rest of a word at the start of each later piece.
    return (
        "SELECT %s || rest, count(*) FROM (SELECT * FROM segments_matching(%s, %s::tsquery)"
        f" ORDER BY slot, first_position LIMIT %s) segment, {BLOCKS_OF_SEGMENT},"
        " LATERAL (SELECT DISTINCT split_part(piece, ' ', 1) AS rest"
        " FROM unnest((string_to_array(block.text, %s))[2:]) piece) words"
        " GROUP BY rest ORDER BY rest LIMIT %s",
        [prefix, tier, start.tsquery, max_segments, start.substring, limit],
    )
