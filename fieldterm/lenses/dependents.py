"""When a lens's blocks are renumbered, update the citations in the lenses written over it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Self

from fieldterm.chatlog.addresses import AddressError, join_range, split_address
from fieldterm.chatlog.chat import Chat
from fieldterm.errors import NotFoundError
from fieldterm.lenses import names
from fieldterm.lenses.as_chat import lens_info, lens_node_id, member_label
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.library import LensEntry, Library
from fieldterm.lenses.markup import LensBlock

Moves = dict[int, list[int]]
"""Maps a block's old index to its new index, or to the indexes of the blocks that replaced it."""


def moves_between(chat: Chat, old: Sequence[LensBlock], new: Sequence[LensBlock]) -> Moves:
    """Compare two versions of a lens. A block is replaced by new ones that cite the same text."""

    def cited_addresses(block: LensBlock) -> list[str]:
        return [cited.address for cited in resolve_sources(chat, block.sources).blocks]

    old_blocks = set(old)
    new_indexes: dict[LensBlock, int] = {}
    added_by_address: dict[str, list[int]] = {}
    for index, block in enumerate(new):
        new_indexes.setdefault(block, index)
        if block not in old_blocks:
            for address in cited_addresses(block):
                added_by_address.setdefault(address, []).append(index)

    moves = {}
    for index, block in enumerate(old):
        if block in new_indexes:
            moves[index] = [new_indexes[block]]
            continue
        replacements: set[int] = set()
        for address in cited_addresses(block):
            replacements.update(added_by_address.get(address, ()))
        moves[index] = sorted(replacements) or [min(index, len(new) - 1)]
    return moves


class DependentLenses:
    """The lenses that cite the blocks of another lens.

    Create this before that lens changes. Call `record_moves` for each change, and then
    `update_citations`.
    """

    def __init__(self, library: Library, entries: Iterable[LensEntry]) -> None:
        self._library = library
        self._moves_by_node: dict[str, Moves] = {}
        self._lenses: list[tuple[Chat, str]] = []
        """Each dependent's chat as it was before the changes, and its name."""
        for entry in entries:
            with suppress(NotFoundError):  # A series may have lost all its members.
                self._lenses.append((library.open_chat(entry.chat_id), entry.name))

    @classmethod
    def over_lens(cls, library: Library, chat: Chat, name: str) -> Self:
        """Find the lenses written directly over this lens."""
        return cls(library, library.lenses(lens_info(chat.info, name)))

    @classmethod
    def over_series(cls, library: Library, name: str) -> Self:
        """Find the lenses written over any `series:GLOB@name`."""
        entries = (entry for entry in library.lenses() if _is_series_of(entry.chat_id, name))
        return cls(library, entries)

    def record_moves(self, chat: Chat, name: str, moves: Moves) -> None:
        # A lens's node has one id when it is read alone, and another as a member of a series.
        for label in (name, member_label(chat.info, name)):
            self._moves_by_node[lens_node_id(label)] = moves

    def update_citations(self) -> None:
        if self._moves_by_node:
            for old_chat, name in self._lenses:
                self._update_lens(old_chat, name)

    def _update_lens(self, old_chat: Chat, name: str) -> None:
        new_chat = self._library.open_chat(old_chat.info.id)
        positions = {block.address: index for index, block in enumerate(new_chat.branch())}

        def new_sources(source: str) -> list[str]:
            try:
                cited = old_chat.resolve(source)
            except AddressError:
                return [source]
            moved = (address for block in cited for address in self._new_addresses(block.address))
            addresses = list(dict.fromkeys(moved))
            if any(address not in positions for address in addresses):  # Removed meanwhile.
                return [source]
            return _as_ranges(addresses, positions)

        self._library.rewrite_sources(new_chat, name, new_sources)

    def _new_addresses(self, address: str) -> list[str]:
        node_id, index = split_address(address)
        moves = self._moves_by_node.get(node_id, {})
        return [f"{node_id}.b{new_index}" for new_index in moves.get(index, [index])]


def _is_series_of(chat_id: str, lens_name: str) -> bool:
    if not chat_id.startswith(names.SERIES) or names.base_of(chat_id):
        return False
    _, member_lens = names.split_series(chat_id)
    return member_lens == lens_name


def _as_ranges(addresses: list[str], positions: dict[str, int]) -> list[str]:
    """Join consecutive addresses into ranges."""
    runs: list[list[str]] = []
    for address in addresses:
        if runs and positions[address] == positions[runs[-1][-1]] + 1:
            runs[-1].append(address)
        else:
            runs.append([address])
    return [join_range(run[0], run[-1]) for run in runs]
