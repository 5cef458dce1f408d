"""The end of a log that is read in one pass, where a result may still join its call."""

from msgspec import Struct

from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.tool_text import add_result

OPEN_NODES = 50


class RecentNodes(Struct):
    """The latest nodes stay open to later records. Older ones are handed on and forgotten."""

    open: dict[str, Node] = {}
    closed: list[Node] = []
    calls: dict[str, tuple[str, int, float]] = {}
    """By call id: its node, its index there and its time."""
    answered: set[str] = set()

    def add(self, node: Node) -> None:
        self.open[node.id] = node
        if len(self.open) > OPEN_NODES:
            self.closed.append(self.open.pop(next(iter(self.open))))

    def add_block(self, node: Node, block: Block, call_id: str, time: float) -> None:
        if block.tool and call_id:
            self.calls[call_id] = node.id, len(node.blocks), time
            self.answered.discard(call_id)
        node.blocks.append(block)

    def call(self, call_id: str) -> Block | None:
        node_id, index, _ = self.calls.get(call_id, ("", 0, 0.0))
        return self.open[node_id].blocks[index] if node_id in self.open else None

    def answer(self, call_id: str, result: str, time: float) -> Block | None:
        """The call's block, now with its result. None if no open call waits for one."""
        if call_id in self.answered or not (block := self.call(call_id)):
            return None
        self.answered.add(call_id)
        add_result(block, result)
        if block.tool and (called := self.calls[call_id][2]):
            block.tool.ms = max(0, round((time - called) * 1000))
        return block

    def take(self, everything: bool) -> list[Node]:
        """The closed nodes. At the end of the file, also those that may yet change."""
        taken, self.closed = self.closed, []
        self.calls = {call: place for call, place in self.calls.items() if place[0] in self.open}
        self.answered &= self.calls.keys()
        return [*taken, *self.open.values()] if everything else taken
