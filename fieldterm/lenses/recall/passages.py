"""Finds the blocks that may answer a question: the moments of a search, and their turns."""

from collections.abc import Iterator

from msgspec import Struct

from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.search import Query
from fieldterm.chatlog.search.chats import Moment
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.chunk_turns import chunk_turns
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
    is_moment: bool
    """Whether the search found this very block, and not just another in its turn."""

    @property
    def is_prose(self) -> bool:
        return self.block.kind in PROSE_KINDS or self.chat.source == "lens"


def find_passages(archive: Archive, query: Query, redactor: Redactor) -> list[Passage]:
    """The moments of the best chats, best first, and then the other prose of their turns."""
    moments: dict[tuple[str, str], Passage] = {}
    others: dict[tuple[str, str], Passage] = {}
    results = find_chats(archive, query, _CHATS, moments=_MOMENTS_PER_CHAT)
    for rank, result in enumerate(results):
        for moment in result.hits:
            for chat, block in _blocks_of_turn(archive, moment):
                key = chat.id, block.address
                if block.address == moment.address:
                    moments[key] = Passage(chat, redactor.block(block), rank, is_moment=True)
                elif key not in others and block.kind in PROSE_KINDS:
                    others[key] = Passage(chat, redactor.block(block), rank, is_moment=False)
    return [*moments.values(), *(others[key] for key in others if key not in moments)]


def _blocks_of_turn(archive: Archive, moment: Moment) -> Iterator[tuple[ChatInfo, Block]]:
    info = archive.get(moment.chat)
    if info is None:  # The moment is in a lens, which has no turns.
        lens = Library(archive).open_chat(moment.chat)
        yield lens.info, lens.block(moment.address)
        return
    for turn in chunk_turns(archive.excerpt(info, moment.chunk).nodes.values()):
        if any(placed.address == moment.address for placed in turn.blocks):
            yield from ((info, placed.block) for placed in turn.blocks)
