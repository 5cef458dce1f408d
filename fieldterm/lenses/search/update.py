"""Puts new and changed lenses into their text index.

A search imports this only when a lens has changed, because reading lenses needs many modules.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import TIERS, index_entries
from fieldterm.chatlog.store.lens_interface import TeamLens
from fieldterm.chatlog.store.sqlite.lens_index import LensBlock, LensEntry, LensIndex
from fieldterm.errors import FieldtermError
from fieldterm.lenses.as_chat import lens_node
from fieldterm.lenses.field_lenses import match_to_chats, read_field_lens
from fieldterm.lenses.files import LensFiles
from fieldterm.lenses.names import root_chat_of
from fieldterm.lenses.record import Lens
from fieldterm.lenses.team_lenses import TeamLenses, read_team_lens

_BATCH = 200
"""How many of a team's lenses are fetched at once."""


class _ListedLens(NamedTuple):
    signature: str
    """Changes whenever the lens does."""
    read: Callable[[], Lens | None]


def update_index(archive: Archive, index: LensIndex, fingerprint: int) -> None:
    if archive.store.lenses:
        listed = _team_lenses(TeamLenses(archive.store.lenses), index.signatures())
    else:  # A lens of our own replaces one of Field's that has the same name.
        listed = _field_lenses(archive) | _own_lenses(archive)
    with index.transaction():
        indexed = index.signatures()
        for lens_id, signature in indexed.items():
            if lens_id not in listed or listed[lens_id].signature != signature:
                index.remove(lens_id)
        for lens_id, lens in listed.items():
            if indexed.get(lens_id) != lens.signature:
                index.add(lens_id, lens.signature, _read_entries(lens_id, lens))
        index.set_fingerprint(fingerprint)


def _own_lenses(archive: Archive) -> dict[str, _ListedLens]:
    files = LensFiles(archive.folder / "lenses")
    lenses = {}
    for chat_id, name in files.all_lenses():
        chat = _placeholder_chat(chat_id)
        with suppress(OSError):  # It was deleted this instant.
            status = files.path(chat, name).stat()
            signature = f"{status.st_ctime_ns} {status.st_size}"
            lenses[f"{chat_id}#{name}"] = _ListedLens(signature, partial(files.read, chat, name))
    return lenses


def _team_lenses(team: TeamLenses, indexed: dict[str, str]) -> dict[str, _ListedLens]:
    """Each signature is the lens's version, a space, and its person."""
    signatures = {key: f"{lens.version} {lens.person}" for key, lens in team.all().items()}
    changed = [key for key, signature in signatures.items() if indexed.get(key) != signature]
    positions = {key: position for position, key in enumerate(changed)}
    fetched: dict[str, TeamLens] = {}

    def read(lens_id: str) -> Lens | None:
        if lens_id not in fetched:
            start = positions.get(lens_id, len(changed))
            fetched.clear()
            fetched.update(team.over([lens_id, *changed[start : start + _BATCH]], text=True))
        return read_team_lens(fetched[lens_id]) if lens_id in fetched else None

    return {key: _ListedLens(value, partial(read, key)) for key, value in signatures.items()}


def _field_lenses(archive: Archive) -> dict[str, _ListedLens]:
    found = archive.found_lenses()
    if not found:
        return {}
    # `match_to_chats` returns only names, which may repeat, so each lens is named by its index.
    numbered = [replace(lens, name=str(number)) for number, lens in enumerate(found)]
    matches = list(match_to_chats(numbered, archive.chats(sub_agents=True)))
    lenses = {}
    for chat_id, number in reversed(matches):  # Of two with one name, the first is kept.
        lens = found[int(number)]
        signature = str(zlib.crc32((lens.markup + lens.record).encode()))
        lenses[f"{chat_id}#{lens.name}"] = _ListedLens(signature, partial(read_field_lens, lens))
    return lenses


def _read_entries(lens_id: str, listed: _ListedLens) -> list[LensEntry]:
    """A lens that cannot be read has no entries. Opening it tells the user what is wrong."""
    with suppress(FieldtermError, OSError):
        if lens := listed.read():
            return list(_entries(lens_id, lens))
    return []


def _entries(lens_id: str, lens: Lens) -> Iterator[LensEntry]:
    node = lens_node(lens.name, lens, lambda: Chat(_placeholder_chat(lens_id), []))
    root_chat = root_chat_of(lens_id)
    for tier in TIERS:
        for position, text, tags in index_entries([node], tier):
            block = node.blocks[position]
            address = f"{node.id}.b{position}"
            stored = LensBlock(lens_id, root_chat, address, block.kind, node.time, block.text)
            yield stored, text, tags


def _placeholder_chat(chat_id: str) -> ChatInfo:
    """Stands in for a chat where only its id is needed."""
    return ChatInfo(id=chat_id, source="", source_id=chat_id, name=chat_id)
