"""Loads a window of a long chat: the nodes around one of its blocks, in a time that is flat."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec.structs import replace

from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.rounds import fold_rounds
from fieldterm.chatlog.sources.dialogue import awaits_person
from fieldterm.chatlog.sources.dialogue.todos import changes_list
from fieldterm.chatlog.store.archive import Archive
from fieldterm.chatlog.store.outline import Outline

MARGIN_ROWS = 150
"""A window has at least this many folded rows on each side of its block, where the chat does."""
_RADII = (1, 2, 4, 8, 16, 32, 64, 128, 256)
"""How many chunks to load on each side, tried in turn until the window has its margins."""

End = Literal["start", "end"]


class ChatWindow(Chat):
    """A part of the current branch, with the side branches that leave it there.

    `head` is the last node of that part, and `info` describes the whole chat.
    """

    branch_blocks: int
    """The length of the whole current branch."""
    has_start: bool
    cut_tips: set[str]
    """The tips of the window after which their branch may go on."""

    def branch_length(self, tip: str | None, loaded_blocks: int) -> int | None:
        if tip == self.head:
            return self.branch_blocks
        return None if tip in self.cut_tips else self.blocks_before + loaded_blocks

    def shows_exactly(self, item: str) -> bool:
        """Whether an address or a range needs nothing outside the window. Raises AddressError.

        A to-do call depends on all earlier ones, and a question on the blocks that follow it.
        """
        return not any(changes_list(block) or awaits_person(block) for block in self.resolve(item))


def load_window(archive: Archive, chat_id: str, around: str | End = "start") -> ChatWindow | None:
    """Load the window around an address, or at an end of the current branch.

    Returns None if the whole chat must be loaded: it is short, the store has no outline of it, it
    has no such node, or the node is on a side branch that is too long.
    """
    store = archive.store.chats
    if not store.keeps_outlines:
        return None
    with archive.store.snapshot():
        outline = store.outline(chat_id)
        info = archive.get(chat_id) if outline else None
        if outline is None or info is None:
            return None
        if around in ("start", "end"):
            chunk = outline.runs[0 if around == "start" else -1].chunk
        elif found := store.node_chunks(chat_id, [node_of(around)]):
            chunk = found[node_of(around)]
        else:
            return None
        loader = _Loader(archive, info, outline)
        for radius in _RADII:
            window = loader.window(chunk, radius)
            if _has_margins(window, around):
                return window
    return None


def blocks_by_chunk(archive: Archive, chat_id: str) -> Iterator[tuple[float, list[Block]]]:
    """Yield the blocks of all branches a chunk at a time, with the share that has been read."""
    info = archive.get(chat_id)
    if info is None:
        return
    numbers = archive.store.chats.chunk_numbers(chat_id)
    for done, number in enumerate(numbers, 1):
        yield done / len(numbers), list(archive.excerpt(info, number).blocks())


class _Loader:
    def __init__(self, archive: Archive, info: ChatInfo, outline: Outline) -> None:
        self._archive = archive
        self._info = info
        self._outline = outline
        self._dropped_nodes = set(archive.store.chats.dropped_nodes(info.id))
        self._chunks: dict[int, list[Node]] = {}

    def window(self, chunk: int, radius: int) -> ChatWindow:
        runs = self._outline.runs
        # The current branch skips the chunks that hold only a side branch.
        nearest = min(range(len(runs)), key=lambda index: abs(runs[index].chunk - chunk))
        first, last = max(0, nearest - radius), min(len(runs) - 1, nearest + radius)
        numbers = {run.chunk for run in runs[first : last + 1]}
        numbers.update(range(max(0, chunk - radius), chunk + radius + 1))
        while last + 1 < len(runs) and runs[last + 1].chunk in numbers:
            last += 1

        nodes = {node.id: node for number in sorted(numbers) for node in self._nodes_of(number)}
        head = runs[last].last_node
        root = nodes[head]
        while root.parent in nodes:
            root = nodes[root.parent]
        has_start = root.parent is None
        roots = [node for node in nodes.values() if node.parent is None] if has_start else [root]
        # The nodes are copied, because a chat cuts them off from the parents that it lacks.
        window = ChatWindow(self._info, map(replace, _descendants(roots, nodes)))
        window.head = head
        branch = window.branch()
        window.blocks_before = runs[last].blocks - len(branch)
        requests = sum(block.kind == "user" for block in branch)
        window.requests_before = runs[last].requests - requests
        window.branch_blocks = runs[-1].blocks
        window.has_start = has_start
        window.cut_tips = self._cut_tips(window, numbers)
        return window

    def _cut_tips(self, window: ChatWindow, numbers: set[int]) -> set[str]:
        last_chunk = self._outline.last_chunk
        edges = [number for number in numbers if number < last_chunk and number + 1 not in numbers]
        at_edge = {node.id for number in edges for node in self._nodes_of(number)}
        cut = at_edge.intersection(window.tips())
        if window.head != self._outline.runs[-1].last_node:
            return cut | {window.head or ""}
        return cut - {window.head}

    def _nodes_of(self, number: int) -> list[Node]:
        if number not in self._chunks:
            self._chunks[number] = self._archive.nodes_of_chunk(self._info.id, number)
            for node in self._chunks[number]:
                if node.id in self._dropped_nodes:
                    for block in node.blocks:
                        block.dropped = True
        return self._chunks[number]


def _descendants(roots: Iterable[Node], nodes: dict[str, Node]) -> list[Node]:
    """The roots and the nodes below them, in the order of `nodes`."""
    children: dict[str | None, list[Node]] = {}
    for node in nodes.values():
        children.setdefault(node.parent, []).append(node)
    found = set()
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        found.add(node.id)
        waiting += children.get(node.id, ())
    return [node for node in nodes.values() if node.id in found]


def _has_margins(window: ChatWindow, around: str | End) -> bool:
    if around in ("start", "end"):
        tip = window.head
        blocks = window.branch()
        position = 0 if around == "start" else len(blocks)
    elif (node_id := node_of(around)) in window.nodes:
        tip = window.tip_through(node_id)
        blocks = window.branch(tip)
        position = len(window.branch(node_id))
    else:
        return False
    starts = [start for start, _ in fold_rounds(blocks)]
    rows_before = sum(start < position for start in starts)
    rows_after = len(starts) - rows_before
    if not window.has_start and (rows_before < MARGIN_ROWS or around == "start"):
        return False
    return tip not in window.cut_tips or (rows_after >= MARGIN_ROWS and around != "end")
