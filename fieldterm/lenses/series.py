"""A series: the chats whose names match a glob, end to end."""

import heapq
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.sources.shared.naming import worktree_aliases
from fieldterm.lenses.globs import Glob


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
