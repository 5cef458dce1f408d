"""Keeping the lenses above a lens on the same text, when its blocks change places."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Self

from fieldterm.chatlog.addresses import AddressError, join_range, split_address
from fieldterm.chatlog.chat import Chat
from fieldterm.errors import NotFoundError
from fieldterm.lenses import names
from fieldterm.lenses.as_chat import lens_info, lens_node_id
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.library import LensEntry, Library
from fieldterm.lenses.markup import LensBlock

Moves = dict[int, list[int]]
"""For each block's old place, the new places of it or of those that replaced it."""


def moves_between(below: Chat, old: Sequence[LensBlock], new: Sequence[LensBlock]) -> Moves:
    def cited(block: LensBlock) -> list[str]:
        return [found.address for found in resolve_sources(below, block.sources).blocks]

    old_blocks = set(old)
    places: dict[LensBlock, int] = {}
    added_citing: dict[str, list[int]] = {}
    for place, block in enumerate(new):
        places.setdefault(block, place)
        if block not in old_blocks:
            for address in cited(block):
                added_citing.setdefault(address, []).append(place)
    moves = {}
    for place, block in enumerate(old):
        if block in places:
            moves[place] = [places[block]]
        else:
            heirs = {at for address in cited(block) for at in added_citing.get(address, ())}
            moves[place] = sorted(heirs) or [min(place, len(new) - 1)]
    return moves


class DependentLenses:
    """Lenses whose citations may have to move.

    Make it before any lens below them changes, `note` each change, and then call `follow`.
    """

    def __init__(self, library: Library, entries: Iterable[LensEntry]) -> None:
        self._library = library
        self._moves: dict[str, Moves] = {}
        self._lenses: list[tuple[Chat, str]] = []
        for entry in entries:
            with suppress(NotFoundError):  # A series that has lost all its members.
                self._lenses.append((library.open_chat(entry.chat_id), entry.name))

    @classmethod
    def lens(cls, library: Library, chat: Chat, name: str) -> Self:
        """Those directly over one lens."""
        return cls(library, library.lenses(lens_info(chat.info, name)))

    @classmethod
    def series(cls, library: Library, name: str) -> Self:
        """Those over any series of the lenses that have this name."""
        entries = (entry for entry in library.lenses() if _is_series_of(entry.chat_id, name))
        return cls(library, entries)

    def note(self, chat: Chat, name: str, moves: Moves) -> None:
        for label in (name, f"{chat.info.name}#{name}"):  # As a chat, and as a series's member.
            self._moves[lens_node_id(label)] = moves

    def follow(self) -> None:
        if self._moves:
            for before, name in self._lenses:
                self._recite(before, name)

    def _recite(self, before: Chat, name: str) -> None:
        after = self._library.open_chat(before.info.id)
        places = {block.address: place for place, block in enumerate(after.branch())}

        def moved(item: str) -> list[str]:
            try:
                addresses = [block.address for block in before.resolve(item)]
            except AddressError:
                return [item]
            now = list(dict.fromkeys(new for old in addresses for new in self._moved(old)))
            if not all(address in places for address in now):  # It was removed meanwhile.
                return [item]
            return list(_as_ranges(places, now))

        self._library.recite(after, name, moved)

    def _moved(self, address: str) -> list[str]:
        node, index = split_address(address)
        return [f"{node}.b{new}" for new in self._moves.get(node, {}).get(index, [index])]


def _is_series_of(chat_id: str, name: str) -> bool:
    is_series = chat_id.startswith(names.SERIES) and not names.base_of(chat_id)
    return is_series and names.split_series(chat_id)[1] == name


def _as_ranges(places: dict[str, int], addresses: list[str]) -> Iterator[str]:
    """A range is split around a block that has come into the middle of it."""
    for _, run in groupby(enumerate(addresses), lambda pair: places[pair[1]] - pair[0]):
        first, *rest = (address for _, address in run)
        yield join_range(first, rest[-1] if rest else first)
