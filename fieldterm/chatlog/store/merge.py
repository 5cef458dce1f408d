"""Merging what a source says now into our copy of a chat, which never loses a block."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.store import chunks, index_entries
from fieldterm.chatlog.store.archive import Archive
from fieldterm.chatlog.store.block_merge import is_earlier_state, merged_blocks
from fieldterm.chatlog.store.counts import ChatCounts, count_nodes
from fieldterm.chatlog.text import one_line

_NODE_OVERHEAD = 100
_GIVEN_TITLE_LENGTH = 200
# A log that is being followed is merged again every second, with most of its chunks unchanged.
_remembered_outline = lru_cache(maxsize=700)(chunks.unpack_outline)


@dataclass(slots=True)
class ChunkChange:
    number: int
    time: float
    nodes: bytes
    tools: bytes
    prose: list[index_entries.Row]


@dataclass(slots=True)
class ChatChange:
    """Everything is packed beforehand, so that writers hold the database briefly."""

    id: str
    revision: int
    """The stored revision that this change was made against; 0 for a new chat."""
    columns: dict[str, Any]
    chunks: list[ChunkChange]
    image_keys: set[str]
    anchors: list[str] | None = None
    """Set on a chat's last change only."""


@dataclass(slots=True)
class _Chunk:
    nodes: list[Node] = field(default_factory=list)
    chars: int = 0
    changed: bool = False
    places: dict[str, int] = field(default_factory=dict)
    """Each node's index, worked out when it is first needed."""


class ChatMerger:
    """One chat during one pass over one file. Commit each change before asking for the next."""

    def __init__(self, archive: Archive, info: ChatInfo, path: str, whole: bool) -> None:
        self._archive, self._path, self._whole = archive, path, whole
        self.id = _stored_id(archive, info, path)
        self._stored = archive.get(self.id)
        self._revision = self._stored.revision if self._stored else 0
        self._numbers: dict[str, int] = {}
        self._provisional: list[Node] = []
        self._open: dict[int, _Chunk] = {}
        self._last = -1
        for number, nodes in self._stored_outlines():
            self._last = number
            for node in nodes:
                self._numbers[node.id] = number
        self._unseen = set(self._numbers)
        self._only_in_older: list[str] = []
        self._has_news = False
        self._shorter: list[Node] = []
        """Nodes that we hold more of. What to do with them depends on the rest of the file."""
        self.is_prefix = False
        """The file is only the start of what we hold, as a backup is. Known after the last part."""

    @property
    def is_new(self) -> bool:
        return not self._revision

    def add(self, info: ChatInfo, nodes: list[Node], last: bool) -> ChatChange:
        # An older export of a chat may add to our copy, but not roll it back.
        stored = self._stored
        leads = stored is None or stored.path == self._path or info.updated >= stored.updated
        for node in nodes:
            self._unseen.discard(node.id)
            if node.id not in self._numbers:
                self._append(node)
                self._has_news = True
                if not leads:
                    self._only_in_older.append(node.id)
            elif leads and self._is_shorter(node):
                self._shorter.append(node)
            elif leads:
                self._update(node)
        if last and self._is_start_of_stored(info):
            self.is_prefix, leads = True, False
        elif last:
            for node in self._shorter:
                self._update(node)
        columns = {}
        if leads and (last or self._has_news):
            columns = _described(info, self._path)
            if not (info.title or self._has_news):
                del columns["given_title"]  # The copy may end just before the title's line.
        anchors = None
        if last:
            if leads:
                columns["dropped"] = msgspec.json.encode(self._dropped(nodes)).decode()
            elif self._only_in_older:
                dropped = sorted({*self._known_dropped(), *self._only_in_older})
                columns["dropped"] = msgspec.json.encode(dropped).decode()
            total = count_nodes(self._all_nodes())
            columns |= _counted(total)
            if leads:
                columns["created"] = info.created or total.first_time
                columns["updated"] = info.updated or total.last_time
            anchors = total.anchors
        return self._take_change(columns, info.updated, anchors)

    def _is_shorter(self, node: Node) -> bool:
        chunk, index = self._place_of(node.id)
        old = chunk.nodes[index]
        return not old.provisional and is_earlier_state(old.blocks, node.blocks)

    def _is_start_of_stored(self, info: ChatInfo) -> bool:
        stored = self._stored
        if stored is None or self._has_news or not self._whole or info.updated > stored.updated:
            return False
        if not (self._unseen or self._shorter):
            return False
        lacks_end = False
        for node in self._all_nodes():
            if node.id not in self._unseen:
                if lacks_end:
                    return False  # Something was taken out of the middle.
            elif not node.provisional:
                lacks_end = True
        return lacks_end or bool(self._shorter)

    def _append(self, node: Node) -> None:
        if self._last < 0 or self._chunk(self._last).chars >= chunks.CHUNK_CHARS:
            self._last += 1
            self._open[self._last] = _Chunk()
        chunk = self._open[self._last]
        chunk.nodes.append(node)
        chunk.chars += _weight(node)
        chunk.changed = True
        self._numbers[node.id] = self._last

    def _update(self, node: Node) -> None:
        chunk, index = self._place_of(node.id)
        old = chunk.nodes[index]
        if node == old:
            return
        if old.provisional:
            self._provisional.append(old)
        else:
            node = replace(node, blocks=merged_blocks(old.blocks, node.blocks))
        if node != old:
            chunk.nodes[index], chunk.changed = node, True
            self._has_news = True
            chunk.chars += _weight(node) - _weight(old)

    def _dropped(self, incoming: list[Node]) -> list[str]:
        """The nodes that only we still have."""
        if not self._whole:
            return [node_id for node_id in self._known_dropped() if node_id in self._unseen]
        if self._unseen:
            for node in list(self._unseen_provisional()):
                chunk, index = self._place_of(node.id)
                self._provisional.append(chunk.nodes.pop(index))
                chunk.changed, chunk.places = True, {}
                self._unseen.remove(node.id)
                del self._numbers[node.id]
        for node in self._provisional:
            self._keep_unless_recorded(node, incoming)
        return sorted(self._unseen)

    def _known_dropped(self) -> list[str]:
        row = self._archive.db.execute("SELECT dropped FROM chats WHERE id = ?", (self.id,))
        return msgspec.json.decode((row.fetchone() or ("[]",))[0], type=list[str])

    def _unseen_provisional(self) -> Iterator[Node]:
        return (node for node in self._all_nodes() if node.provisional and node.id in self._unseen)

    def _keep_unless_recorded(self, node: Node, incoming: list[Node]) -> None:
        """Provisional text normally comes back under a lasting id. If not, it gets one of ours."""
        texts = {block.text for new in incoming for block in new.blocks}
        lost = [
            block
            for block in node.blocks
            if block.kind in index_entries.PROSE_KINDS
            and block.text not in texts
            and not any(text.startswith(block.text) for text in texts)
        ]
        kept_id = short_id("\n".join(block.text for block in node.blocks))
        if lost and kept_id not in self._numbers:
            self._append(replace(node, id=kept_id, provisional=False))
            self._unseen.add(kept_id)

    def _place_of(self, node_id: str) -> tuple[_Chunk, int]:
        chunk = self._chunk(self._numbers[node_id])
        if node_id not in chunk.places:
            chunk.places = {node.id: index for index, node in enumerate(chunk.nodes)}
        return chunk, chunk.places[node_id]

    def _chunk(self, number: int) -> _Chunk:
        if number not in self._open:
            row = self._archive.db.execute(
                "SELECT nodes, tools FROM chunks WHERE chat = ? AND number = ?", (self.id, number)
            ).fetchone()
            nodes = chunks.unpack(*row)
            self._open[number] = _Chunk(nodes, sum(map(_weight, nodes)))
        return self._open[number]

    def _stored_outlines(self) -> Iterator[tuple[int, list[Node]]]:
        rows = self._archive.db.execute(
            "SELECT number, nodes FROM chunks WHERE chat = ? ORDER BY number", (self.id,)
        )
        unpack = chunks.unpack_outline if self._whole else _remembered_outline
        return ((number, unpack(packed)) for number, packed in rows)

    def _all_nodes(self) -> Iterator[Node]:
        number = -1
        for number, nodes in self._stored_outlines() if self._revision else ():
            yield from self._open[number].nodes if number in self._open else nodes
        for new in range(number + 1, self._last + 1):
            yield from self._open[new].nodes if new in self._open else ()

    def _take_change(
        self, columns: dict[str, Any], updated: float, anchors: list[str] | None
    ) -> ChatChange:
        change = ChatChange(self.id, self._revision, columns, [], set(), anchors)
        for number, chunk in self._open.items():
            if chunk.changed:
                time = next((node.time for node in chunk.nodes if node.time), updated)
                prose = list(index_entries.entries(chunk.nodes, "prose"))
                change.chunks.append(ChunkChange(number, time, *chunks.pack(chunk.nodes), prose))
                change.image_keys.update(
                    image.key for node in chunk.nodes for b in node.blocks for image in b.images
                )
        self._open = {}
        self._revision += 1
        return change


def _stored_id(archive: Archive, info: ChatInfo, path: str) -> str:
    if not info.id_is_local:
        return info.id
    own_id = short_id(f"{info.id}:{path}")
    holders = dict(
        archive.db.execute(
            "SELECT id, path FROM chats WHERE id IN (?1, ?2)"
            " UNION ALL SELECT chat, path FROM forgotten WHERE chat IN (?1, ?2)",
            (info.id, own_id),
        )
    )
    taken = holders.get(info.id, path) != path and os.path.exists(holders[info.id])
    return own_id if taken or own_id in holders else info.id


def _weight(node: Node) -> int:
    weight = _NODE_OVERHEAD
    for block in node.blocks:  # Twice as quick as `sum` over so few.
        weight += len(block.body)
    return weight


def _described(info: ChatInfo, path: str) -> dict[str, Any]:
    copied = ("source", "source_id", "name", "project", "folder", "parent", "head", "forked")
    return {name: getattr(info, name) for name in copied} | {
        "aliases": msgspec.json.encode(info.aliases).decode(),
        "given_title": one_line(info.title, _GIVEN_TITLE_LENGTH),
        "sort_key": info.order,
        "path": path,
    }


def _counted(total: ChatCounts) -> dict[str, Any]:
    copied = ("blocks", "chars", "user_turns", "branches", "tool_calls", "failures")
    return {name: getattr(total, name) for name in copied} | {
        "opening": total.opening or "(untitled)",
        "input_tokens": total.activity.input_tokens,
        "output_tokens": total.activity.output_tokens,
        "activity": msgspec.msgpack.encode(total.activity),
    }
