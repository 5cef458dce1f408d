"""Finds the blocks that may answer a question: the moments of a search, and their turns."""

from collections.abc import Iterator

from msgspec import Struct

from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.search import Query
from fieldterm.chatlog.search.chats import Moment
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.chunk_turns import TurnBlock, chunk_turns
from fieldterm.chatlog.store.index_entries import PROSE_KINDS
from fieldterm.lenses.library import Library
from fieldterm.lenses.search.chats import find_chats

_CHATS = 3
_MOMENTS_PER_CHAT = 4


class Passage(Struct):
    """A block that may hold the answer. It is redacted whole, so that no cut leaves half a key."""

    chat: ChatInfo
    block: Block
    chat_rank: int
    """The place of its chat among the search's results, from 0."""
    place: tuple[int, int]
    """Its chunk, and its position in that."""
    is_moment: bool
    """Whether the search found this very block, and not just another in its turn."""

    @property
    def is_prose(self) -> bool:
        return self.block.kind in PROSE_KINDS or self.chat.source == "lens"


def find_passages(archive: Archive, query: Query, redactor: Redactor) -> list[Passage]:
    """The moments of the best chats, best first, and then the other prose of their turns."""
    results = find_chats(archive, query, _CHATS, moments=_MOMENTS_PER_CHAT)
    found = [(moment.chat, moment.address) for result in results for moment in result.hits]
    passages: dict[tuple[str, str], Passage] = {}
    for rank, result in enumerate(results):
        for moment in result.hits:
            for chat, placed in _blocks_of_turn(archive, moment):
                key = moment.chat, placed.address
                if key not in passages and (key in found or placed.block.kind in PROSE_KINDS):
                    block = redactor.block(placed.block)
                    place = moment.chunk, placed.position
                    passages[key] = Passage(chat, block, rank, place, is_moment=key in found)
    moments = [passages.pop(key) for key in found if key in passages]
    return [*moments, *passages.values()]


def _blocks_of_turn(archive: Archive, moment: Moment) -> Iterator[tuple[ChatInfo, TurnBlock]]:
    info = archive.get(moment.chat)
    if info is None:  # The moment is in a lens, which has no turns.
        lens = Library(archive).open_chat(moment.chat)
        _, index = lens.locate(moment.address)
        yield lens.info, TurnBlock(index, moment.address, lens.block(moment.address))
        return
    for turn in chunk_turns(archive.excerpt(info, moment.chunk).nodes.values()):
        if any(placed.address == moment.address for placed in turn.blocks):
            yield from ((info, placed) for placed in turn.blocks)
