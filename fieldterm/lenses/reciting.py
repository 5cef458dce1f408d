"""Keeping the lenses above a lens on the same text, when its blocks change places."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from fieldterm.chatlog.addresses import AddressError, join_range, split_address
from fieldterm.chatlog.chat import Chat
from fieldterm.errors import NotFoundError
from fieldterm.lenses import names
from fieldterm.lenses.as_chat import lens_node_id
from fieldterm.lenses.citations import follow
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock

Moves = dict[int, list[int]]
"""For each block's old place, the new places of it or of those that replaced it."""


def moves_between(below: Chat, old: Sequence[LensBlock], new: Sequence[LensBlock]) -> Moves:
    def cited(block: LensBlock) -> set[str]:
        return {found.address for found in follow(below, block.sources).blocks}

    added = {place: cited(block) for place, block in enumerate(new) if block not in old}
    moves = {}
    for place, block in enumerate(old):
        same = [new.index(block)] if block in new else []
        evidence = set() if same else cited(block)
        heirs = [at for at, theirs in added.items() if theirs & evidence]
        moves[place] = same or heirs or [min(place, len(new) - 1)]
    return moves


class Above:
    """The lenses over one lens. Make it before that lens changes, and call `follow` after."""

    def __init__(self, library: Library, chat: Chat, name: str) -> None:
        self._library = library
        self._nodes = {lens_node_id(name), lens_node_id(f"{chat.info.name}#{name}")}
        self._lenses: list[tuple[Chat, str]] = []
        for entry in library.lenses():
            is_series = entry.chat_id.startswith(names.SERIES) and not names.base_of(entry.chat_id)
            if entry.chat_id == f"{chat.info.id}#{name}" or (
                is_series and names.split_series(entry.chat_id)[1] == name
            ):
                try:
                    self._lenses.append((library.open_chat(entry.chat_id), entry.name))
                except NotFoundError:  # A series that has lost all its members.
                    continue

    def follow(self, moves: Moves) -> None:
        for before, name in self._lenses:
            after = self._library.open_chat(before.info.id)

            def moved(item: str, before: Chat = before, after: Chat = after) -> list[str]:
                try:
                    addresses = [block.address for block in before.resolve(item)]
                except AddressError:
                    return [item]
                now = list(dict.fromkeys(a for old in addresses for a in self._moved(old, moves)))
                return list(_as_ranges(after, now))

            self._library.recite(after, name, moved)

    def _moved(self, address: str, moves: Moves) -> list[str]:
        node, index = split_address(address)
        return [f"{node}.b{new}" for new in moves[index]] if node in self._nodes else [address]


def _as_ranges(chat: Chat, addresses: list[str]) -> Iterator[str]:
    """A range is split around a block that has come into the middle of it."""
    places = {block.address: place for place, block in enumerate(chat.branch())}
    for _, run in groupby(enumerate(addresses), lambda pair: places[pair[1]] - pair[0]):
        first, *rest = (address for _, address in run)
        yield join_range(first, rest[-1] if rest else first)
