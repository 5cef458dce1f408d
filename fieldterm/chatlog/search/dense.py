"""The blocks that are nearest in meaning. Vectors are read in pages, so memory stays bounded."""

import heapq
import sqlite3
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fieldterm.chatlog.search import vectors
from fieldterm.chatlog.search.encoder import Encoder, cosines
from fieldterm.chatlog.search.lexical import Hit, HitList, chat_condition
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.search.query import Query
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import PLACE_BITS

_PAGE = 2048
# Passages of one block, copies made by forks and excluded words all thin the candidates out.
_CANDIDATES_FOR_A_HIT = 20


def nearest(archive: Archive, encoder: Encoder, query: Query, limit: int) -> list[Hit]:
    """Only what was said has vectors, so a query for tools or failures finds nothing here."""
    if not query.terms or query.values("tool") or query.values("failed"):
        return []
    vector = encoder.encode(" ".join(term.text for term in query.terms))
    with vectors.open_vectors(archive) as db:
        if not vectors.is_made_by(db, encoder.identity):
            return []
        best: list[tuple[float, int]] = []
        for ids, scores in _scored(db, vector, *_condition(archive, db, query)):
            least = best[-1][0] if len(best) == limit * _CANDIDATES_FOR_A_HIT else -2.0
            better = [(float(scores[at]), ids[at]) for at in np.flatnonzero(scores > least)]
            best = heapq.nlargest(limit * _CANDIDATES_FOR_A_HIT, best + better)
        statement = "SELECT chat, number, place, address, start FROM passages WHERE id = ?"
        rows = (row for _, key in best for row in db.execute(statement, (key,)).fetchall())
        return _hits(archive, query, rows, limit)


def _condition(archive: Archive, db: sqlite3.Connection, query: Query) -> tuple[str, list[Any]]:
    """The filters, as SQL over `passages`."""
    tests: list[tuple[str, Any]] = []
    for negated in (False, True):
        if kinds := query.values("kind", negated):
            listed = msgspec.json.encode(kinds).decode()
            tests.append((f"kind {'NOT' * negated} IN (SELECT value FROM json_each(?))", listed))
    tests += [("time >= ?", query.after), ("time < ?", query.before)]
    tests = [(test, value) for test, value in tests if value is not None]
    sql = "".join(f" AND {test}" for test, _ in tests)
    condition, values = chat_condition(query)
    if condition:
        chats = archive.db.execute(f"SELECT id FROM chats WHERE {condition}", values).fetchall()
        db.execute("PRAGMA temp_store = MEMORY")
        db.execute("CREATE TEMP TABLE wanted (chat TEXT PRIMARY KEY)")
        db.executemany("INSERT INTO wanted VALUES (?)", chats)
        sql += " AND +chat IN wanted"
    return sql, [value for _, value in tests]


def _scored(
    db: sqlite3.Connection, vector: NDArray[np.float32], condition: str, values: list[Any]
) -> Iterator[tuple[tuple[int, ...], NDArray[np.float32]]]:
    statement = f"SELECT id, vector FROM passages WHERE id > ?{condition} ORDER BY id LIMIT {_PAGE}"
    last = 0
    while rows := db.execute(statement, (last, *values)).fetchall():
        ids, packed = zip(*rows, strict=True)
        yield ids, cosines(packed, vector)
        last = ids[-1]


def _hits(archive: Archive, query: Query, rows: Iterator[Any], limit: int) -> list[Hit]:
    hits: list[Hit] = []
    matcher, excluded = Matcher(query.terms), Matcher(query.excluded)
    with archive.snapshot() as db:
        found = HitList(archive, query, matcher)
        for chat, number, place, address, start in rows:
            slot = db.execute(
                "SELECT slot FROM chunks WHERE chat = ? AND number = ?", (chat, number)
            ).fetchone()
            block = found.add((slot[0] << PLACE_BITS) + place) if slot else None
            # Another address means that the chunk was rewritten since it was embedded.
            if block and found.hits[-1].address == address and not excluded.spans(block.text, 1):
                hits.append(hit := found.hits[-1])
                hit.snippet = "…" * (start > 0) + Matcher().snippet(block.text[start:])
                if len(hits) == limit:
                    break
    return hits
