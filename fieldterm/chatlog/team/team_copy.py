"""Brings the team's copy of one chat up to date with ours.

The copy has the nodes of every machine that pushed the chat. Where two have the same node, the
machine whose chat is more recent wins. Pushed from one machine, it has the same chunks as ours.
"""

from collections.abc import Callable, Iterator

from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.chunk_work import chunk_work
from fieldterm.chatlog.store.counts import count_nodes
from fieldterm.chatlog.store.errors import ConflictError
from fieldterm.chatlog.store.index_entries import index_entries
from fieldterm.chatlog.store.interface import ChatStore
from fieldterm.chatlog.store.records import ChatChange, ChatDescription, ChunkChange
from fieldterm.chatlog.store.turn_entries import turn_entries
from fieldterm.chatlog.store.work_records import Evidence
from fieldterm.chatlog.team.redacted import RedactedNode

_MAX_OPEN_CHUNKS = 32


class TeamCopy:
    """Call `add` for each of our chunks that may have changed, in order, and then `finish`.

    A long chat is committed in several steps. Each can be repeated, so a push can stop anywhere.
    """

    def __init__(
        self,
        team: ChatStore,
        ours: ChatInfo,
        stored: ChatInfo | None,
        describe: Callable[[], ChatDescription],
        read_image: Callable[[str], bytes | None],
    ) -> None:
        """`describe` is called for each commit, when the redactor knows more of the secrets."""
        self._team = team
        self._ours = ours
        self._stored = stored
        self._describe = describe
        self._read_image = read_image
        self.revision = stored.revision if stored else 0
        self.sent_bytes = 0
        self._is_current = stored is None or ours.updated >= stored.updated
        self._folder = describe().folder if self._is_current or not stored else stored.folder
        self._outlines = dict(team.all_chunk_nodes(ours.id)) if stored else {}
        """The packed nodes of each chunk that the team has, by its number."""
        self._chunk_of_node: dict[str, int] = {}
        self._provisional: set[str] = set()
        for number, packed_nodes in self._outlines.items():
            for node in chunks.unpack_outline(packed_nodes):
                self._chunk_of_node[node.id] = number
                if node.provisional:
                    self._provisional.add(node.id)
        self._open_chunks: dict[int, dict[str, RedactedNode]] = {}
        self._changed: set[int] = set()
        self._only_ours: set[str] = set()
        """The nodes that the team lacked. One may be added again, with more of it masked."""

    def is_same_chat(self, node_ids: set[str]) -> bool:
        """Some programs number their chats, so that unrelated ones can have the same id."""
        lasting = self._chunk_of_node.keys() - self._provisional
        return not lasting or not lasting.isdisjoint(node_ids)

    def add(self, number: int, nodes: list[RedactedNode]) -> None:
        """Take the nodes of our chunk that has this number."""
        has_moved = self._stored is not None and self._stored.folder != self._folder
        for incoming in nodes:
            node = incoming.node
            after_parent = max(number, self._chunk_of_node.get(node.parent or "", 0))
            target = self._chunk_of_node.setdefault(node.id, after_parent)
            chunk = self._open(target)
            old = chunk.pop(node.id, None)  # Putting it back last gives the chunk our order.
            if old is None:
                self._only_ours.add(node.id)
            if old and not self._is_current and node.id not in self._only_ours:
                chunk[node.id] = incoming if old.node == node else old
                continue
            chunk[node.id] = incoming
            if old is None or old.node != node or has_moved:
                self._changed.add(target)
        if len(self._open_chunks) >= _MAX_OPEN_CHUNKS:
            self._commit(self._next_change())

    def remove_replaced(self, node_ids: set[str]) -> None:
        """Remove the provisional nodes that our chat, which has these ids, no longer has."""
        if not self._is_current:
            return
        for node_id in self._provisional - node_ids:
            number = self._chunk_of_node.pop(node_id)
            del self._open(number)[node_id]
            self._changed.add(number)

    def finish(self, node_ids: set[str], dropped: list[str], evidence: set[Evidence]) -> None:
        """Commit the rest. `dropped` are those of our nodes that their source no longer has."""
        change = self._next_change()
        if not (self._is_current or change.chunks or self.sent_bytes or self._lacks_counts()):
            return
        change.counts = count_nodes(self._all_nodes())
        change.evidence = evidence
        if self._is_current:
            dropped_before = self._team.dropped_nodes(self._ours.id) if self._stored else []
            change.dropped_nodes = sorted({*dropped_before} - node_ids | {*dropped})
            change.created, change.updated = self._ours.created, self._ours.updated
        self._commit(change)

    def _lacks_counts(self) -> bool:
        """Whether an earlier push stopped after it had sent nodes, and before it counted them."""
        assert self._stored
        return self._stored.blocks != sum(len(node.blocks) for node in self._all_nodes())

    def _all_nodes(self) -> Iterator[Node]:
        for number in sorted(self._outlines):
            yield from chunks.unpack_outline(self._outlines[number])

    def _open(self, number: int) -> dict[str, RedactedNode]:
        if number not in self._open_chunks:
            nodes = []
            if number in self._outlines:
                packed = self._team.chunk(self._ours.id, number)
                if packed is None or packed.nodes != self._outlines[number]:
                    raise ConflictError("another machine changed a chat while it was being pushed")
                nodes = chunks.unpack(packed)
            self._open_chunks[number] = {node.id: RedactedNode(node, node) for node in nodes}
        return self._open_chunks[number]

    def _next_change(self) -> ChatChange:
        """Pack the changed chunks, and close all chunks to free their memory."""
        change = ChatChange(self._ours.id, self.revision)
        for number in sorted(self._changed):
            redacted = self._open_chunks[number].values()
            nodes = [each.node for each in redacted]
            work = chunk_work(change.id, self._folder, (each.with_diffs for each in redacted))
            time = next((node.time for node in nodes if node.time), self._ours.updated)
            packed = chunks.pack(nodes)
            prose = list(index_entries(nodes, "prose"))
            turns = turn_entries(nodes, work)
            change.chunks.append(ChunkChange(number, time, packed, prose, work, turns))
            images = (image for node in nodes for block in node.blocks for image in block.images)
            change.image_keys.update(image.key for image in images if image.key)
            self._outlines[number] = packed.nodes
        self._open_chunks = {}
        self._changed = set()
        return change

    def _commit(self, change: ChatChange) -> None:
        if not (change.chunks or change.counts):
            return
        if self._is_current:
            change.description = self._describe()
        self._team.write([change], self._read_image)
        self.revision += 1
        self.sent_bytes += sum(chunk.packed.size for chunk in change.chunks)
