"""One search over both chats and lenses, which the command, the app and the agent all use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fieldterm.chatlog.search import Hit, Query, search
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import PROSE_KINDS

_SEMANTIC_HITS_BEFORE_LENSES = 3


def search_chats_and_lenses(
    archive: Archive,
    query: Query,
    limit: int = 20,
    *,
    typing: bool = False,
    near: list[Hit] | None = None,
    refresh_lenses: bool = True,
) -> list[Hit]:
    """Requests and replies come first, then lenses, and then tool output.

    Lenses can always have a quarter of the hits. `near`, from `dense.nearest`, makes this a search
    by meaning. Without `refresh_lenses`, the lens files are not checked for changes.
    """
    with reading_ahead(archive, query, limit, typing=typing):
        return _search(archive, query, limit, typing, near, refresh_lenses)


@contextmanager
def reading_ahead(archive: Archive, query: Query, limit: int, *, typing: bool) -> Iterator[None]:
    """In a team's archive, let the search of lenses share the round trips of the one of chats."""
    if not (archive.store.lenses and query.terms):
        yield
        return
    from fieldterm.lenses.search.index import prefetch_team_lenses

    with archive.store.snapshot(may_end_early=True):
        prefetch_team_lenses(archive, query, limit, typing=typing)
        yield


def _search(
    archive: Archive,
    query: Query,
    limit: int,
    typing: bool,
    near: list[Hit] | None,
    refresh_lenses: bool,
) -> list[Hit]:
    if near is None:
        chat_hits = search(archive, query, limit, typing=typing)
    else:
        from fieldterm.chatlog.search.hybrid import hybrid_search

        chat_hits = hybrid_search(archive, query, near, limit)
    if not (query.terms and may_have_lenses(archive)):
        return chat_hits
    from fieldterm.lenses.search.index import search_lenses

    lens_hits = search_lenses(archive, query, limit, typing=typing, refresh=refresh_lenses)
    quarter = limit // 4
    reserved = min(len(lens_hits), quarter)
    position = min(_count_leading_prose(chat_hits), limit - reserved)
    if near is not None:  # A search by meaning never runs out of hits, which would bury a lens.
        position = min(position, _SEMANTIC_HITS_BEFORE_LENSES)
        lens_hits = lens_hits[: max(1, quarter)]
    return [*chat_hits[:position], *lens_hits, *chat_hits[position:]][:limit]


def _count_leading_prose(hits: list[Hit]) -> int:
    for count, hit in enumerate(hits):
        if hit.kind not in PROSE_KINDS:
            return count
    return len(hits)


def may_have_lenses(archive: Archive) -> bool:
    """A quick check, which spares a search the lens index when there are no lenses."""
    if archive.store.lenses:
        return True
    with suppress(OSError), os.scandir(archive.folder / "lenses") as folders:
        if any(folders):
            return True
    return archive.store.files.has_found_lenses()
