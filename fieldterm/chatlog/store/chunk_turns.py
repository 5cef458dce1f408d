"""Splits a chunk into turns, which are what a search for chats ranks.

Each chunk is split alone, so that a growing chat needs only its last chunk indexed again. A turn
that runs over the end of a chunk therefore counts as two, of which the second has no request.
"""

from collections.abc import Iterable

from msgspec import Struct

from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.store.index_entries import BLOCKS_PER_CHUNK, PROSE_KINDS

REQUEST_KINDS = ("user", "queued")


class TurnBlock(Struct, gc=False):
    position: int
    """The block's position in its chunk."""
    address: str
    block: Block


class ChunkTurn(Struct, gc=False):
    """A request, and the blocks of its chunk up to the next request. It has at least one block."""

    time: float
    blocks: list[TurnBlock]

    @property
    def position(self) -> int:
        return self.blocks[0].position

    @property
    def prose(self) -> list[TurnBlock]:
        """The request and the replies, without tool calls or thinking."""
        return [placed for placed in self.blocks if placed.block.kind in PROSE_KINDS]

    @property
    def text(self) -> str:
        return "\n\n".join(placed.block.text for placed in self.prose)


def chunk_turns(nodes: Iterable[Node]) -> list[ChunkTurn]:
    """The turns in the nodes of one chunk. Tool text is not read."""
    turns: list[ChunkTurn] = []
    blocks = ((node, index, block) for node in nodes for index, block in enumerate(node.blocks))
    for position, (node, index, block) in enumerate(blocks):
        if position == BLOCKS_PER_CHUNK:
            break
        if block.kind in REQUEST_KINDS or not turns:
            turns.append(ChunkTurn(node.time, []))
        turns[-1].blocks.append(TurnBlock(position, f"{node.id}.b{index}", block))
    return turns
