"""Finds the blocks that are nearest in meaning. Signs make a shortlist, and vectors order it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

import numpy as np

from fieldterm.chatlog.search.encoder import Encoder, Vector, cosines
from fieldterm.chatlog.search.hits import MAX_BLOCKS_PER_FETCH, Hit, HitCollector
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.search.query import Query
from fieldterm.chatlog.search.signs import PassageFilter, shortlist, update_sign_pages
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.errors import WriteError
from fieldterm.chatlog.store.records import BlockLocation
from fieldterm.chatlog.store.sqlite.vector_index import Passage, VectorIndex, open_vector_index

# Passages of one block, copies made by forks and excluded words all thin the candidates out.
_CANDIDATES_PER_HIT = 20
_PASSAGES_FOR_CHATS = 60
SHORTLIST_LENGTH = 3000


def nearest(archive: Archive, encoder: Encoder, query: Query, limit: int) -> list[Hit]:
    """The nearest blocks first. Only prose has vectors, so no tool call or failure is found."""
    with _nearest_passages(archive, encoder, query, limit * _CANDIDATES_PER_HIT) as passages:
        return _hits(archive, query, passages, limit)


def nearest_locations(archive: Archive, encoder: Encoder, query: Query) -> list[BlockLocation]:
    """Where the nearest blocks are, nearest first. A search for chats takes this as `near`."""
    with _nearest_passages(archive, encoder, query, _PASSAGES_FOR_CHATS) as found:
        passages = list(found)
        blocks = archive.store.text.blocks_at([passage.location for passage in passages])
    locations = []
    for passage, stored in zip(passages, blocks, strict=True):
        is_current = stored is not None and stored.block.address == passage.address
        if is_current and passage.location not in locations:
            locations.append(passage.location)
    return locations


@contextmanager
def _nearest_passages(
    archive: Archive, encoder: Encoder, query: Query, count: int
) -> Iterator[Iterator[Passage]]:
    """Gives the nearest passages first, and holds a snapshot of the archive meanwhile."""
    with open_vector_index(archive.folder) as index:
        keys = []
        if query.terms and not query.needs_tool_or_failure and index.is_made_by(encoder.identity):
            vector = encoder.encode(" ".join(term.text for term in query.terms))
            keys = nearest_keys(index, passage_filter(archive, query), vector, count)
        with archive.store.snapshot():
            yield index.passages(keys)


def passage_filter(archive: Archive, query: Query) -> PassageFilter:
    chats = query.chat_filter(archive.labels)
    chat_ids = set(archive.store.chats.ids_matching(chats)) if chats else None
    return PassageFilter(query.values("kind"), query.after, query.before, chat_ids)


def nearest_keys(
    index: VectorIndex, passages: PassageFilter, vector: Vector, count: int
) -> list[int]:
    """The keys of the nearest passages that pass the filter, nearest first."""
    with suppress(WriteError):  # On a full disk, each search makes the outdated pages anew.
        update_sign_pages(index)
    with index.snapshot():
        vectors = index.vectors(shortlist(index, passages, vector, max(count, SHORTLIST_LENGTH)))
    if not vectors:
        return []
    keys = np.array(list(vectors))
    scores = cosines(list(vectors.values()), vector)
    best_rows = np.lexsort((keys, scores))[::-1][:count]
    return list(keys[best_rows].tolist())


def _hits(archive: Archive, query: Query, passages: Iterator[Passage], limit: int) -> list[Hit]:
    hits: list[Hit] = []
    collector = HitCollector(archive, query, Matcher(query.terms))
    excluded = Matcher(query.excluded)
    while batch := list(islice(passages, min(limit - len(hits), MAX_BLOCKS_PER_FETCH))):
        blocks = archive.store.text.blocks_at([passage.location for passage in batch])
        for passage, found in zip(batch, blocks, strict=True):
            if found is None:
                continue
            hit = collector.add(found)
            # Another address means that the chunk has been rewritten since it was embedded.
            if hit is None or hit.address != passage.address:
                continue
            if not excluded.spans(found.block.text, 1):
                hit.snippet = _snippet_from(found.block.text, passage.start)
                hits.append(hit)
    return hits


def _snippet_from(text: str, start: int) -> str:
    snippet = Matcher().snippet(text[start:])
    return f"…{snippet}" if start > 0 else snippet
