"""Search by meaning: blocks with any of the words and blocks near in meaning, fused by rank."""

from fieldterm.chatlog.search.lexical import RANKED_AT_ONCE, Hit, HitList, ranked_rows, search
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.search.query import Query
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import TIERS

DEPTH = 50
"""How far down each ranking is read, at the least."""
_DAMPING = 60  # The usual constant of reciprocal rank fusion.


def search_any_word(archive: Archive, query: Query, limit: int) -> list[Hit]:
    """BM25 over the blocks that have any of the words, requests and replies first."""
    with archive.snapshot() as db:
        found = HitList(archive, query, Matcher(query.terms))
        for tier in TIERS:
            for row_id in ranked_rows(db, tier, query, query.expression(" OR "), RANKED_AT_ONCE):
                found.add(row_id)
                if len(found.hits) == limit:
                    return found.hits
        return found.hits


def hybrid(archive: Archive, query: Query, near: list[Hit], limit: int) -> list[Hit]:
    """`near` is what `dense.nearest` found for the query."""
    if not query.terms:
        return search(archive, query, limit)
    depth = max(limit, DEPTH)
    # Blocks with all the words count again, or an exact match could drown among loose ones.
    rankings = search(archive, query, depth), near, search_any_word(archive, query, depth)
    scores: dict[tuple[str, float], float] = {}
    hits: dict[tuple[str, float], Hit] = {}
    for ranking in rankings:
        for rank, hit in enumerate(ranking):
            key = _identity(hit)
            scores[key] = scores.get(key, 0) + 1 / (_DAMPING + rank)
            hits.setdefault(key, hit)
    return [hits[key] for key in sorted(scores, key=lambda key: -scores[key])[:limit]]


def _identity(hit: Hit) -> tuple[str, float]:
    """The same for a fork's copy, which another ranking may have met first."""
    return hit.address, hit.time
