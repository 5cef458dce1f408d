"""Searching the full-text indexes: requests and replies first, each tier by BM25."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.search.matching import Matcher
from fieldterm.chatlog.search.query import Query, Term
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.text_index import PLACE_BITS, PROSE_KINDS, TIERS, Tier

# Ranking costs time for each match, so a very common word is ranked among its newest matches.
RANKED_AT_ONCE = 5000
RANKED_WHILE_TYPING = 500
_MOST_ROWS = 2**31 - 1  # That `fetchmany` accepts.
_SHORTEST_PREFIX: dict[Tier, int] = {"prose": 2, "detail": 3}


class Hit(Struct):
    chat: str
    address: str
    kind: str
    snippet: str
    name: str
    title: str
    time: float
    chunk: int = 0
    """Which excerpt of the chat holds the block."""


def search(archive: Archive, query: Query, limit: int = 20, *, typing: bool = False) -> list[Hit]:
    """With `typing`, the last word also matches as a prefix, below its exact matches."""
    if query.is_empty:
        return []
    window = max(RANKED_WHILE_TYPING if typing else RANKED_AT_ONCE, min(limit, _MOST_ROWS))
    with archive.snapshot() as db:
        found = HitList(archive, query, Matcher(terms_to_show(query) if typing else query.terms))
        for tier, variant in _passes(query, typing):
            for row_id in ranked_rows(db, tier, variant, variant.expression(), window):
                found.add(row_id)
                if len(found.hits) == limit:
                    return found.hits
        return found.hits


def terms_to_show(query: Query) -> list[Term]:
    """The terms as they match while typing."""
    if not query.open_ended:
        return query.terms
    return [*query.terms[:-1], replace(query.terms[-1], prefix=True)]


def _passes(query: Query, typing: bool) -> Iterator[tuple[Tier, Query]]:
    kinds = query.values("kind")
    for tier in TIERS:
        if kinds and not any((kind in PROSE_KINDS) == (tier == "prose") for kind in kinds):
            continue
        yield tier, query
        if typing and query.open_ended and len(query.terms[-1].text) >= _SHORTEST_PREFIX[tier]:
            yield tier, replace(query, terms=terms_to_show(query))


def ranked_rows(
    db: sqlite3.Connection, tier: Tier, query: Query, expression: str, window: int
) -> Iterator[int]:
    condition, values = chat_condition(query)
    among = (
        f" AND +rowid >> {PLACE_BITS} IN"
        f" (SELECT slot FROM chunks WHERE chat IN (SELECT id FROM chats WHERE {condition}))"
    )
    score = f"bm25({tier}, 1, 0)" if query.terms else "0"
    statement = (
        f"SELECT {score}, rowid FROM {tier} WHERE {tier} MATCH ?{among if condition else ''}"
    )
    with closing(db.execute(statement, (expression, *values))) as rows:
        while scored := rows.fetchmany(window):
            yield from (row_id for _, row_id in sorted(scored))


def chat_condition(query: Query) -> tuple[str, list[Any]]:
    """SQL over the `chats` table for the filters that apply to whole chats."""
    conditions: list[str] = []
    values: list[Any] = []
    for key in ("source", "project"):
        for negated in (False, True):
            if names := query.values(key, negated):
                # A whole name means just that; otherwise any name that starts so.
                test = (
                    f"CASE WHEN EXISTS (SELECT 1 FROM chats WHERE {key} = ? COLLATE NOCASE)"
                    f" THEN {key} = ? COLLATE NOCASE ELSE instr(lower({key}), lower(?)) = 1 END"
                )
                conditions.append(f"{'NOT' * negated} ({' OR '.join([test] * len(names))})")
                values += [name for name in names for _ in range(3)]
    for test, moment in (("updated >= ?", query.after), ("created < ?", query.before)):
        if moment is not None:
            conditions.append(test)
            values.append(moment)
    return " AND ".join(conditions), values


_Chunk = tuple[ChatInfo, list[tuple[Node, int]], int]
"""A chat, the node and index of each block in one of its chunks, and that chunk's number."""


class HitList:
    """Turns index rows into hits, dropping those outside the dates and copies made by forks."""

    def __init__(self, archive: Archive, query: Query, matcher: Matcher) -> None:
        self.hits: list[Hit] = []
        self._archive, self._query, self._matcher = archive, query, matcher
        self._seen: set[tuple[str, float, int]] = set()
        self._chunks: dict[int, _Chunk | None] = {}

    def add(self, row_id: int) -> Block | None:
        slot, place = divmod(row_id, 1 << PLACE_BITS)
        if slot not in self._chunks:
            if len(self._chunks) > 200:
                self._chunks.clear()
            self._chunks[slot] = self._load(slot)
        if (chunk := self._chunks[slot]) is None or place >= len(chunk[1]):
            return None
        chat, (node, index) = chunk[0], chunk[1][place]
        after, before, time = self._query.after, self._query.before, node.time or chat.updated
        if (after is not None and time < after) or (before is not None and time >= before):
            return None
        block, address = node.blocks[index], f"{node.id}.b{index}"
        identity = address, node.time, hash(block.text)
        if identity in self._seen:
            return None
        self._seen.add(identity)
        snippet = self._matcher.snippet(block.text)
        self.hits.append(
            Hit(chat.id, address, block.kind, snippet, chat.name, chat.title, time, chunk[2])
        )
        return block

    def _load(self, slot: int) -> _Chunk | None:
        db = self._archive.db
        row = db.execute(
            "SELECT id, chat, nodes, number FROM chunks WHERE slot = ?", (slot,)
        ).fetchone()
        if row is None or (chat := self._archive.get(row[1])) is None:
            return None

        @cache
        def tool_texts() -> list[str]:
            (tools,) = db.execute("SELECT tools FROM chunks WHERE id = ?", (row[0],)).fetchone()
            return chunks.unpack_tool_texts(tools)

        nodes = chunks.unpack_lazily(row[2], lambda place: tool_texts()[place])
        return chat, [(node, index) for node in nodes for index in range(len(node.blocks))], row[3]
