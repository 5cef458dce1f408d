"""A chat as a tree: its branches, and the blocks that addresses and ranges stand for."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby

from msgspec.structs import replace

from fieldterm.chatlog.addresses import AddressError, node_of, split_address, split_range
from fieldterm.chatlog.model import Block, ChatInfo, Node


class Chat:
    """Takes over the nodes: addresses their blocks and mends missing parents and cycles."""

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

    def blocks(self) -> Iterator[Block]:
        """The blocks of all branches."""
        for node in self.nodes.values():
            yield from node.blocks

    def path_to(self, node_id: str | None) -> list[Node]:
        path = []
        while node_id is not None:
            path.append(node := self.nodes[node_id])
            node_id = node.parent
        path.reverse()
        return path

    def branch(self, tip: str | None = None) -> list[Block]:
        """The blocks from the root down to `tip`; the current branch by default."""
        return [block for node in self.path_to(tip or self.head) for block in node.blocks]

    def subset(self, blocks: list[Block]) -> "Chat":
        """A chat of only these blocks, which lie along one branch and keep their addresses."""
        subset = Chat(self.info, [])
        for node_id, held in groupby(blocks, lambda block: node_of(block.address)):
            subset.nodes[node_id] = replace(
                self.nodes[node_id], parent=subset.head, blocks=list(held)
            )
            subset.head = node_id
        return subset

    def tips(self) -> list[str]:
        """The last node of every branch."""
        return [node_id for node_id in self.nodes if node_id not in self.children]

    def tip_through(self, node_id: str) -> str:
        """The end of a branch that has this node: the current one if it can, else the newest."""
        if self.head is not None and node_id in self.on_head:
            return self.head
        while below := self.children.get(node_id):
            node_id = below[-1].id
        return node_id

    def locate(self, address: str) -> tuple[Node, int]:
        node_id, index = split_address(address)
        node = self.nodes.get(node_id)
        if node is None:
            raise AddressError(f"{address}: {self.info.name} has no node '{node_id}'")
        if index >= len(node.blocks):
            held = f"b0 to b{len(node.blocks) - 1}" if node.blocks else "no blocks"
            raise AddressError(f"{address}: that node has {held}")
        return node, index

    def block(self, address: str) -> Block:
        node, index = self.locate(address)
        return node.blocks[index]

    def resolve(self, item: str) -> list[Block]:
        """The blocks of an address, or of `A..B` read along the branch that leads to B."""
        first, last = split_range(item)
        first_node, first_index = self.locate(first)
        node, last_index = self.locate(last)
        runs = [node.blocks[: last_index + 1]]
        while node is not first_node and node.parent is not None:
            node = self.nodes[node.parent]
            runs.append(node.blocks)
        if node is not first_node or first_index >= len(runs[-1]):
            raise AddressError(f"{item}: {first} is not before {last} on one branch")
        runs[-1] = runs[-1][first_index:]
        return [block for run in reversed(runs) for block in run]


def _parents_first(nodes: Iterable[Node]) -> dict[str, Node]:
    given: dict[str, Node] = {}
    for node in nodes:
        given.setdefault(node.id, node)
    ordered: dict[str, Node] = {}
    for node in given.values():
        if node.parent in ordered or node.parent is None:
            ordered.setdefault(node.id, node)
            continue
        waiting: dict[str, Node] = {}
        while node.id not in ordered:
            waiting[node.id] = node
            if node.parent is None or node.parent not in given or node.parent in waiting:
                node.parent = None
                break
            node = given[node.parent]
        ordered.update(reversed(waiting.items()))
    return ordered
