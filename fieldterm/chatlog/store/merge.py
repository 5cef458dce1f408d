"""Merges what a source says now into our copy of a chat, which never loses a block."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from msgspec.structs import replace

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.archive import Archive
from fieldterm.chatlog.store.block_merge import is_earlier_state, merge_blocks
from fieldterm.chatlog.store.chunk_work import chunk_work
from fieldterm.chatlog.store.errors import ConflictError
from fieldterm.chatlog.store.index_entries import PROSE_KINDS, index_entries
from fieldterm.chatlog.store.interface import ChatStore
from fieldterm.chatlog.store.records import ChatChange, ChatDescription, ChunkChange, Depth
from fieldterm.chatlog.store.recount import Tail, count_whole
from fieldterm.chatlog.store.turn_entries import turn_entries
from fieldterm.chatlog.store.work_records import ChunkWork
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.work.evidence import header_evidence

_NODE_OVERHEAD_CHARS = 100
_MAX_TITLE_CHARS = 200


@dataclass(slots=True)
class _OpenChunk:
    """A chunk that is unpacked so that it can be changed."""

    nodes: list[Node] = field(default_factory=list)
    chars: int = 0
    changed: bool = False
    node_indexes: dict[str, int] = field(default_factory=dict)
    """The index of each node by its id, worked out when it is first needed."""


class ChatMerger:
    """Merges one chat during one pass over one file.

    A long chat arrives in parts. Commit the change for each part before adding the next.
    `whole` says that the file is read from its start, so a node that it lacks was removed.
    """

    def __init__(
        self, archive: Archive, info: ChatInfo, path: str, whole: bool, depth: Depth = "work"
    ) -> None:
        self._depth = depth
        self._store = archive.store.chats
        self._path = path
        self._reads_whole_file = whole
        self.id = _id_in_archive(self._store, info, path)
        self.is_prefix = False
        """The file is only the start of our copy, as a backup is. Known after the last part."""
        self._stored = self._store.get(self.id)
        self._revision = self._stored.revision if self._stored else 0
        self._folder = self._stored.folder if self._stored else info.folder
        self._open_chunks: dict[int, _OpenChunk] = {}
        self._last_chunk = -1
        self._chunk_of_node: dict[str, int] = {}
        self._has_parts = False
        self._tail: Tail | None = None
        """If set, only these chunks of our copy are read, because the rest cannot change."""
        self._tail_chunks: list[tuple[int, list[Node]]] = []
        self._unseen: set[str] = set()
        """The ids of the stored nodes that the file has not shown so far."""
        self._has_changed_nodes = False
        self._replaced_provisional: list[Node] = []
        self._only_in_older_copy: list[str] = []
        self._shortened: list[Node] = []
        """Incoming nodes that lack some of what we hold. They wait for the end of the file."""

    @property
    def is_new(self) -> bool:
        return self._revision == 0

    def add(self, info: ChatInfo, nodes: list[Node], last: bool) -> ChatChange:
        """Merge the next part of the chat, and return the change to write."""
        # An older export of a chat may add to our copy, but must not roll it back.
        is_current = self._is_current(info)
        if not self._has_parts and self._stored:
            if last and is_current and not self._reads_whole_file:
                self._tail = Tail.holding(self._store, self._stored, nodes, info.head)
            if self._tail:
                self._tail_chunks = list(map(self._read_chunk, self._tail.chunk_numbers))
            self._find_stored_nodes()
        self._has_parts = True
        for node in nodes:
            self._add_node(node, is_current)
        if last and self._is_prefix_of_stored(info):
            self.is_prefix = True
            is_current = False
        elif last:
            for node in self._shortened:
                self._update(node)

        change = ChatChange(self.id, self._revision, evidence=header_evidence(info))
        if is_current and (last or self._has_changed_nodes):
            change.description = self._description(info)
            change.outdates_work = info.folder != self._folder
            self._folder = info.folder
        if last:
            self._finish(change, info, nodes, is_current)
        # Postponed work is derived a whole chat at a time, so a long or growing chat gets it now.
        change.postpones_work = self._depth == "prose" and self.is_new and last and bool(nodes)
        self._pack_changed_chunks(change, default_time=info.updated)
        self._revision += 1
        return change

    def _find_stored_nodes(self) -> None:
        for number, nodes in self._stored_chunks():
            self._last_chunk = number
            for node in nodes:
                self._chunk_of_node[node.id] = number
        self._unseen = set(self._chunk_of_node)

    def _is_current(self, info: ChatInfo) -> bool:
        """Whether the file is our copy's own source, or is at least as recent as our copy."""
        stored = self._stored
        return stored is None or stored.path == self._path or info.updated >= stored.updated

    def _add_node(self, node: Node, is_current: bool) -> None:
        self._unseen.discard(node.id)
        if node.id not in self._chunk_of_node:
            self._append(node)
            self._has_changed_nodes = True
            if not is_current:
                self._only_in_older_copy.append(node.id)
        elif is_current and self._is_shortened(node):
            self._shortened.append(node)
        elif is_current:
            self._update(node)

    def _is_shortened(self, node: Node) -> bool:
        chunk, index = self._locate(node.id)
        old = chunk.nodes[index]
        return not old.provisional and is_earlier_state(old.blocks, node.blocks)

    def _is_prefix_of_stored(self, info: ChatInfo) -> bool:
        if self._stored is None or info.updated > self._stored.updated:
            return False
        if self._has_changed_nodes or not self._reads_whole_file:
            return False
        if not (self._unseen or self._shortened):
            return False
        lacks_end = False
        for node in self._all_nodes():
            if node.id not in self._unseen:
                if lacks_end:
                    return False  # Something was taken out of the middle.
            elif not node.provisional:
                lacks_end = True
        return lacks_end or bool(self._shortened)

    def _append(self, node: Node) -> None:
        if self._last_chunk < 0 or self._open(self._last_chunk).chars >= chunks.CHUNK_CHARS:
            self._last_chunk += 1
            self._open_chunks[self._last_chunk] = _OpenChunk()
        chunk = self._open_chunks[self._last_chunk]
        chunk.nodes.append(node)
        chunk.chars += _size(node)
        chunk.changed = True
        self._chunk_of_node[node.id] = self._last_chunk

    def _update(self, node: Node) -> None:
        chunk, index = self._locate(node.id)
        old = chunk.nodes[index]
        if node == old:
            return
        if old.provisional:
            self._replaced_provisional.append(old)
        else:
            node = replace(node, blocks=merge_blocks(old.blocks, node.blocks))
        if node != old:
            chunk.nodes[index] = node
            chunk.chars += _size(node) - _size(old)
            chunk.changed = True
            self._has_changed_nodes = True

    def _description(self, info: ChatInfo) -> ChatDescription:
        title = None  # A copy with nothing new may end just before the line that has the title.
        if info.title or self._has_changed_nodes:
            title = one_line(info.title, _MAX_TITLE_CHARS)
        return ChatDescription(
            source=info.source,
            source_id=info.source_id,
            name=info.name,
            aliases=info.aliases,
            title=title,
            project=info.project,
            folder=info.folder,
            parent=info.parent,
            head=info.head,
            forked=info.forked,
            order=info.order,
            path=self._path,
        )

    def _finish(
        self, change: ChatChange, info: ChatInfo, last_nodes: list[Node], is_current: bool
    ) -> None:
        """Fill in what is known only once the whole chat has been seen."""
        if is_current and self._reads_whole_file:
            self._resolve_provisional(last_nodes)
            change.dropped_nodes = sorted(self._unseen)
        elif is_current:
            dropped_before = self._store.dropped_nodes(self.id)
            seen = self._chunk_of_node.keys() - self._unseen
            change.dropped_nodes = [node for node in dropped_before if node not in seen]
        elif self._only_in_older_copy:
            dropped_before = self._store.dropped_nodes(self.id)
            change.dropped_nodes = sorted({*dropped_before, *self._only_in_older_copy})
        self._chunk_of_node = {}  # Counting a long chat needs the memory.
        head = self._stored.head if self._stored and not is_current else info.head
        counted = None
        if self._tail:
            counted = self._tail.count(self._tail_chunks, list(self._all_chunks()), head)
            self._tail = None
        change.counts, change.outline = counted or count_whole(self._all_chunks, head)
        if is_current:
            change.created = info.created or change.counts.first_time
            change.updated = info.updated or change.counts.last_time

    def _resolve_provisional(self, incoming: list[Node]) -> None:
        """Remove the provisional nodes that the file no longer has, without losing their text."""
        if self._unseen:
            gone = [
                node.id
                for node in self._all_nodes()
                if node.provisional and node.id in self._unseen
            ]
            for node_id in gone:
                self._replaced_provisional.append(self._remove(node_id))
        for node in self._replaced_provisional:
            self._keep_if_lost(node, incoming)

    def _remove(self, node_id: str) -> Node:
        chunk, index = self._locate(node_id)
        chunk.changed = True
        chunk.node_indexes = {}
        self._unseen.remove(node_id)
        del self._chunk_of_node[node_id]
        return chunk.nodes.pop(index)

    def _keep_if_lost(self, provisional: Node, incoming: list[Node]) -> None:
        """Provisional text normally comes back under a lasting id. If not, it gets one of ours."""
        texts = {block.text for node in incoming for block in node.blocks}

        def has_come_back(text: str) -> bool:
            return text in texts or any(other.startswith(text) for other in texts)

        prose = [block.text for block in provisional.blocks if block.kind in PROSE_KINDS]
        if all(has_come_back(text) for text in prose):
            return
        lasting_id = short_id("\n".join(block.text for block in provisional.blocks))
        if lasting_id not in self._chunk_of_node:
            self._append(replace(provisional, id=lasting_id, provisional=False))
            self._unseen.add(lasting_id)

    def _locate(self, node_id: str) -> tuple[_OpenChunk, int]:
        """The chunk that holds a node, and the node's index in it."""
        chunk = self._open(self._chunk_of_node[node_id])
        if node_id not in chunk.node_indexes:
            chunk.node_indexes = {node.id: index for index, node in enumerate(chunk.nodes)}
        return chunk, chunk.node_indexes[node_id]

    def _open(self, number: int) -> _OpenChunk:
        if number not in self._open_chunks:
            packed = self._store.chunk(self.id, number)
            if packed is None:
                raise ConflictError("a chat was removed while it was being updated")
            nodes = chunks.unpack(packed)
            self._open_chunks[number] = _OpenChunk(nodes, sum(map(_size, nodes)))
        return self._open_chunks[number]

    def _stored_chunks(self) -> Iterator[tuple[int, list[Node]]]:
        if self._tail:
            yield from self._tail_chunks
            return
        unpack = _unpack_lazily if self._reads_whole_file else _cached_unpack
        for number, packed_nodes in self._store.all_chunk_nodes(self.id):
            yield number, unpack(self._store, self.id, number, packed_nodes)

    def _read_chunk(self, number: int) -> tuple[int, list[Node]]:
        packed_nodes = self._store.chunk_nodes(self.id, number)
        if packed_nodes is None:
            raise ConflictError("a chat was removed while it was being updated")
        return number, _unpack_lazily(self._store, self.id, number, packed_nodes)

    def _all_nodes(self) -> Iterator[Node]:
        for _, nodes in self._all_chunks():
            yield from nodes

    def _all_chunks(self) -> Iterator[tuple[int, list[Node]]]:
        """The chat's chunks as merged so far. Unopened ones load tool text if it is asked for."""
        first_new_chunk = 0
        if not self.is_new:
            for number, stored_nodes in self._stored_chunks():
                chunk = self._open_chunks.get(number)
                yield number, chunk.nodes if chunk else stored_nodes
                first_new_chunk = number + 1
        for number in range(first_new_chunk, self._last_chunk + 1):
            if number in self._open_chunks:
                yield number, self._open_chunks[number].nodes

    def _pack_changed_chunks(self, change: ChatChange, default_time: float) -> None:
        """Add the changed chunks to the change, and close all chunks to free their memory."""
        for number, chunk in self._open_chunks.items():
            if not chunk.changed:
                continue
            time = next((node.time for node in chunk.nodes if node.time), default_time)
            prose = list(index_entries(chunk.nodes, "prose"))
            written = ChunkChange(number, time, chunks.pack(chunk.nodes), prose, ChunkWork(), [])
            if not change.postpones_work:
                written.work = chunk_work(self.id, self._folder, chunk.nodes)
                written.turns = turn_entries(chunk.nodes, written.work)
            if self._depth == "detail":
                written.detail = list(index_entries(chunk.nodes, "detail"))
            change.chunks.append(written)
            change.image_keys.update(
                image.key
                for node in chunk.nodes
                for block in node.blocks
                for image in block.images
                if image.key
            )
        self._open_chunks = {}


def _unpack_lazily(store: ChatStore, chat_id: str, number: int, packed_nodes: bytes) -> list[Node]:
    """A stored chunk's nodes. Counting needs the text of very few tool blocks, so none is kept."""

    def tool_text(index: int) -> str:
        current = store.chunk(chat_id, number)
        return chunks.tool_texts_for(packed_nodes, current)[index] if current else ""

    return chunks.unpack_lazily(packed_nodes, tool_text)


# A log that is being followed is merged again every second, with most of its chunks unchanged.
_cached_unpack = lru_cache(maxsize=700)(_unpack_lazily)


def _id_in_archive(store: ChatStore, info: ChatInfo, path: str) -> str:
    """The chat's own id, unless an unrelated chat has it. Then the path is made part of the id."""
    if not info.id_is_local:
        return info.id
    id_with_path = short_id(f"{info.id}:{path}")
    paths = store.source_paths([info.id, id_with_path])
    other_path = paths.get(info.id, path)
    is_taken = other_path != path and os.path.exists(other_path)
    if is_taken or id_with_path in paths:
        return id_with_path
    return info.id


def _size(node: Node) -> int:
    size = _NODE_OVERHEAD_CHARS
    for block in node.blocks:  # Twice as quick as `sum` over so few.
        size += len(block.body)
    return size
