"""The archive as its callers see it: they list chats, find one by name, and load it."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.model import ChatInfo, Image, Node
from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.errors import DamagedArchiveError, StoreError
from fieldterm.chatlog.store.interface import Store
from fieldterm.chatlog.store.labels import Labels
from fieldterm.chatlog.store.queries import ChatFilter
from fieldterm.chatlog.store.records import PackedChunk
from fieldterm.chatlog.store.sqlite.store import SqliteStore
from fieldterm.errors import AmbiguousNameError, FieldtermError, NotFoundError
from fieldterm.extras import install_command
from fieldterm.folders import data_folder
from fieldterm.text import clean_text

if TYPE_CHECKING:
    from fieldterm.chatlog.sources.reader import FoundLens

ChunkReader = Callable[[int], PackedChunk | None]

_MAX_CANDIDATES_SHOWN = 10
_UnpackedChunks = dict[tuple[str, int, int], list[Node]]
"""The nodes of chunks, by the chat's id, the chunk's number and a hash of its packed nodes."""


class Archive:
    """The stored chats, with the labels that the user gave them. Safe to share between threads.

    Use it as a context manager: that closes it, and turns a `StoreError` into a clear message.
    Lists of chats are newest first.
    """

    def __init__(self, folder: Path, store: Store) -> None:
        self.folder = folder
        self.store = store
        self.labels = Labels(folder)

    @classmethod
    def open(cls, folder: Path | None = None) -> Self:
        """Open the archive in a folder, by default the user's, and create it if there is none."""
        folder = folder or data_folder()
        return cls(folder, SqliteStore.open(folder))

    @classmethod
    def open_team(cls, url: str, folder: Path | None = None, *, create: bool = False) -> Self:
        """Open a team's archive on PostgreSQL, with the labels in a local folder.

        It connects when it is first used, so a server that is down raises a `StoreError` then.
        With `create`, it connects now, and makes or upgrades the schema if that is needed.
        """
        if find_spec("psycopg") is None:
            raise FieldtermError(f"A team's archive needs psycopg. Run: {install_command('team')}")
        from fieldterm.chatlog.store.postgres.store import PostgresStore

        store = PostgresStore.open(url)
        if create:
            try:
                store.migrate()
            except StoreError as error:
                raise store.handle_failure(error) from error
        return cls(folder or data_folder(), store)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()
        if isinstance(error, StoreError):
            raise self.store.handle_failure(error) from error

    def close(self) -> None:
        self.store.close()

    @property
    def disk_is_full(self) -> bool:
        """Whether there was no room to open the archive for writing, so it can only be read."""
        return self.store.disk_is_full

    def chats(self, sub_agents: bool = False, limit: int | None = None) -> list[ChatInfo]:
        """The chats that have blocks."""
        return self._completed(self.store.chats.newest(sub_agents=sub_agents, limit=limit))

    def chats_matching(self, chats: ChatFilter | None, sub_agents: bool = False) -> list[ChatInfo]:
        """The chats that have blocks and pass the filter, if there is one."""
        found = self.chats(sub_agents)
        if chats is None:
            return found
        allowed = set(self.store.chats.ids_matching(chats))
        return [chat for chat in found if chat.id in allowed]

    def all_chats(self) -> list[ChatInfo]:
        """Every chat and sub-agent, even one that has no blocks."""
        return self._completed(self.store.chats.all())

    def children_of(self, chat_id: str, *, include_empty: bool = False) -> list[ChatInfo]:
        """The sub-agents that a chat started."""
        children = self.store.chats.children_of(chat_id)
        return self._completed([child for child in children if child.blocks or include_empty])

    def get(self, chat_id: str) -> ChatInfo | None:
        """The chat with exactly this id."""
        chat = self.store.chats.get(chat_id)
        return self._completed([chat])[0] if chat else None

    def find(self, name: str) -> ChatInfo:
        """The chat with this id, name or source id, or else the one that has it as a prefix."""
        name = clean_text(name)
        if chat := self.get(name):
            return chat
        candidates = self.store.chats.with_name_containing(name)
        found = self._completed(_best_matches(name, candidates))
        found = found or self._find_by_project_alias(name)
        if not found:
            command = "fieldterm list --team" if self.store.is_shared else "fieldterm list"
            raise NotFoundError(f"No chat is named '{name}'. `{command}` shows them all.")
        if len(found) > 1:
            raise AmbiguousNameError(_ambiguity_message(name, found))
        return found[0]

    def load(
        self,
        chat_id: str,
        earlier: Chat | None = None,
        on_chunk: Callable[[int], None] | None = None,
    ) -> Chat:
        """Load a whole chat. With an `earlier` load of it, only changed chunks are unpacked.

        `on_chunk` is told how many blocks each chunk had, and may raise to cancel the loading.
        """
        reusable = earlier.unpacked_chunks if isinstance(earlier, _LoadedChat) else {}
        unpacked: _UnpackedChunks = {}
        with self.store.snapshot():
            chats = self.store.chats
            reads = chats.get, chats.dropped_nodes, chats.all_chunk_nodes
            self.store.prefetch(partial(read, chat_id) for read in reads)
            tool_texts = _ToolTextLoader(self._chunk_reader(chat_id))
            info = self.get(chat_id)
            if info is None:
                raise NotFoundError(f"The archive has no chat with the id '{chat_id}'.")
            dropped_nodes = chats.dropped_nodes(chat_id)
            for number, packed_nodes in chats.all_chunk_nodes(chat_id):
                key = chat_id, number, hash(packed_nodes)
                unpacked[key] = reusable.get(key) or tool_texts.unpack(number, packed_nodes)
                if on_chunk:
                    on_chunk(sum(len(node.blocks) for node in unpacked[key]))
        chat = _LoadedChat(info, (node for nodes in unpacked.values() for node in nodes))
        for node_id in chat.nodes.keys() & dropped_nodes:
            for block in chat.nodes[node_id].blocks:
                block.dropped = True
        # A dropped node may return to its source, so blocks marked above must not be reused.
        chat.unpacked_chunks = {} if dropped_nodes else unpacked
        return chat

    def excerpt(self, info: ChatInfo, chunk: int = 0) -> Chat:
        """Load one chunk of a chat as a chat. This is quick however long the whole chat is."""
        return Chat(info, self.nodes_of_chunk(info.id, chunk))

    def nodes_of_chunk(self, chat_id: str, chunk: int) -> list[Node]:
        """The nodes of one chunk, whose parents may be in other chunks."""
        packed_nodes = self.store.chats.chunk_nodes(chat_id, chunk)
        if packed_nodes is None:
            return []
        return _ToolTextLoader(self._chunk_reader(chat_id, chunk)).unpack(chunk, packed_nodes)

    def image_bytes(self, image: Image) -> bytes | None:
        """The image's bytes, from our copy or else from its file. None if neither has them."""
        if image.key:
            return self.store.chats.image(image.key)
        if image.file and not self.store.is_shared:  # A teammate must not choose what we read.
            return _read_linked_image(image)
        return None

    def is_source_file(self, path: Path) -> bool:
        """Whether a stored chat was read from this file."""
        return self.store.files.holds_chat(os.path.realpath(path))

    def recent_projects(self, limit: int) -> list[str]:
        return self.store.chats.recent_projects(limit)

    def roots(self) -> list[str]:
        """The paths that were given to `index`, in that order."""
        return self.store.files.roots()

    def found_lenses(self, folder: str | None = None) -> "list[FoundLens]":
        """The lenses found in source files: all, or those that Field filed under one folder."""
        return self.store.files.found_lenses(folder)

    def _chunk_reader(self, chat_id: str, only_chunk: int | None = None) -> ChunkReader:
        """Return the function through which a chat that is being loaded gets its tool text."""
        return partial(self.store.chats.chunk, chat_id)

    def _find_by_project_alias(self, name: str) -> list[ChatInfo]:
        """These names are tried last, so that a merge never makes a chat's own name ambiguous."""
        _, slash, rest = name.partition("/")
        if not slash:
            return []
        chats = self._completed(self.store.chats.with_name_containing(f"/{rest}"))
        named = [chat for chat in chats if name in chat.project_aliases]
        return named or [
            chat for chat in chats if any(alias.startswith(name) for alias in chat.project_aliases)
        ]

    def _completed(self, chats: list[ChatInfo]) -> list[ChatInfo]:
        """Give the chats their projects and their labels."""
        placements = {}
        if not self.store.chats.includes_placements:
            placements = self.store.projects.placements_of_chats([chat.id for chat in chats])
        labels = self.labels.by_chat()
        for chat in chats:
            if placement := placements.get(chat.id):
                chat.project = placement.project
                chat.project_names = placement.names
                chat.root = placement.root
            if label := labels.get(chat.id):
                chat.title = label.title or chat.title
                chat.starred = label.starred
                chat.tags = label.tags
        return chats


class _LoadedChat(Chat):
    """A chat that keeps its chunks, so that loading it again can reuse them."""

    unpacked_chunks: _UnpackedChunks


class _ToolTextLoader:
    """Loads one chat's tool text when it is asked for, a chunk at a time, and caches a few."""

    def __init__(self, read_chunk: ChunkReader) -> None:
        @lru_cache(maxsize=16)
        def load_texts(number: int, packed_nodes: bytes) -> list[str]:
            current = read_chunk(number)
            return chunks.tool_texts_for(packed_nodes, current) if current else []

        self._load_texts = load_texts

    def unpack(self, number: int, packed_nodes: bytes) -> list[Node]:
        """The nodes of a chunk, with tool blocks that get their text from this loader."""
        return chunks.unpack_lazily(packed_nodes, partial(self._fetch, number, packed_nodes))

    def _fetch(self, number: int, packed_nodes: bytes, tool_index: int) -> str:
        texts = self._load_texts(number, packed_nodes)
        if not texts:  # The chat was forgotten while it was open.
            return ""
        if tool_index >= len(texts):
            raise DamagedArchiveError("the text of a tool call is missing")
        return texts[tool_index]


def _best_matches(name: str, chats: list[ChatInfo]) -> list[ChatInfo]:
    """A chat's own name wins over its other names, and a whole name wins over a prefix."""
    if named := [chat for chat in chats if chat.name == name]:
        return named
    if named := [chat for chat in chats if name in _all_names(chat)]:
        return named
    if not name:
        return []
    return [chat for chat in chats if any(other.startswith(name) for other in _all_names(chat))]


def _all_names(chat: ChatInfo) -> tuple[str, ...]:
    return chat.id, chat.name, chat.source_id, *chat.aliases


def _ambiguity_message(name: str, chats: list[ChatInfo]) -> str:
    lines = [f"'{name}' names {len(chats)} chats:"]
    for chat in chats[:_MAX_CANDIDATES_SHOWN]:
        lines.append(f"  {chat.id}  {chat.name}  {chat.title[:50]}")
    if len(chats) > _MAX_CANDIDATES_SHOWN:
        lines.append(f"  and {len(chats) - _MAX_CANDIDATES_SHOWN} more")
    return "\n".join(lines)


def _read_linked_image(image: Image) -> bytes | None:
    """Read an image that was too large to copy from the file or the zip that holds it."""
    import zipfile
    import zlib

    with suppress(OSError, KeyError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error):
        if not image.member:
            with open(image.file, "rb") as file:
                return file.read(MAX_LINE_BYTES)
        with zipfile.ZipFile(image.file) as export, export.open(image.member) as member:
            return member.read(MAX_LINE_BYTES)
    return None
