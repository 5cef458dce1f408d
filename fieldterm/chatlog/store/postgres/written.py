"""What `ChatStore.write` tells the modules that index a chunk."""

from msgspec import Struct

from fieldterm.chatlog.store.records import ChunkChange


class WrittenChunk(Struct):
    """A chunk that was just stored. Rows that referred to an earlier one's slot were deleted."""

    chat: str
    project: str
    slot: int
    change: ChunkChange
