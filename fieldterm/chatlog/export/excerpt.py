"""What is to be exported, copied out of the archive and already redacted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.branches import branch_ends
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.redaction import Redactor
from fieldterm.errors import FieldtermError


@dataclass(frozen=True, slots=True)
class Fork:
    """What one path adds to the paths before it."""

    number: int
    """The path's place among the excerpt's ends, from 1."""
    node_ids: list[str]


@dataclass
class Excerpt:
    info: ChatInfo
    nodes: dict[str, Node]
    """Parents first. A range may begin or end within one, so blocks keep their addresses."""
    ends: list[str]
    """The last node of each path, the current one first."""
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For a lens, what each block cites, by its address."""

    def path_to(self, end: str) -> list[Node]:
        path, at = [], self.nodes.get(end)
        while at is not None:
            path.append(at)
            at = self.nodes.get(at.parent or "")
        return path[::-1]

    def keep_only(self, addresses: set[str]) -> None:
        for name, node in self.nodes.items():
            self.nodes[name] = replace(
                node, blocks=[b for b in node.blocks if b.address in addresses]
            )
        self.sources = {at: cited for at, cited in self.sources.items() if at in addresses}

    @cached_property
    def forks(self) -> dict[str, Fork]:
        """By the end of each path."""
        forks, seen = {}, set()
        for number, end in enumerate(self.ends, 1):
            added, at = [], self.nodes.get(end)
            while at is not None and at.id not in seen:
                seen.add(at.id)
                added.append(at.id)
                at = self.nodes.get(at.parent or "")
            forks[end] = Fork(number, added[::-1])
        return forks

    def nodes_added_by(self, end: str) -> list[Node]:
        return [self.nodes[node_id] for node_id in self.forks[end].node_ids]

    def block_before(self, node: Node) -> Block | None:
        at = self.nodes.get(node.parent or "")
        while at is not None and not at.blocks:
            at = self.nodes.get(at.parent or "")
        return at.blocks[-1] if at else None

    def runs(self) -> Iterator[tuple[Block | None, list[Node]]]:
        """Each node once: the first path, and then what each other adds, with the block before."""
        for end in self.ends:
            added = self.nodes_added_by(end)
            if any(node.blocks for node in added):
                yield self.block_before(added[0]), added


OpenChild = Callable[[str], Excerpt | None]


def make_excerpt(
    chat: Chat, redactor: Redactor | None, span: str | None = None, branch: int | None = None
) -> Excerpt:
    """The whole chat, a range of it, or one branch: 1 is the current one."""
    ends, nodes = branch_ends(chat), list(chat.nodes.values())
    if span:
        blocks = chat.resolve(span)
        ends, wanted = [node_of(blocks[-1].address)], {block.address for block in blocks}
        path = chat.path_to(ends[0])
        start = next(n for n, node in enumerate(path) if node.id == node_of(blocks[0].address))
        nodes = [
            replace(n, blocks=[b for b in n.blocks if b.address in wanted]) for n in path[start:]
        ]
        nodes[0].parent = None
    elif branch:
        if branch > len(ends):
            raise FieldtermError(f"{chat.info.name} has no branch {branch}; it has {len(ends)}.")
        ends = [ends[branch - 1]]
        nodes = chat.path_to(ends[0])
    if redactor:
        return Excerpt(redactor.info(chat.info), {n.id: redactor.node(n) for n in nodes}, ends)
    return Excerpt(chat.info, {node.id: node for node in nodes}, ends)
