"""The part of a chat that is to be exported, already redacted. Every format is written from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.branches import branch_ends
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo, Kind, Node
from fieldterm.chatlog.redaction import Redactor
from fieldterm.errors import FieldtermError


@dataclass(frozen=True, slots=True)
class Branch:
    """The nodes that one branch adds to the branches before it."""

    number: int
    """The branch's position in `Excerpt.ends`, from 1."""
    node_ids: list[str]


@dataclass(frozen=True, slots=True)
class Quotation:
    """A few words from what a citation covers, with who said them and when."""

    text: str
    kind: Kind
    time: float
    cited_blocks: int


@dataclass
class Excerpt:
    """A whole chat, one of its branches or a range of it."""

    info: ChatInfo
    nodes: dict[str, Node]
    """The nodes by id, parents first. Blocks keep their addresses, even in a partial node."""
    ends: list[str]
    """The last node of each branch, starting with the current one."""
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For a lens, the citations of each block, by the block's address."""
    quotations: dict[tuple[str, str], Quotation] = field(default_factory=dict)
    """For a lens, a quotation for each citation, by the block's address and the citation."""

    def path_to(self, end: str) -> list[Node]:
        path = []
        node = self.nodes.get(end)
        while node is not None:
            path.append(node)
            node = self.nodes.get(node.parent or "")
        return path[::-1]

    def keep_only(self, addresses: set[str]) -> None:
        """Remove every block but those at these addresses."""
        for node_id, node in self.nodes.items():
            self.nodes[node_id] = _with_only(node, addresses)
        self.sources = {
            address: cited for address, cited in self.sources.items() if address in addresses
        }

    @cached_property
    def branches(self) -> dict[str, Branch]:
        """Each branch, by the id of its last node."""
        branches = {}
        seen = set()
        for number, end in enumerate(self.ends, 1):
            added = []
            node = self.nodes.get(end)
            while node is not None and node.id not in seen:
                seen.add(node.id)
                added.append(node.id)
                node = self.nodes.get(node.parent or "")
            branches[end] = Branch(number, added[::-1])
        return branches

    def nodes_added_by(self, end: str) -> list[Node]:
        return [self.nodes[node_id] for node_id in self.branches[end].node_ids]

    def block_before(self, node: Node) -> Block | None:
        ancestor = self.nodes.get(node.parent or "")
        while ancestor is not None and not ancestor.blocks:
            ancestor = self.nodes.get(ancestor.parent or "")
        return ancestor.blocks[-1] if ancestor else None

    def branch_sections(self) -> Iterator[tuple[Block | None, list[Node]]]:
        """Yield, for each branch, the block that it follows and the nodes that it adds."""
        for end in self.ends:
            added = self.nodes_added_by(end)
            if any(node.blocks for node in added):
                yield self.block_before(added[0]), added


OpenSubAgent = Callable[[str], Excerpt | None]
"""Returns the excerpt of a sub-agent, given the id of its chat."""


def make_excerpt(
    chat: Chat, redactor: Redactor | None, span: str | None = None, branch: int | None = None
) -> Excerpt:
    """Take the whole chat, a range of it, or the branch of that number (1 is the current one)."""
    ends = branch_ends(chat)
    if span:
        nodes = _nodes_in_range(chat, span)
        ends = [nodes[-1].id]
    elif branch:
        if branch > len(ends):
            raise FieldtermError(f"{chat.info.name} has no branch {branch}; it has {len(ends)}.")
        ends = [ends[branch - 1]]
        nodes = chat.path_to(ends[0])
    else:
        nodes = list(chat.nodes.values())
    info = chat.info
    if redactor:
        info = redactor.info(info)
        nodes = [redactor.node(node) for node in nodes]
    return Excerpt(info, {node.id: node for node in nodes}, ends)


def _nodes_in_range(chat: Chat, span: str) -> list[Node]:
    blocks = chat.resolve(span)
    path = chat.path_to(node_of(blocks[-1].address))
    node_ids = [node.id for node in path]
    first_node = node_of(blocks[0].address)
    if first_node not in node_ids:  # In a series, a range can lead from a side branch onwards.
        return list(chat.subset(blocks).nodes.values())
    # The path also has the nodes without blocks, which may hold tokens.
    addresses = {block.address for block in blocks}
    nodes = [_with_only(node, addresses) for node in path[node_ids.index(first_node) :]]
    nodes[0].parent = None
    return nodes


def _with_only(node: Node, addresses: set[str]) -> Node:
    return replace(node, blocks=[block for block in node.blocks if block.address in addresses])
