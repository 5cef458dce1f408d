"""Search by words. Requests and replies come before other blocks, and each are ranked by BM25."""

import sys
from collections.abc import Iterator
from functools import partial

from fieldterm.chatlog.search.as_you_type import Lookup, lookups_while_typing, terms_while_typing
from fieldterm.chatlog.search.hits import Hit, HitCollector, best_first
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.search.query import Query
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import PROSE_KINDS, TIERS, Tier

# Ranking costs time for each match, so a very common word is ranked among its newest matches.
RANKING_WINDOW = 5000
RANKING_WINDOW_ON_SERVER = 2000
RANKING_WINDOW_WHILE_TYPING = 500


def search(archive: Archive, query: Query, limit: int = 20, *, typing: bool = False) -> list[Hit]:
    """The blocks that have all the terms, best first.

    With `typing`, the last word also matches as a prefix, below its exact matches.
    """
    if query.is_empty:
        return []
    terms = terms_while_typing(query) if typing else query.terms
    window = RANKING_WINDOW_ON_SERVER if archive.store.text.is_remote else RANKING_WINDOW
    if typing:
        window = RANKING_WINDOW_WHILE_TYPING
    window = max(window, min(limit, sys.maxsize))

    def keys() -> Iterator[int]:
        for tier in tiers_to_search(query):
            if typing:
                yield from _keys_while_typing(archive, tier, query, window)
            else:
                yield from ranked_keys(archive, tier, query, Lookup(query.text_query()), window)

    with archive.store.snapshot():
        collector = HitCollector(archive, query, Matcher(terms))
        collector.fill(work_keys(archive, query) if query.asks_only_for_work else keys(), limit)
    return collector.hits


def _keys_while_typing(archive: Archive, tier: Tier, query: Query, window: int) -> Iterator[int]:
    index = archive.store.text
    if index.is_remote:  # The word and its prefix are looked up in one round trip.
        archive.store.prefetch(
            partial(next, ranked_keys(archive, tier, query, lookup, window), None)
            for lookup in lookups_while_typing(index, tier, query)
        )
    for lookup in lookups_while_typing(index, tier, query):
        yield from ranked_keys(archive, tier, query, lookup, window)


def ranked_keys(
    archive: Archive, tier: Tier, query: Query, lookup: Lookup, window: int
) -> Iterator[int]:
    """The keys of the blocks that the lookup finds in the chats that the query allows."""
    scored = lookup.ranked and bool(query.terms)
    chats = query.chat_filter(archive.labels)
    index = archive.store.text
    matches = index.matches(tier, lookup.text_query, chats, scored=scored, window=window)
    if scored:
        return best_first(matches, window)
    return (key for _, key in matches)


def work_keys(archive: Archive, query: Query) -> Iterator[int]:
    """The edits and commits that the query names. The newest of each chat comes before the rest."""
    chats = query.chat_filter(archive.labels)
    assert chats is not None
    seen_chats = set()
    older_keys = []
    for chat_id, key in archive.store.text.work_matches(chats):
        if chat_id in seen_chats:
            older_keys.append(key)
        else:
            seen_chats.add(chat_id)
            yield key
    yield from older_keys


def tiers_to_search(query: Query) -> list[Tier]:
    """The tiers that can hold a match, given the query's filters."""
    kinds = query.values("kind").included
    possible = {"prose" if kind in PROSE_KINDS else "detail" for kind in kinds} or set(TIERS)
    if query.needs_tool_or_failure:
        possible.discard("prose")
    return [tier for tier in TIERS if tier in possible]
