"""Runs a search for chats."""

from collections.abc import Sequence
from itertools import islice

from msgspec.structs import asdict

from fieldterm.chatlog.search.as_you_type import Lookup, terms_while_typing
from fieldterm.chatlog.search.chats.results import ChatResult, Moment
from fieldterm.chatlog.search.hits import HitCollector
from fieldterm.chatlog.search.lexical import RANKING_WINDOW, ranked_keys
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.search.query import Query
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.records import BlockLocation


def search_chats(
    archive: Archive,
    query: Query,
    limit: int = 20,
    *,
    typing: bool = False,
    near: Sequence[BlockLocation] = (),
    moments: int = 3,
) -> list[ChatResult]:
    """The chats that best match the query, best first, each with at most `moments` blocks.

    With `typing`, the last word may be unfinished. `near` is another ranking of turns, best first,
    which is fused with the ranking by words. Each turn in it is given by one of its blocks.
    """
    if query.is_empty:
        return []
    terms = terms_while_typing(query) if typing else query.terms
    matcher = Matcher(terms)
    collector = HitCollector(archive, query, matcher)
    lookup = Lookup(query.text_query([terms] if terms else []))
    results: dict[str, ChatResult] = {}
    with archive.store.snapshot():
        keys = list(islice(ranked_keys(archive, "prose", query, lookup, RANKING_WINDOW), 200))
        blocks = archive.store.text.blocks(keys) + archive.store.text.blocks_at(near)
    for rank, found in enumerate(blocks, 1):
        if found and (hit := collector.add(found)):
            new = ChatResult(hit.chat, hit.name, hit.title, found.chat_updated, 1 / rank, [])
            hits = results.setdefault(hit.chat, new).hits
            if len(hits) < moments:
                marks = matcher.spans(hit.snippet)
                hits.append(Moment(**asdict(hit), marks=marks, text=found.block.text))
    return list(results.values())[:limit]
