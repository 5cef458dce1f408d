"""What a query that found nothing may have been meant to say."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from string import ascii_lowercase

from fieldterm.chatlog.search.lexical import search
from fieldterm.chatlog.search.matcher import fold
from fieldterm.chatlog.search.query import Term, parse_query, reworded
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import TIERS, searchable

_LENGTHS = range(3, 33)
_MOST_MENDED = 3
_COUNTED_TO = 200
# Reading the vocabulary costs time for each term, and for each block that has it.
_TERMS_READ, _USES_READ = 5000, 500_000


def did_you_mean(archive: Archive, text: str) -> str | None:
    """The query with its unknown words mended, if that finds something."""
    mended: dict[str, str] = {}

    def mend(typed: str) -> str:
        word = fold(typed)
        if len(word) not in _LENGTHS or word.isdigit() or searchable(word) != word:
            return typed
        if word not in mended and len(mended) < _MOST_MENDED and not _uses(db, word):
            mended[word] = _one_slip_from(db, word) or _two_slips_from(db, word) or typed
        return mended.get(word, typed)

    with archive.snapshot() as db:
        better = reworded(text, mend)
    return better if better != text and search(archive, parse_query(better), 1) else None


def _uses(db: sqlite3.Connection, word: str) -> tuple[int, ...]:
    """How many blocks of each tier have the word; empty if none has."""
    counts = tuple(
        db.execute(
            f"SELECT count(*) FROM (SELECT 1 FROM {tier} WHERE {tier} MATCH ? LIMIT {_COUNTED_TO})",
            (Term(word).expression(),),
        ).fetchone()[0]
        for tier in TIERS
    )
    return counts if any(counts) else ()


def _one_slip_from(db: sqlite3.Connection, word: str) -> str | None:
    """Asks for each of a few hundred neighbours, so the vocabulary's size hardly matters."""
    neighbours: set[str] = set()
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        neighbours |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        for letter in {*ascii_lowercase, *word}:
            neighbours |= {head + letter + tail, head + letter + tail[1:]}
    uses, best = max((_uses(db, neighbour), neighbour) for neighbour in neighbours)
    return best if uses else None


def _two_slips_from(db: sqlite3.Connection, word: str) -> str | None:
    """Among the words that start alike. Also finds one wrong letter of another alphabet."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extract

    for kept in (4, 2) if len(word) > 5 else ():
        uses = dict(_vocabulary(db, word[:kept]))
        if near := extract(word, list(uses), scorer=OSA.distance, score_cutoff=2, limit=None):
            return min((slips, -uses[term], term) for term, slips, _ in near)[2]
    return None


def _vocabulary(db: sqlite3.Connection, start: str) -> Iterator[tuple[str, int]]:
    for tier in TIERS:
        table = f"temp.{tier}_words"
        db.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS {table} USING fts5vocab(main, {tier}, row)")
        statement = f"SELECT term, doc FROM {table} WHERE term >= ? AND term < ? LIMIT ?"
        read = 0
        with closing(db.execute(statement, (start, f"{start}\U0010ffff", _TERMS_READ))) as rows:
            for term, blocks in rows:
                yield term, blocks
                if (read := read + blocks) > _USES_READ:
                    break
