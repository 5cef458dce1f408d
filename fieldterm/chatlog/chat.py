"""A chat as a tree: its branches, and the blocks that addresses and ranges stand for."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby

from msgspec.structs import replace

from fieldterm.chatlog.addresses import AddressError, node_of, split_address, split_range
from fieldterm.chatlog.model import Block, ChatInfo, Node


class Chat:
    """A tree of nodes. It addresses the given nodes' blocks and repairs their parents, in place."""

    blocks_before = 0
    requests_before = 0
    """In a window of a chat, how many blocks and requests its branches have before it starts."""

    def __init__(self, info: ChatInfo, nodes: Iterable[Node]) -> None:
        self.info = info
        self.nodes = _parents_first(nodes)
        """Every node by id, parents first and otherwise in the source's order."""
        self.head = info.head if info.head in self.nodes else None
        for node in self.nodes.values():
            for index, block in enumerate(node.blocks):
                block.address = f"{node.id}.b{index}"

    @cached_property
    def children(self) -> dict[str | None, list[Node]]:
        """The children of each node that has any; the roots are under None."""
        children: dict[str | None, list[Node]] = {}
        for node in self.nodes.values():
            children.setdefault(node.parent, []).append(node)
        return children

    @cached_property
    def on_head(self) -> frozenset[str]:
        """The ids of the nodes on the current branch."""
        return frozenset(node.id for node in self.path_to(self.head))

    def branch_length(self, tip: str | None, loaded_blocks: int) -> int | None:
        """How many blocks the branch through `tip` has, given how many are here, if it is known."""
        return loaded_blocks

    def blocks(self) -> Iterator[Block]:
        """Yield the blocks of all branches."""
        for node in self.nodes.values():
            yield from node.blocks

    def path_to(self, node_id: str | None) -> list[Node]:
        """Return the nodes from the root down to this one."""
        path = []
        while node_id is not None:
            node = self.nodes[node_id]
            path.append(node)
            node_id = node.parent
        path.reverse()
        return path

    def branch(self, tip: str | None = None) -> list[Block]:
        """Return the blocks from the root down to `tip`, or by default down to the head."""
        return [block for node in self.path_to(tip or self.head) for block in node.blocks]

    def subset(self, blocks: list[Block]) -> "Chat":
        """Return a chat of only these blocks, which must be on one branch. Addresses are kept."""
        subset = Chat(self.info, [])
        for node_id, group in groupby(blocks, lambda block: node_of(block.address)):
            subset.nodes[node_id] = replace(
                self.nodes[node_id], parent=subset.head, blocks=list(group)
            )
            subset.head = node_id
        return subset

    def tips(self) -> list[str]:
        """Return the id of every node that has no children."""
        return [node_id for node_id in self.nodes if node_id not in self.children]

    def tip_through(self, node_id: str) -> str:
        """Return the end of the current branch if it has this node, or else of the newest one."""
        if self.head is not None and node_id in self.on_head:
            return self.head
        while children := self.children.get(node_id):
            node_id = children[-1].id
        return node_id

    def locate(self, address: str) -> tuple[Node, int]:
        """Return the node and the block index of an address. Raises AddressError."""
        node_id, index = split_address(address)
        node = self.nodes.get(node_id)
        if node is None:
            raise AddressError(f"{address}: {self.info.name} has no node '{node_id}'")
        if index >= len(node.blocks):
            available = f"b0 to b{len(node.blocks) - 1}" if node.blocks else "no blocks"
            raise AddressError(f"{address}: that node has {available}")
        return node, index

    def block(self, address: str) -> Block:
        node, index = self.locate(address)
        return node.blocks[index]

    def resolve(self, item: str) -> list[Block]:
        """Return the blocks of an address, or of `A..B` along the branch that leads to B."""
        first, last = split_range(item)
        first_node, first_index = self.locate(first)
        node, last_index = self.locate(last)
        blocks_by_node = [node.blocks[: last_index + 1]]
        while node is not first_node and node.parent is not None:
            node = self.nodes[node.parent]
            blocks_by_node.append(node.blocks)
        if node is not first_node or first_index >= len(blocks_by_node[-1]):
            raise AddressError(f"{item}: {first} is not before {last} on one branch")
        blocks_by_node[-1] = blocks_by_node[-1][first_index:]
        return [block for blocks in reversed(blocks_by_node) for block in blocks]


def _parents_first(nodes: Iterable[Node]) -> dict[str, Node]:
    """Order nodes with parents first. A missing parent, or one that closes a cycle, is removed."""
    by_id: dict[str, Node] = {}
    for node in nodes:
        by_id.setdefault(node.id, node)
    ordered: dict[str, Node] = {}
    for node in by_id.values():
        if node.parent in ordered or node.parent is None:
            ordered.setdefault(node.id, node)
            continue
        ancestors: dict[str, Node] = {}
        while node.id not in ordered:
            ancestors[node.id] = node
            if node.parent is None or node.parent not in by_id or node.parent in ancestors:
                node.parent = None
                break
            node = by_id[node.parent]
        ordered.update(reversed(ancestors.items()))
    return ordered
