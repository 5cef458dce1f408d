"""The SQL for the index of turns. The migration that makes its tables explains them."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import zstandard

from fieldterm.chatlog.store.columns import CHAT_TITLE
from fieldterm.chatlog.store.conditions import Condition, all_of
from fieldterm.chatlog.store.errors import StoreError
from fieldterm.chatlog.store.index_entries import BLOCKS_PER_CHUNK, Tier
from fieldterm.chatlog.store.postgres.conditions import IS_OWN, chat_condition
from fieldterm.chatlog.store.postgres.connection import Connection
from fieldterm.chatlog.store.postgres.database import Database
from fieldterm.chatlog.store.postgres.written import WrittenChunk
from fieldterm.chatlog.store.queries import ChatFilter, TextQuery
from fieldterm.chatlog.store.records import BlockLocation, TurnEntry
from fieldterm.chatlog.store.turn_interface import TurnIndex
from fieldterm.chatlog.store.turn_records import ChatHeading, StoredTurn, unpack_turn

_EVERY_TURN = ""
_LAST_CHARACTER = "\U0010ffff"
_MAX_TURN_BYTES = 16 << 20
_HEADING = f"id, name, left({CHAT_TITLE}, 10000), parent, updated, forked, user_turns"
# The LIMIT on chunks keeps the planner from reading all of them to make a hash table.
_TURNS_AT = f"""
    SELECT key, coalesce(key - key %% {BLOCKS_PER_CHUNK} + position, key), chat, number,
        coalesce(time, 0), coalesce(fingerprint, key), coalesce(packed, '')
    FROM unnest(%s::bigint[]) AS key
    CROSS JOIN LATERAL (
        SELECT slot, chat, number FROM chunks WHERE slot = key / {BLOCKS_PER_CHUNK} LIMIT 1
    ) AS chunks
    LEFT JOIN LATERAL (
        SELECT position, time, fingerprint, packed FROM turns
        WHERE slot = chunks.slot AND position <= (key %% {BLOCKS_PER_CHUNK})::integer
        ORDER BY position DESC LIMIT 1
    ) AS turn ON true
"""
_HEADINGS_ABOVE_SLOTS = f"""
    WITH RECURSIVE found AS (
        SELECT {_HEADING} FROM chats
        WHERE id = ANY (ARRAY(SELECT chat FROM chunks WHERE slot = ANY (%s::bigint[])))
        UNION SELECT above.* FROM found,
            LATERAL (SELECT {_HEADING} FROM chats WHERE id = found.parent LIMIT 1) AS above
    ) TABLE found
"""
_INSERT_TURNS = """
    INSERT INTO turns (slot, project, segment, position, time, fingerprint, packed, terms_by_impact)
    SELECT slot, project, open_segment(project), position, time, fingerprint, packed,
        ARRAY[low, middle, high]
    FROM unnest(
        %b::bigint[], %b::text[], %b::integer[], %b::float8[], %b::bigint[], %b::bytea[],
        %b::text[], %b::text[], %b::text[]
    ) AS turn (slot, project, position, time, fingerprint, packed, low, middle, high)
"""


class PostgresTurnIndex(TurnIndex):
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def _db(self) -> Connection:
        return self._database.connection

    def size(self) -> int:
        return self.frequencies([_EVERY_TURN]).get(_EVERY_TURN, 0)

    def frequencies(self, terms: Collection[str]) -> dict[str, int]:
        if not terms:
            return {}
        # Given the terms as a constant, the planner would estimate each, and might read every row.
        statement = (
            "SELECT term, sum(turns) FROM turn_postings"
            " WHERE term = ANY ((SELECT %b)::text[]) GROUP BY term"
        )
        found: dict[str, int] = dict(self._db.rows(statement, [list(terms)]))
        return {term: found[term] for term in terms if term in found}

    def starting_with(self, prefix: str, limit: int, unless: str | None = None) -> dict[str, int]:
        conditions = [Condition("term >= %s AND term < %s", [prefix, prefix + _LAST_CHARACTER])]
        if unless is not None:
            is_absent = "NOT EXISTS (SELECT FROM turn_postings WHERE term = %s)"
            conditions.append(Condition(is_absent, [unless]))
        where = all_of(conditions)
        rows = self._db.rows(
            f"SELECT term, sum(turns) FROM turn_postings WHERE {where.sql}"
            " GROUP BY term ORDER BY term LIMIT %s",
            [*where.values, limit],
        )
        return dict(rows)

    def postings(self, term: str, impact: int, limit: int | None) -> list[int]:
        return next(self.posting_lists([(term, impact)], limit, 0))

    def posting_lists(
        self, lists: Sequence[tuple[str, int]], budget: int | None, least: int
    ) -> Iterator[list[int]]:
        # The server stops when the budget is spent, and the caller seldom reads further.
        while lists:
            found = self._db.column(
                "SELECT posting_lists(%s::text[], %s::integer[], %s, %s)",
                [[term for term, _ in lists], [impact for _, impact in lists], budget, least],
            )
            yield from map(sorted, found)
            lists = lists[len(found) :]
            if budget is not None:
                budget -= sum(map(len, found))

    def turns_at(self, keys: Collection[int]) -> dict[int, StoredTurn]:
        """This also fetches the `headings` of the turns' chats, and of the chats above those."""
        if not keys:
            return {}
        slots = sorted({key // BLOCKS_PER_CHUNK for key in keys})
        rows, heading_rows = self._db.batch(
            [(_TURNS_AT, [list(keys)]), (_HEADINGS_ABOVE_SLOTS, [slots])]
        )
        headings = [ChatHeading(*row) for row in heading_rows]
        known = self._known_headings()
        known |= dict.fromkeys(heading.parent for heading in headings)
        known |= {heading.id: heading for heading in headings}

        turns = {key: StoredTurn(*turn) for key, *turn in rows}
        for turn in turns.values():
            if turn.packed and not _is_sound(turn.packed):
                turn.packed = b""
        return {key: turns[key] for key in keys if key in turns}

    def keys_at(self, locations: Sequence[BlockLocation]) -> list[int]:
        if not locations:
            return []
        return self._db.column(
            f"SELECT slot * {BLOCKS_PER_CHUNK} + position"
            " FROM unnest(%s::text[], %s::bigint[], %s::bigint[])"
            " WITH ORDINALITY AS wanted (chat, number, position, rank)"
            " JOIN chunks USING (chat, number) ORDER BY rank",
            [
                [location.chat for location in locations],
                [location.chunk for location in locations],
                [location.position for location in locations],
            ],
        )

    def chunk_keys(self, chats: ChatFilter) -> set[int]:
        where = chat_condition(chats)
        slots = f"SELECT slot FROM chunks WHERE chat IN (SELECT id FROM chats WHERE {where.sql})"
        return set(self._db.value(f"SELECT ARRAY({slots})", where.values))

    def chats_with(self, tier: Tier, query: TextQuery) -> dict[str, list[int]]:
        from fieldterm.chatlog.store.postgres.text_search import matching_blocks

        blocks = matching_blocks(tier, query)
        rows = self._db.rows(
            "SELECT chat, array_agg(slot) FROM chunks"
            f" WHERE chat IN (SELECT chat FROM ({blocks.sql}) AS found) GROUP BY chat",
            blocks.values,
        )
        return dict(rows)

    def first_blocks(self, chats: ChatFilter, titles: Sequence[str], limit: int) -> list[int]:
        conditions = [Condition("blocks > 0"), chat_condition(chats)]
        if titles:
            patterns = [f"%{title}%" for title in titles]
            conditions.append(Condition(f"{CHAT_TITLE} ILIKE ANY (%s::text[])", [patterns]))
        where = all_of(conditions)
        return self._db.column(
            f"SELECT slot * {BLOCKS_PER_CHUNK} FROM (SELECT id, updated FROM chats"
            f" WHERE {where.sql} ORDER BY updated DESC, id LIMIT %s) AS found"
            " JOIN chunks ON chat = found.id AND number = 0 ORDER BY updated DESC, id",
            [*where.values, limit],
        )

    def headings(self, chat_ids: Collection[str]) -> dict[str, ChatHeading]:
        known = self._known_headings()
        if missing := [chat_id for chat_id in chat_ids if chat_id not in known]:
            rows = self._db.rows(f"SELECT {_HEADING} FROM chats WHERE id = ANY (%s)", [missing])
            known |= dict.fromkeys(missing) | {row[0]: ChatHeading(*row) for row in rows}
        return {chat_id: heading for chat_id in chat_ids if (heading := known[chat_id])}

    def replace(self, chat_id: str, by_chunk: Mapping[int, Sequence[TurnEntry]]) -> None:
        with self._database.transaction() as db:
            chunks = db.rows(
                f"SELECT slot, project, number FROM chunks WHERE chat = %s AND {IS_OWN}"
                " AND number = ANY (%s::integer[])",
                [chat_id, list(by_chunk)],
            )
            slots = [slot for slot, _, _ in chunks]
            db.defer("DELETE FROM turns WHERE slot = ANY (%s::bigint[])", [slots])
            _add_turns(db, [(slot, project, by_chunk[number]) for slot, project, number in chunks])

    def clear(self) -> None:
        """Only the member's own turns are removed."""
        with self._database.transaction() as db:
            db.defer(f"DELETE FROM turns WHERE {IS_OWN}")

    def _known_headings(self) -> dict[str, ChatHeading | None]:
        """The headings that were read in this snapshot. None stands for a chat that is absent."""
        cache = self._db.cache
        known: dict[str, ChatHeading | None] = {}
        return known if cache is None else cache.setdefault("headings", known)


def write_chunks(db: Connection, chunks: Sequence[WrittenChunk]) -> None:
    """Index chunks that were just stored."""
    _add_turns(db, [(chunk.slot, chunk.project, chunk.change.turns) for chunk in chunks])


def _add_turns(db: Connection, chunks: list[tuple[int, str, Sequence[TurnEntry]]]) -> None:
    """All go in one statement, so that each list of postings is written once."""
    rows = [
        (slot, project, turn.position, float(turn.time), turn.fingerprint, turn.packed,
         *turn.terms_by_impact)
        for slot, project, turns in chunks
        for turn in turns
    ]  # fmt: skip
    if rows:
        db.defer(_INSERT_TURNS, [list(column) for column in zip(*rows, strict=True)])


def _is_sound(packed: bytes) -> bool:
    """A teammate can store any bytes as a turn, and they must not break or mislead a search."""
    try:
        if not 0 <= zstandard.frame_content_size(packed) <= _MAX_TURN_BYTES:
            return False
        passages = unpack_turn(packed).passages
    except (zstandard.ZstdError, StoreError, UnicodeError):
        return False
    return all(0 <= passage.position < BLOCKS_PER_CHUNK for passage in passages)
