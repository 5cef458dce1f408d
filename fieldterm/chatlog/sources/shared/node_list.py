"""The nodes of a chat that has only one branch."""

from collections import Counter
from collections.abc import Iterator

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.sources.reader import Part


class NodeList:
    """Makes each node the child of the one before it."""

    def __init__(self, chat_key: str) -> None:
        self.nodes: list[Node] = []
        self._chat_key = chat_key
        self._uses: Counter[str] = Counter()

    def add(self, key: str, blocks: list[Block], time: float, model: str = "") -> Node:
        """Add a node, whose id depends on its key and on how many before it had that key."""
        node_id = short_id(f"{self._chat_key}:{key}:{self._uses[key]}")
        self._uses[key] += 1
        parent = self.nodes[-1].id if self.nodes else None
        self.nodes.append(Node(node_id, parent, blocks, time, model))
        return self.nodes[-1]

    def as_chat(self, info: ChatInfo) -> Iterator[Part]:
        """Yield the chat, unless it has no blocks."""
        if any(node.blocks for node in self.nodes):
            info.head = self.nodes[-1].id
            yield Part(info, self.nodes)
