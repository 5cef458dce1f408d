"""An archive for a caller that cannot wait for the database while it draws."""

from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.archive import Archive, ChunkReader
from fieldterm.chatlog.store.interface import Store
from fieldterm.chatlog.store.records import PackedChunk


class PreloadingArchive(Archive):
    """Loads a chat together with its tool text, and remembers every chat that it has described.

    The tool text stays compressed until it is looked at.
    """

    def __init__(self, folder: Path, store: Store) -> None:
        super().__init__(folder, store)
        self._known: dict[str, ChatInfo] = {}

    def known(self, chat_id: str) -> ChatInfo | None:
        """The chat as it was last listed, found or loaded. This does not use the database."""
        return self._known.get(chat_id)

    def _chunk_reader(self, chat_id: str, only_chunk: int | None = None) -> ChunkReader:
        chats = self.store.chats
        if only_chunk is None:
            tools = chats.all_chunk_tools(chat_id)
            nodes = chats.all_chunk_nodes(chat_id)
            loaded = {number: PackedChunk(packed, tools[number]) for number, packed in nodes}
        else:
            chunk = chats.chunk(chat_id, only_chunk)
            loaded = {only_chunk: chunk} if chunk else {}
        for chunk in loaded.values():
            chunks.check(chunk)  # Damage is reported now, and not when its block is drawn.
        return loaded.get

    def _completed(self, chats: list[ChatInfo]) -> list[ChatInfo]:
        chats = super()._completed(chats)
        self._known.update((chat.id, chat) for chat in chats)
        return chats
