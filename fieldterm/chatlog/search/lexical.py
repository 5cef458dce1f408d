"""Searching the full-text indexes: requests and replies first, each tier by BM25."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from msgspec import Struct

from fieldterm.chatlog import hosts
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.search.as_you_type import Pass, terms_while_typing, typing_passes
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.search.query import Query
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.archive import TITLE
from fieldterm.chatlog.store.index_entries import PLACE_BITS, PROSE_KINDS, TIERS, Tier

# Ranking costs time for each match, so a very common word is ranked among its newest matches.
RANKED_AT_ONCE = 5000
RANKED_WHILE_TYPING = 500
MANY_CHATS = 2000
_MOST_ROWS = 2**31 - 1  # That `fetchmany` accepts.

_IS_PULLED = f"instr(path, '/{hosts.FOLDER}/')"
_IS_FROM_HOST = (  # With or without the user's name.
    f"instr(lower(path), '/{hosts.FOLDER}/' || ? || '/')"
    f" OR ({_IS_PULLED} AND instr(lower(path), '@' || ? || '/files/'))"
)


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
        found = HitList(
            archive, query, Matcher(terms_while_typing(query) if typing else query.terms)
        )
        for tier in _tiers(query):
            passes = typing_passes(db, tier, query) if typing else [Pass(query.expression(), True)]
            for expression, ranked in passes:
                for row_id in ranked_rows(db, tier, query, expression, window, ranked):
                    found.add(row_id)
                    if len(found.hits) == limit:
                        return found.hits
        return found.hits


def _tiers(query: Query) -> list[Tier]:
    prose = {kind in PROSE_KINDS for kind in query.values("kind")} or {True, False}
    if query.values("tool") or query.values("failed"):
        prose.discard(True)
    return [tier for tier in TIERS if (tier == "prose") in prose]


def ranked_rows(
    db: sqlite3.Connection,
    tier: Tier,
    query: Query,
    expression: str,
    window: int,
    ranked: bool = True,
) -> Iterator[int]:
    condition, values = chat_condition(query)
    among = _among_chats(db, tier, condition, values) if condition else ""
    score = f"bm25({tier}, 1, 0)" if ranked and query.terms else "0"
    statement = f"SELECT {score}, rowid FROM {tier} WHERE {tier} MATCH ?{among}"
    with closing(db.execute(statement, (expression, *values))) as rows:
        while scored := rows.fetchmany(window if ranked else 1):
            yield from (row_id for _, row_id in sorted(scored))


def _among_chats(db: sqlite3.Connection, tier: Tier, condition: str, values: list[Any]) -> str:
    """A few chats' slots are quickly listed. Of many, it is quicker to ask about each match."""
    slot = f"+{tier}.rowid >> {PLACE_BITS}"
    many = f"SELECT 1 FROM chats WHERE {condition} LIMIT 1 OFFSET {MANY_CHATS}"
    if db.execute(many, values).fetchall():
        joined = "chunks CROSS JOIN chats ON chats.id = chat"
        return f" AND EXISTS (SELECT 1 FROM {joined} WHERE slot = {slot} AND {condition})"
    chats = f"SELECT id FROM chats WHERE {condition}"
    return f" AND {slot} IN (SELECT slot FROM chunks WHERE chat IN ({chats}))"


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
    for negated in (False, True):
        if tags := query.values("tag", negated):
            conditions.append(
                f"{'NOT' * negated} ({' OR '.join(['has_tag(chats.id, ?)'] * len(tags))})"
            )
            values += [tag.removeprefix("#").lower() for tag in tags]
        if names := query.values("host", negated):
            tests = [f"NOT {_IS_PULLED}" if n.lower() == "local" else _IS_FROM_HOST for n in names]
            conditions.append(f"{'NOT' * negated} ({' OR '.join(tests)})")
            values += [n.lower() for n in names if n.lower() != "local" for _ in range(2)]
    for test, moment in (("updated >= ?", query.after), ("created < ?", query.before)):
        if moment is not None:
            conditions.append(test)
            values.append(moment)
    return " AND ".join(conditions), values


class HitList:
    """Turns index rows into hits, dropping those outside the dates and copies made by forks."""

    def __init__(self, archive: Archive, query: Query, matcher: Matcher) -> None:
        self.hits: list[Hit] = []
        self._db, self._query, self._matcher = archive.db, query, matcher
        self._labels = archive.labels.by_chat()
        self._seen: dict[tuple[str, float, int], tuple[int, tuple[int, float, str]]] = {}
        """For each block: its place among the hits, and how likely its chat is the original."""
        self._first_copies: dict[tuple[str, int], tuple[float, bool]] = {}

    def add(self, row_id: int) -> Block | None:
        slot, place = divmod(row_id, 1 << PLACE_BITS)
        row = self._db.execute(
            f"SELECT chunks.id, nodes, number, chat, name, {TITLE}, updated, forked"
            " FROM chunks JOIN chats ON chats.id = chat WHERE slot = ?",
            (slot,),
        ).fetchone()
        found = row and chunks.unpack_block(row[1], place, lambda: self._tools(row[0]))
        if not found:
            return None
        (block, written), (number, chat, name, title, updated, forked) = found, row[2:]
        after, before, time = self._query.after, self._query.before, written or updated
        if (after is not None and time < after) or (before is not None and time >= before):
            return None
        text = block.text
        title = getattr(self._labels.get(chat), "title", "") or title
        hit = Hit(chat, block.address, block.kind, "", name, title, time, number)
        first = self._first_copies.setdefault((block.address, hash(text)), (written, forked))
        if forked or first[1]:  # Some programs give a fork's copy the time of the copying.
            written = first[0]
        identity, rank = (block.address, written, hash(text)), (forked, updated, chat)
        if identity in self._seen:
            place, best = self._seen[identity]
            if rank < best:
                hit.snippet = self.hits[place].snippet
                self.hits[place], self._seen[identity] = hit, (place, rank)
            return None
        self._seen[identity] = len(self.hits), rank
        hit.snippet = self._matcher.snippet(text)
        self.hits.append(hit)
        return block

    def _tools(self, chunk_id: int) -> bytes:
        rows = self._db.execute("SELECT tools FROM chunks WHERE id = ?", (chunk_id,))
        return bytes(rows.fetchone()[0])
