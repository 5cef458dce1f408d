"""What to ask an index while a person types, so that the time does not grow with the archive.

FTS5 reads every match of a prefix before it returns one, and BM25 counts every match of each word.
In a large archive we therefore spell a prefix out as the words it stands for, and list the
matches of very common words newest first, unranked.
"""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from fieldterm.chatlog.search.matcher import words_of
from fieldterm.chatlog.search.query import Query, Term
from fieldterm.chatlog.store.index_entries import Tier

LARGE_FROM_CHUNKS = 400
COMMON_FROM_BLOCKS = 10_000
_COMPLETIONS = 24
_SHORTEST_COSTLY_PREFIX = 3


class Pass(NamedTuple):
    expression: str
    ranked: bool


def terms_while_typing(query: Query) -> list[Term]:
    """The terms as they match while typing."""
    if not query.open_ended:
        return query.terms
    return [*query.terms[:-1], replace(query.terms[-1], prefix=True)]


def typing_passes(db: sqlite3.Connection, tier: Tier, query: Query) -> Iterator[Pass]:
    """The query as typed, and then with its last word unfinished. Stop when there is enough."""
    large = (db.execute("SELECT max(id) FROM chunks").fetchone()[0] or 0) >= LARGE_FROM_CHUNKS
    words = [word for term in query.terms for word in words_of(term.text)]
    tagged = any(query.values(key) for key in ("kind", "tool"))  # Tags are the commonest words.
    ranked = not (large and (tagged or _any_common(db, tier, words)))
    yield Pass(query.expression(), ranked)
    last = words_of(query.terms[-1].text) if query.open_ended else []
    if not last or len(query.terms[-1].text) < 2:
        return
    if large and len(last) == 1:
        completions = _completions(db, tier, last[0])
        if completions:
            expression = " OR ".join(Term(word).expression() for word in completions)
            rest = replace(query, terms=query.terms[:-1])
            if rest.terms or rest.filters or rest.excluded:
                expression = f"({expression}) AND ({rest.expression()})"
            yield Pass(expression, ranked and not _any_common(db, tier, completions))
        if len(completions) < _COMPLETIONS:
            return
    if not large or len(last[-1]) >= _SHORTEST_COSTLY_PREFIX:
        yield Pass(replace(query, terms=terms_while_typing(query)).expression(), not large)


def _any_common(db: sqlite3.Connection, tier: Tier, words: list[str]) -> bool:
    statement = f"SELECT 1 FROM {tier} WHERE {tier} MATCH ? LIMIT 1 OFFSET {COMMON_FROM_BLOCKS}"
    return any(db.execute(statement, (Term(word).expression(),)).fetchall() for word in words)


def _completions(db: sqlite3.Connection, tier: Tier, prefix: str) -> list[str]:
    """The first indexed words that go on from the prefix, each found by one seek."""
    db.execute(
        f"CREATE VIRTUAL TABLE IF NOT EXISTS temp.{tier}_instances"
        f" USING fts5vocab(main, {tier}, instance)"
    )
    statement = f"SELECT term FROM temp.{tier}_instances WHERE term >= ? LIMIT 1"
    words = [prefix]
    while len(words) <= _COMPLETIONS:
        rows = db.execute(statement, (f"{words[-1]}\x01",)).fetchall()
        if not (rows and rows[0][0].startswith(prefix)):
            break
        words.append(rows[0][0])
    return words[1:]
