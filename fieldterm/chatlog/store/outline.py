"""The outline of a long chat, with which a part of it is read or changed without the rest."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from fieldterm.chatlog.model import Node

MIN_BLOCKS = 5000
"""A shorter chat has no outline, because all of it is read quickly enough."""

NumberedChunk = tuple[int, Sequence[Node]]


class Run(Struct, array_like=True, gc=False):
    """Consecutive nodes of the current branch that are in one chunk."""

    chunk: int
    last_node: str
    blocks: int
    """How many blocks the branch has from its start to the end of this run."""
    requests: int
    """How many of those blocks are requests."""


class Outline(Struct):
    runs: list[Run]
    """The current branch, from its root to the head."""
    last_chunk: int
    is_ordered: bool
    """Whether each node's parent is stored, at most one chunk after the node."""
    title_chunk: int | None
    """The chunk after which no block can change `opening`, if there is one yet."""
    opening: str
    first_time: float
    last_time: float


class OutlineChange(Struct):
    outline: Outline
    node_chunks: dict[str, int]
    """The chunk of every node or, with `tail_turn_keys`, of the nodes in the chat's last chunks."""
    tail_turn_keys: list[str] | None = None
    """Set if only the last chunks were counted again, to the turn keys that are in them."""


class _Link(Struct, gc=False):
    parent: str | None
    chunk: int
    blocks: int
    requests: int


class NodeLinks:
    """How the nodes of some chunks are linked. It keeps none of their text."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def add(self, number: int, nodes: Iterable[Node]) -> None:
        for node in nodes:
            requests = [block.kind for block in node.blocks].count("user")
            self._links[node.id] = _Link(node.parent, number, len(node.blocks), requests)

    @property
    def node_chunks(self) -> dict[str, int]:
        return {node_id: link.chunk for node_id, link in self._links.items()}

    @property
    def is_ordered(self) -> bool:
        for link in self._links.values():
            if link.parent is not None:
                parent = self._links.get(link.parent)
                if parent is None or parent.chunk > link.chunk + 1:
                    return False
        return True

    def runs_to(self, head: str | None, earlier: Sequence[Run] = ()) -> list[Run] | None:
        """The runs of the branch that ends at `head`, or None if it cannot be followed to a root.

        Where the branch leaves these chunks, it must continue in one of the `earlier` runs.
        """
        path: list[str] = []
        node_id = head
        while node_id is not None and node_id in self._links:
            if len(path) == len(self._links):  # The parents form a cycle.
                return None
            path.append(node_id)
            node_id = self._links[node_id].parent
        if not path:
            return None
        runs: list[Run] = []
        if node_id is not None:
            last_nodes = [run.last_node for run in earlier]
            if node_id not in last_nodes:
                return None
            runs += earlier[: last_nodes.index(node_id) + 1]
        blocks, requests = (runs[-1].blocks, runs[-1].requests) if runs else (0, 0)
        for node_id in reversed(path):
            link = self._links[node_id]
            blocks += link.blocks
            requests += link.requests
            if runs and runs[-1].chunk == link.chunk:
                runs.pop()
            runs.append(Run(link.chunk, node_id, blocks, requests))
        return runs
