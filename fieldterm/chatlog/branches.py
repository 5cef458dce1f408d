"""A chat's shape as a person thinks of it: turns, and the places where they fork."""

from msgspec import Struct

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, Node


class TreeRow(Struct):
    """A request, or the first thing said after a fork."""

    node: Node
    block: Block | None
    """None for a branch that ends, or forks again, before anything is said."""
    guide: str
    """The lines to the left of the row."""
    number: int
    """Which request this is along its branch, from 1; 0 if it is no request."""


def tree_rows(chat: Chat) -> list[TreeRow]:
    """At a fork the side branches come first, indented; the current or newest runs straight on."""
    rows: list[TreeRow] = []
    pending: list[tuple[Node, str, str, int]] = []

    def fork(below: list[Node], guide: str, number: int) -> None:
        main = next((node for node in below if node.id in chat.on_head), below[-1])
        pending.append((main, guide, guide, number))
        for side in reversed(below):
            if side is not main:
                pending.append((side, f"{guide}├─", f"{guide}│ ", number))

    if roots := chat.children.get(None):
        fork(roots, "", 0)
    while pending:
        node, first_guide, guide, number = pending.pop()
        line = [node]
        while len(below := chat.children.get(line[-1].id, [])) == 1:
            line.append(below[0])
        shown = [(n, b) for n in line for b in n.blocks if b.kind == "user"]
        # A regenerated reply starts a branch with no request of its own.
        said = next(((n, b) for n in line for b in n.blocks if b.kind in ("user", "reply")), None)
        said = said or next(((n, b) for n in line for b in n.blocks), None)
        if said is None:
            if not below or first_guide != guide:
                rows.append(TreeRow(line[-1], None, first_guide, 0))
        elif said[1].kind != "user":
            shown.insert(0, said)
        for position, (holder, block) in enumerate(shown):
            number += block.kind == "user"
            row_guide = guide if position else first_guide
            rows.append(TreeRow(holder, block, row_guide, number if block.kind == "user" else 0))
        if below:
            fork(below, guide, number)
    return rows


def side_branches(chat: Chat) -> list[tuple[str | None, list[Block]]]:
    """What is off the current branch, each block once: the node it leaves from, and its blocks."""
    seen, branches = set(chat.on_head), []
    for tip in chat.tips():
        nodes, at = [], chat.nodes.get(tip)
        while at is not None and at.id not in seen:
            seen.add(at.id)
            nodes.append(at)
            at = chat.nodes.get(at.parent or "")
        if blocks := [block for node in reversed(nodes) for block in node.blocks]:
            branches.append((at.id if at else None, blocks))
    return branches


def branch_ends(chat: Chat) -> list[str]:
    """Where each branch ends, the current one first. After a rewind, that need not be a tip."""
    return list(dict.fromkeys([*filter(None, [chat.head]), *chat.tips()]))
