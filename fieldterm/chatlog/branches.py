"""A chat's shape as a person thinks of it: turns, and the places where they fork."""

from typing import NamedTuple

from msgspec import Struct

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, Node


class TreeRow(Struct):
    """One row of a drawn tree: a request, or the first block after a fork."""

    node: Node
    block: Block | None
    """None for a branch that ends, or forks again, before it has any block."""
    guide: str
    """The tree's lines to the left of the row, such as `│ ├─`."""
    number: int
    """The request's number along its branch, from 1. It is 0 for any other block."""


class _Segment(NamedTuple):
    """The nodes from one fork to the next, which have not been drawn yet."""

    start: Node
    first_guide: str
    guide: str
    """The guide of every row but the first."""
    requests_before: int


def tree_rows(chat: Chat) -> list[TreeRow]:
    """Lay out a chat's tree as rows.

    At a fork the side branches come first, indented. The current branch, or else the newest,
    continues below them with no indent.
    """
    rows: list[TreeRow] = []
    stack = _segments_at_fork(chat, chat.children.get(None, []), "", chat.requests_before)
    while stack:
        segment = stack.pop()
        nodes = [segment.start]
        while len(children := chat.children.get(nodes[-1].id, [])) == 1:
            nodes.append(children[0])

        shown = _blocks_to_show(nodes)
        is_side_branch = segment.first_guide != segment.guide
        if not shown and (is_side_branch or not children):
            rows.append(TreeRow(nodes[-1], None, segment.first_guide, 0))
        requests = segment.requests_before
        guide = segment.first_guide
        for node, block in shown:
            if block.kind == "user":
                requests += 1
                rows.append(TreeRow(node, block, guide, requests))
            else:
                rows.append(TreeRow(node, block, guide, 0))
            guide = segment.guide
        stack += _segments_at_fork(chat, children, segment.guide, requests)
    return rows


def _segments_at_fork(chat: Chat, starts: list[Node], guide: str, requests: int) -> list[_Segment]:
    """Return the segments that begin at a fork, with the last to be drawn first."""
    if not starts:
        return []
    main = next((node for node in starts if node.id in chat.on_head), starts[-1])
    segments = [_Segment(main, guide, guide, requests)]
    for side in reversed(starts):
        if side is not main:
            segments.append(_Segment(side, f"{guide}├─", f"{guide}│ ", requests))
    return segments


def _blocks_to_show(nodes: list[Node]) -> list[tuple[Node, Block]]:
    """Return a segment's requests, after its opening reply or other block if that comes first."""
    blocks = [(node, block) for node in nodes for block in node.blocks]
    requests = [(node, block) for node, block in blocks if block.kind == "user"]
    for node, block in blocks:
        if block.kind == "user":
            return requests
        if block.kind == "reply":  # A regenerated reply starts a branch with no request.
            return [(node, block), *requests]
    return blocks[:1]


def side_branches(chat: Chat) -> list[tuple[str | None, list[Block]]]:
    """Return the branches off the current one, each as its fork's node and its own blocks."""
    seen = set(chat.on_head)
    branches = []
    for tip in chat.tips():
        nodes = []
        node = chat.nodes.get(tip)
        while node is not None and node.id not in seen:
            seen.add(node.id)
            nodes.append(node)
            node = chat.nodes.get(node.parent or "")
        blocks = [block for new_node in reversed(nodes) for block in new_node.blocks]
        if blocks:
            branches.append((node.id if node else None, blocks))
    return branches


def branch_ends(chat: Chat) -> list[str]:
    """Return the last node of each branch, starting with the head, which may not be a tip."""
    other_tips = [tip for tip in chat.tips() if tip != chat.head]
    return [chat.head, *other_tips] if chat.head else other_tips
