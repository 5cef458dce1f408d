"""The latest nodes of a log that is read in one pass, kept so that results can join their calls."""

from typing import NamedTuple

from msgspec import Struct

from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.tool_text import add_result

MAX_OPEN_NODES = 50


class _CallPosition(NamedTuple):
    node_id: str
    block_index: int
    time: float


class RecentNodes(Struct):
    """Later records may change the open nodes. Older nodes are closed, and wait to be taken."""

    open: dict[str, Node] = {}
    closed: list[Node] = []
    calls: dict[str, _CallPosition] = {}
    answered_calls: set[str] = set()

    def add(self, node: Node) -> None:
        self.open[node.id] = node
        if len(self.open) > MAX_OPEN_NODES:
            oldest = next(iter(self.open))
            self.closed.append(self.open.pop(oldest))

    def add_block(self, node: Node, block: Block, call_id: str, time: float) -> None:
        if block.tool and call_id:
            self.calls[call_id] = _CallPosition(node.id, len(node.blocks), time)
            self.answered_calls.discard(call_id)
        node.blocks.append(block)

    def find_call(self, call_id: str) -> Block | None:
        """Return the call's block, if its node is still open."""
        call = self.calls.get(call_id)
        if call is None or call.node_id not in self.open:
            return None
        return self.open[call.node_id].blocks[call.block_index]

    def add_result(self, call_id: str, result: str, time: float) -> Block | None:
        """Add a result to its call and return that block, or None if no open call waits for it."""
        block = self.find_call(call_id)
        if block is None or call_id in self.answered_calls:
            return None
        self.answered_calls.add(call_id)
        add_result(block, result)
        called_at = self.calls[call_id].time
        if block.tool and called_at:
            block.tool.started = called_at
            block.tool.ms = max(0, round((time - called_at) * 1000))
        return block

    def take(self, *, include_open: bool) -> list[Node]:
        """Remove and return the closed nodes. Open ones can be included, but stay open."""
        taken, self.closed = self.closed, []
        self.calls = {key: call for key, call in self.calls.items() if call.node_id in self.open}
        self.answered_calls &= self.calls.keys()
        return [*taken, *self.open.values()] if include_open else taken
