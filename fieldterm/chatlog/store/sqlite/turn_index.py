"""The SQL for the index of turns.

`turns` holds each turn's terms. `turn_postings` is an FTS5 table that is used only for its lists
of row ids: each of its words is a term with the digit of an impact after it. `turn_vocabulary`
counts the turns that have each term, because FTS5 would read a whole list to count it.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import msgspec

from fieldterm.chatlog.store.columns import CHAT_TITLE, json_text
from fieldterm.chatlog.store.conditions import Condition, all_of
from fieldterm.chatlog.store.index_entries import BLOCKS_PER_CHUNK, Tier
from fieldterm.chatlog.store.queries import ChatFilter, TextQuery
from fieldterm.chatlog.store.records import BlockLocation, TurnEntry
from fieldterm.chatlog.store.sqlite.conditions import chat_condition, match_expression
from fieldterm.chatlog.store.sqlite.connection import Connection
from fieldterm.chatlog.store.sqlite.database import Database
from fieldterm.chatlog.store.turn_interface import TurnIndex
from fieldterm.chatlog.store.turn_records import ChatHeading, StoredTurn, unpack_turn

_EVERY_TURN = ""
"""Every turn counts as having this term, so its frequency is the number of turns."""
_NO_LIMIT = -1
_LAST_CHARACTER = "\U0010ffff"


class SqliteTurnIndex(TurnIndex):
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def _db(self) -> Connection:
        return self._database.connection

    def size(self) -> int:
        return self.frequencies([_EVERY_TURN]).get(_EVERY_TURN, 0)

    def frequencies(self, terms: Collection[str]) -> dict[str, int]:
        statement = (
            "SELECT term, turns FROM json_each(?) CROSS JOIN turn_vocabulary ON term = value"
        )
        return dict(self._db.rows(statement, [json_text(list(terms))]))

    def starting_with(self, prefix: str, limit: int, unless: str | None = None) -> dict[str, int]:
        if unless is not None and self.frequencies([unless]):
            return {}
        statement = "SELECT term, turns FROM turn_vocabulary WHERE term >= ? AND term < ? LIMIT ?"
        return dict(self._db.rows(statement, [prefix, prefix + _LAST_CHARACTER, limit]))

    def postings(self, term: str, impact: int, limit: int | None) -> list[int]:
        escaped = term.replace('"', '""')
        keys = self._db.value(  # One row of JSON is read much sooner than many rows.
            "SELECT json_group_array(rowid) FROM"
            " (SELECT rowid FROM turn_postings WHERE turn_postings MATCH ? LIMIT ?)",
            [f'"{escaped}{impact}"', _NO_LIMIT if limit is None else limit],
        )
        return msgspec.json.decode(keys, type=list[int])

    def turns_at(self, keys: Collection[int]) -> dict[int, StoredTurn]:
        rows = self._db.rows(
            "SELECT value, coalesce(turns.id, value), chat, number, coalesce(time, 0),"
            " coalesce(fingerprint, value), coalesce(packed, x'') FROM json_each(?1)"
            " CROSS JOIN chunks ON slot = value / ?2 LEFT JOIN turns ON turns.id ="
            " (SELECT max(id) FROM turns WHERE id BETWEEN slot * ?2 AND value)",
            [json_text(list(keys)), BLOCKS_PER_CHUNK],
        )
        return {row[0]: StoredTurn(*row[1:]) for row in rows}

    def keys_at(self, locations: Sequence[BlockLocation]) -> list[int]:
        keys = []
        for location in locations:
            if (slot := _slot_of(self._db, location.chat, location.chunk)) is not None:
                keys.append(slot * BLOCKS_PER_CHUNK + location.position)
        return keys

    def chunk_keys(self, chats: ChatFilter) -> set[int]:
        where = chat_condition(chats)
        statement = (
            f"SELECT slot FROM chunks WHERE chat IN (SELECT id FROM chats WHERE {where.sql})"
        )
        return set(self._db.column(statement, where.values))

    def chats_with(self, tier: Tier, query: TextQuery) -> dict[str, list[int]]:
        slots = f"SELECT rowid / {BLOCKS_PER_CHUNK} FROM {tier} WHERE {tier} MATCH ?"
        rows = self._db.rows(
            "SELECT chat, json_group_array(slot) FROM chunks"
            f" WHERE chat IN (SELECT chat FROM chunks WHERE slot IN ({slots})) GROUP BY chat",
            [match_expression(query)],
        )
        return {chat_id: msgspec.json.decode(keys, type=list[int]) for chat_id, keys in rows}

    def first_blocks(self, chats: ChatFilter, titles: Sequence[str], limit: int) -> list[int]:
        conditions = [Condition("blocks > 0"), chat_condition(chats)]
        if titles:
            any_title = " OR ".join(f"{CHAT_TITLE} LIKE ?" for _ in titles)
            conditions.append(Condition(any_title, [f"%{title}%" for title in titles]))
        where = all_of(conditions)
        return self._db.column(
            f"SELECT slot * {BLOCKS_PER_CHUNK} FROM (SELECT id, updated FROM chats"
            f" WHERE {where.sql} ORDER BY +updated DESC LIMIT ?) found"
            " CROSS JOIN chunks ON chat = found.id AND number = 0 ORDER BY updated DESC",
            [*where.values, limit],
        )

    def headings(self, chat_ids: Collection[str]) -> dict[str, ChatHeading]:
        rows = self._db.rows(
            f"SELECT id, name, {CHAT_TITLE}, parent, updated, forked, user_turns FROM chats"
            " WHERE id IN (SELECT value FROM json_each(?))",
            [json_text(list(chat_ids))],
        )
        return {
            chat_id: ChatHeading(chat_id, name, title, parent, updated, bool(forked), user_turns)
            for chat_id, name, title, parent, updated, forked, user_turns in rows
        }

    def replace(self, chat_id: str, by_chunk: Mapping[int, Sequence[TurnEntry]]) -> None:
        self.replace_many({chat_id: by_chunk})

    def replace_many(self, by_chat: Mapping[str, Mapping[int, Sequence[TurnEntry]]]) -> None:
        with self._database.transaction() as db:
            by_slot = {}
            for chat_id, by_chunk in by_chat.items():
                for number, turns in by_chunk.items():
                    if (slot := _slot_of(db, chat_id, number)) is not None:
                        by_slot[slot] = turns
            replace_turns(db, by_slot)

    def clear(self) -> None:
        with self._database.transaction() as db:
            db.execute("INSERT INTO turn_postings (turn_postings) VALUES ('delete-all')")
            db.execute("DELETE FROM turn_vocabulary")
            db.execute("DELETE FROM turns")


def replace_turns(db: Connection, by_slot: Mapping[int, Sequence[TurnEntry]]) -> None:
    """Replace the turns of these chunks. A chunk that is given no turns is removed."""
    # Each pass goes in order, because FTS5 writes out a segment whenever a row id falls.
    slots = sorted(by_slot)
    removed: Counter[str] = Counter()
    for slot in slots:
        _remove_turns(db, slot, removed)
    added: Counter[str] = Counter()
    for slot in slots:
        _add_turns(db, slot, by_slot[slot], added)
    added.subtract(removed)
    db.execute_many(
        "INSERT INTO turn_vocabulary VALUES (?1, ?2)"
        " ON CONFLICT (term) DO UPDATE SET turns = turns + ?2",
        [(term, change) for term, change in added.items() if change],
    )
    db.execute_many(
        "DELETE FROM turn_vocabulary WHERE term = ? AND turns <= 0",
        [(term,) for term, change in added.items() if change < 0],
    )


def _remove_turns(db: Connection, slot: int, counts: Counter[str]) -> None:
    keys = [slot * BLOCKS_PER_CHUNK, (slot + 1) * BLOCKS_PER_CHUNK - 1]
    rows = db.rows("SELECT id, packed FROM turns WHERE id BETWEEN ? AND ?", keys)
    for key, packed in rows:
        terms_by_impact = unpack_turn(packed).terms_by_impact
        db.execute(
            "INSERT INTO turn_postings (turn_postings, rowid, words) VALUES ('delete', ?, ?)",
            [key, _posting_words(terms_by_impact)],
        )
        counts.update(_counted_terms(terms_by_impact))
    if rows:
        db.execute("DELETE FROM turns WHERE id BETWEEN ? AND ?", keys)


def _add_turns(db: Connection, slot: int, turns: Sequence[TurnEntry], counts: Counter[str]) -> None:
    first_key = slot * BLOCKS_PER_CHUNK
    db.execute_many(
        "INSERT INTO turns VALUES (?, ?, ?, ?)",
        [(first_key + turn.position, turn.time, turn.fingerprint, turn.packed) for turn in turns],
    )
    db.execute_many(
        "INSERT INTO turn_postings (rowid, words) VALUES (?, ?)",
        [(first_key + turn.position, _posting_words(turn.terms_by_impact)) for turn in turns],
    )
    for turn in turns:
        counts.update(_counted_terms(turn.terms_by_impact))


def _posting_words(terms_by_impact: list[str]) -> str:
    return "".join(
        f"{terms} ".replace(" ", f"{impact} ")
        for impact, terms in enumerate(terms_by_impact)
        if terms
    )


def _counted_terms(terms_by_impact: list[str]) -> Iterable[str]:
    return [_EVERY_TURN, *" ".join(terms_by_impact).split()]


def _slot_of(db: Connection, chat_id: str, number: int) -> int | None:
    slot: int | None = db.value(
        "SELECT slot FROM chunks WHERE chat = ? AND number = ?", [chat_id, number]
    )
    return slot
