"""One search over chats and lenses, for the command and the screen alike."""

import os
from contextlib import suppress

from fieldterm.chatlog.search import Hit, Query, search
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import PROSE_KINDS

_SHARE_FOR_LENSES = 4


def search_chats_and_lenses(
    archive: Archive,
    query: Query,
    limit: int = 20,
    *,
    typing: bool = False,
    near: list[Hit] | None = None,
    refresh_lenses: bool = True,
) -> list[Hit]:
    """What was said, then lenses, then tool output. Lenses can always have a quarter of the hits.

    `near` makes it a search by meaning. Without `refresh_lenses`, lens files are taken as last seen.
    """
    if near is None:
        hits = search(archive, query, limit, typing=typing)
    else:
        from fieldterm.chatlog.search.hybrid import hybrid

        hits = hybrid(archive, query, near, limit)
    if not (query.terms and _may_have_lenses(archive)):
        return hits
    from fieldterm.lenses.search.index import search_lenses

    lenses = search_lenses(archive, query, limit, typing, refresh_lenses)
    said = next((at for at, hit in enumerate(hits) if hit.kind not in PROSE_KINDS), len(hits))
    at = min(said, limit - min(len(lenses), limit // _SHARE_FOR_LENSES))
    if near is not None:  # These go on for as long as asked, and would bury a lens.
        at, lenses = min(at, _SHARE_FOR_LENSES - 1), lenses[: max(1, limit // _SHARE_FOR_LENSES)]
    return [*hits[:at], *lenses, *hits[at:]][:limit]


def _may_have_lenses(archive: Archive) -> bool:
    with suppress(OSError), os.scandir(archive.folder / "lenses") as folders:
        if any(folders):
            return True
    return bool(archive.db.execute("SELECT 1 FROM found_lenses LIMIT 1").fetchall())
