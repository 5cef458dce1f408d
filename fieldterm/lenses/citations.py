"""Resolving a lens block's sources to blocks of the chat, and ordering lens blocks by them."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from fieldterm.chatlog.addresses import AddressError, node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.lenses.markup import LensBlock


@dataclass(frozen=True, slots=True)
class ResolvedSources:
    blocks: list[Block]
    """The cited blocks, in the order cited and without repeats."""
    unresolved: dict[str, str]
    """Each source that does not resolve, with the reason."""


def resolve_sources(chat: Chat, sources: Iterable[str]) -> ResolvedSources:
    """Look up each source, which is an address or a range."""
    ranges = []
    unresolved = {}
    for source in sources:
        try:
            ranges.append(chat.resolve(source))
        except AddressError as error:
            unresolved[source] = str(error)
    if len(ranges) == 1:
        return ResolvedSources(ranges[0], unresolved)
    distinct = {block.address: block for blocks in ranges for block in blocks}
    return ResolvedSources(list(distinct.values()), unresolved)


def resolve_each(chat: Chat, blocks: Iterable[LensBlock]) -> list[ResolvedSources]:
    return [resolve_sources(chat, block.sources) for block in blocks]


def insertion_index(chat: Chat, block: LensBlock, blocks: Sequence[LensBlock]) -> int:
    """Return the index of the first of `blocks` that starts later in the chat than `block`."""
    start_of = _chat_order_key(chat)
    start = start_of(block)
    for index, other in enumerate(blocks):
        if start_of(other) > start:
            return index
    return len(blocks)


def in_chat_order(
    chat: Chat, kept: Sequence[LensBlock], added: Sequence[LensBlock]
) -> list[LensBlock]:
    """Merge the blocks, putting each added one before the first kept one that starts later."""
    if not kept:
        return list(added)
    start_of = _chat_order_key(chat)
    waiting = deque(sorted(added, key=start_of))
    merged = []
    for block in kept:
        start = start_of(block)
        while waiting and start_of(waiting[0]) < start:
            merged.append(waiting.popleft())
        merged.append(block)
    return [*merged, *waiting]


def _chat_order_key(chat: Chat) -> Callable[[LensBlock], tuple[int, int]]:
    """Return a sort key: the node number and block index at which a lens block's sources begin."""
    node_numbers = {node_id: number for number, node_id in enumerate(chat.nodes)}

    def start_of(block: LensBlock) -> tuple[int, int]:
        first_addresses = (source.partition("..")[0] for source in block.sources)
        positions = []
        for cited in resolve_sources(chat, first_addresses).blocks:
            _, index = chat.locate(cited.address)
            positions.append((node_numbers[node_of(cited.address)], index))
        return min(positions, default=(-1, 0))

    return start_of
