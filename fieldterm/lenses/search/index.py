"""Searches the lenses' text index. The lens files are the truth, so it is checked against them."""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice

from msgspec.structs import replace

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search import Hit, Query
from fieldterm.chatlog.search.as_you_type import terms_while_typing
from fieldterm.chatlog.search.hits import best_first
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.lens_interface import LensStore
from fieldterm.chatlog.store.queries import ME, NameFilter
from fieldterm.chatlog.store.sqlite.derived import DerivedIndexError
from fieldterm.chatlog.store.sqlite.lens_index import (
    LensBlock,
    LensIndex,
    lens_index_in_memory,
    open_lens_index,
)
from fieldterm.logs import logger

_RANKING_WINDOW = 1000


def search_lenses(
    archive: Archive, query: Query, limit: int, *, typing: bool, refresh: bool
) -> list[Hit]:
    """The best blocks of lenses. With `refresh`, the lens files are first checked for changes."""
    query = _as_typed(query, typing)
    is_team = archive.store.lenses is not None

    def search_in(index: LensIndex) -> list[Hit]:
        # A lens may have been taken from this reader since the last search.
        if refresh or is_team or index.fingerprint() is None:
            _update_if_changed(archive, index)
        with index.snapshot():
            return _hits(archive, index, query, limit)

    try:
        with open_lens_index(archive.folder, team=is_team) as index:
            return search_in(index)
    except (DerivedIndexError, OSError):  # A full disk, say, is no reason not to search.
        logger().exception("The lens index cannot be used, so one is made in memory")
        with lens_index_in_memory() as index:
            return search_in(index)


def prefetch_team_lenses(archive: Archive, query: Query, limit: int, *, typing: bool) -> None:
    """Name what `search_lenses` will ask of a team's server, so that it takes no round trip."""
    store = archive.store
    assert store.lenses
    reads: list[Callable[[], object]] = [store.lenses.checksum]
    reads.append(partial(_allowed_chats, archive, query))
    with suppress(DerivedIndexError, OSError), open_lens_index(archive.folder, team=True) as index:
        matches = index.matches(_as_typed(query, typing).text_query())
        with index.snapshot():
            keys = islice(best_first(matches, _RANKING_WINDOW), limit)
            roots = {index.block(key).root_chat for key in keys}
        for root in roots:
            reads.append(partial(store.chats.get, root))
            reads.append(partial(store.projects.placements_of_chats, [root]))
    store.prefetch(reads)


def _as_typed(query: Query, typing: bool) -> Query:
    if typing and len(query.terms[-1].text) > 1:
        return replace(query, terms=terms_while_typing(query))
    return query


def _update_if_changed(archive: Archive, index: LensIndex) -> None:
    fingerprint = lenses_fingerprint(archive)
    if fingerprint != index.fingerprint():
        from fieldterm.lenses.search.update import update_index

        update_index(archive, index, fingerprint)


def lenses_fingerprint(archive: Archive) -> int:
    """A number that changes when any lens may have. No lens file is read for it."""
    if archive.store.lenses:
        return archive.store.lenses.checksum()
    file_checksum = zlib.crc32(repr(sorted(_lens_file_signatures(archive))).encode())
    return archive.store.files.found_lenses_checksum(file_checksum)


def _lens_file_signatures(archive: Archive) -> Iterator[tuple[str, int, int]]:
    for folder in _paths_in(str(archive.folder / "lenses")):
        for path in _paths_in(folder):
            if path.endswith(".md"):
                with suppress(OSError):
                    status = os.stat(path)
                    yield path, status.st_ctime_ns, status.st_size


def _paths_in(folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in os.listdir(folder)]
    except OSError:
        return []


def _hits(archive: Archive, index: LensIndex, query: Query, limit: int) -> list[Hit]:
    hits: list[Hit] = []
    matcher = Matcher(query.terms)
    get_chat = cache(archive.get)
    allowed_chats = _allowed_chats(archive, query)
    for key in best_first(index.matches(query.text_query()), _RANKING_WINDOW):
        block = index.block(key)
        if allowed_chats is not None and block.root_chat not in allowed_chats:
            continue
        chat = get_chat(block.root_chat)
        if chat is None and not block.root_chat.startswith("series:"):
            continue  # Its chat is not in the archive, so the lens could not be opened.
        hit = _hit(block, chat)
        if archive.store.lenses:
            hit.person = _person_in(index.signature(block.lens_id))
            if not _allows_person(query.values("by"), hit.person, archive.store.lenses, index):
                continue
        if query.allows_time(hit.time):
            hit.snippet = matcher.snippet(block.text)
            hits.append(hit)
            if len(hits) == limit:
                break
    return hits


def _allowed_chats(archive: Archive, query: Query) -> set[str] | None:
    """The ids of the chats that pass the query's filters, apart from dates. None allows all."""
    if archive.store.lenses:  # There, `by:` is about the lens's author and not the chat's.
        query = replace(query, filters=[given for given in query.filters if given.key != "by"])
    chats = replace(query, after=None, before=None).chat_filter(archive.labels)
    return set(archive.store.chats.ids_matching(chats)) if chats else None


def _allows_person(people: NameFilter, person: str, store: LensStore, index: LensIndex) -> bool:
    """As for chats, a name that nobody has in full matches as a prefix."""

    def is_named(name: str) -> bool:
        if name.lower() == ME:
            return person == store.member
        if not person.lower().startswith(name.lower()):
            return False
        everyone = (_person_in(signature).lower() for signature in index.signatures().values())
        return person.lower() == name.lower() or name.lower() not in everyone

    if people.included and not any(map(is_named, people.included)):
        return False
    return not any(map(is_named, people.excluded))


def _person_in(team_signature: str) -> str:
    return team_signature.partition(" ")[2]


def _hit(block: LensBlock, chat: ChatInfo | None) -> Hit:
    """`chat` is the one that the lens is over, or None for a series."""
    if chat:
        name, title, time = chat.name, chat.title, chat.updated
    else:
        name, title, time = block.root_chat, block.root_chat, block.time
    _, _, lens_name = block.lens_id.rpartition("#")
    return Hit(
        chat=block.lens_id,
        address=block.address,
        kind=block.kind,
        snippet="",
        name=name + block.lens_id.removeprefix(block.root_chat),
        title=f"{lens_name}: {title}",
        time=time,
    )
