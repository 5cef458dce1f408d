"""Search by meaning: fuses the rankings by words and by vectors, with reciprocal rank fusion."""

from collections import defaultdict

from fieldterm.chatlog.search.as_you_type import Lookup
from fieldterm.chatlog.search.hits import Hit, HitCollector
from fieldterm.chatlog.search.lexical import RANKING_WINDOW, ranked_keys, search
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.search.query import Query
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import TIERS

MIN_RANKING_DEPTH = 50
"""At least this many hits of each ranking are fused."""
_RANK_OFFSET = 60  # The usual constant of reciprocal rank fusion.


def hybrid_search(archive: Archive, query: Query, near: list[Hit], limit: int) -> list[Hit]:
    """Fuse `near`, which `dense.nearest` found for the query, with searches by its words."""
    if not query.terms:
        return search(archive, query, limit)
    depth = max(limit, MIN_RANKING_DEPTH)
    # Blocks with all the words count twice, or an exact match could be lost among loose ones.
    rankings = search(archive, query, depth), near, search_any_word(archive, query, depth)
    scores: dict[tuple[str, float], float] = defaultdict(float)
    hits: dict[tuple[str, float], Hit] = {}
    for ranking in rankings:
        for rank, hit in enumerate(ranking):
            block = hit.address, hit.time  # Without the chat: rankings may differ in a fork's copy.
            scores[block] += 1 / (_RANK_OFFSET + rank)
            hits.setdefault(block, hit)
    best_blocks = sorted(scores, key=lambda block: -scores[block])
    return [hits[block] for block in best_blocks[:limit]]


def search_any_word(archive: Archive, query: Query, limit: int) -> list[Hit]:
    """The blocks that have at least one of the terms, by BM25, with requests and replies first."""
    lookup = Lookup(query.text_query([query.terms] if query.terms else []))
    with archive.store.snapshot():
        collector = HitCollector(archive, query, Matcher(query.terms))
        for tier in TIERS:
            collector.fill(ranked_keys(archive, tier, query, lookup, RANKING_WINDOW), limit)
    return collector.hits
