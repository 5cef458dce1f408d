"""A series: the chats whose names match a glob, end to end."""

import heapq
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from fieldterm.chatlog.addresses import split_address, split_range
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.sources.shared.chat_names import worktree_aliases
from fieldterm.lenses.as_chat import with_counts
from fieldterm.lenses.globs import Glob


class Series(Chat):
    """Its current branch is its members' current branches, end to end. It takes over their nodes.

    Their other branches are kept too, so that a citation still resolves after a rewind.
    """

    def __init__(self, info: ChatInfo, chats: Sequence[Chat]) -> None:
        branches = [chat.path_to(chat.head) for chat in chats]
        current = join_branches(zip((chat.info for chat in chats), branches, strict=True))
        joined = {node.id: node for node in current}
        self._member_ids = [chat.info.id for chat in chats]
        self._member_of: dict[str, int] = {}
        """For each node, the number of its member."""
        last = None
        for number, (chat, branch) in enumerate(zip(chats, branches, strict=True)):
            own = [node for node in branch if joined[node.id] is node]
            self._member_of.update((node.id, number) for node in own)
            self._add_side_branches(number, chat, branch, last, joined)
            last = own[-1].id if own else last
        nodes = sorted(joined.values(), key=lambda node: self._member_of[node.id])
        super().__init__(with_counts(info, current), nodes)
        self.info.branches = len(self.tips())

    def _add_side_branches(
        self,
        number: int,
        chat: Chat,
        branch: list[Node],
        start: str | None,
        joined: dict[str, Node],
    ) -> None:
        """`start` is the node that the member hangs from. Current branches have the first claim to
        an id, as `join_branches` gives them.
        """
        on_branch = set(map(id, branch))  # Their ids may have been changed.
        for node in chat.nodes.values():
            if id(node) in on_branch:
                continue
            if twin := joined.get(node.id):
                if _is_copy(node, twin):
                    continue
                node.id = f"{node.id}~{chat.info.id}"
            parent = chat.nodes[node.parent].id if node.parent else None
            is_in_earlier_member = self._member_of.get(parent or "", number) < number
            node.parent = start if parent is None or is_in_earlier_member else parent
            joined[node.id], self._member_of[node.id] = node, number

    def locate(self, address: str) -> tuple[Node, int]:
        """`<id>~<member's id>` still names its node when no other member has that id any more."""
        node_id, index = split_address(address)
        plain, _, member = node_id.rpartition("~")
        is_plain_now = node_id not in self.nodes and plain in self.nodes
        if is_plain_now and self._member_ids[self._member_of[plain]] == member:
            address = f"{plain}.b{index}"
        return super().locate(address)

    def resolve(self, item: str) -> list[Block]:
        """A range from a side branch into a later member follows that branch to its end first."""
        first, last = split_range(item)
        (node, index), (end, end_index) = self.locate(first), self.locate(last)
        member = self._member_of[node.id]
        if node.id in self.on_head or member >= self._member_of[end.id]:
            return super().resolve(item)
        side = [node]
        while below := self.children.get(side[-1].id):
            side.append(below[-1])
        later = [end]
        while (parent := later[-1].parent) and self._member_of[parent] > member:
            later.append(self.nodes[parent])
        blocks = [block for each in (*side, *reversed(later[1:])) for block in each.blocks]
        return [*blocks[index:], *end.blocks[: end_index + 1]]


def members(glob: str, chats: Iterable[ChatInfo], roots: Sequence[str]) -> list[ChatInfo]:
    """Oldest first, except that chats with an order of their own keep to it."""

    def root_number(chat: ChatInfo) -> int:
        path = PurePath(chat.path)
        holders = (
            number
            for number, root in enumerate(roots)
            if path.is_relative_to(root) or PurePath(root).parent == path.parent
        )
        return next(holders, len(roots))

    def began(chat: ChatInfo) -> tuple[float, float, str]:
        return chat.created or chat.updated, chat.updated, chat.id

    pattern = Glob(glob)
    matches = [c for c in chats if any(map(pattern.matches, (c.name, *worktree_aliases(c))))]
    ordered = sorted((c for c in matches if c.order), key=lambda c: (root_number(c), c.order))
    dated = sorted((chat for chat in matches if not chat.order), key=began)
    return list(heapq.merge(ordered, dated, key=began))


def join_branches(branches: Iterable[tuple[ChatInfo, list[Node]]]) -> list[Node]:
    """Hang each member's nodes from the last one's, labelling the first with the member's name.

    History that a fork shares with an earlier member is given once. Any other node whose id is
    taken becomes `<id>~<member's id>`.
    """
    joined: dict[str, Node] = {}
    last = None
    for chat, nodes in branches:
        started = False
        for node in nodes:
            if (twin := joined.get(node.id)) is not None:
                if not started and _is_copy(node, twin):
                    continue
                node.id = f"{node.id}~{chat.id}"
            if not started:
                node.label, started = chat.name, True
            node.parent, last = last, node.id
            joined[node.id] = node
    return list(joined.values())


def _is_copy(node: Node, twin: Node) -> bool:
    if node.provisional or node.time != twin.time:
        return False
    return [(b.kind, b.text) for b in node.blocks] == [(b.kind, b.text) for b in twin.blocks]
