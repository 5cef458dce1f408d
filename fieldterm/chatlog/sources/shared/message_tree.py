"""Making a chat from messages that name their parents.

Each block is a node of its own, whose id comes from its message, its kind and its number among the
blocks of that kind. So a reply keeps its address if a later export puts thinking before it.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import Block, ChatInfo, Node, Usage
from fieldterm.chatlog.sources.reader import Part, Reading

EMPTY_CONVERSATION = "empty conversation"


class _HasParent(Protocol):
    key: str
    parent: str


_Linked = TypeVar("_Linked", bound=_HasParent)


@dataclass(slots=True)
class Message:
    key: str
    """Its lasting id. Messages of different chats share one only if they are copies."""
    parent: str
    """The key of its parent. If no message has that key, this one is a root."""
    blocks: list[Block]
    time: float = 0.0
    model: str = ""
    usage: Usage | None = None


def web_chat_info(source: str, source_id: str, title: str = "") -> ChatInfo:
    """Describe a chat that was held on a web site, and so has no project of its own."""
    return ChatInfo(
        id=chat_id(source, source_id),
        source=source,
        source_id=source_id,
        name=f"{source}/{source_id[:8]}",
        title=title.strip(),
        project=source,
    )


def chat_of(
    info: ChatInfo, messages: list[Message], reading: Reading, current: str = ""
) -> Iterator[Part]:
    """Yield the chat unless it is empty. Its head is the `current` message or the newest leaf."""
    nodes = []
    last_nodes: dict[str, str | None] = {}
    for message in parents_first(messages):
        parent = last_nodes.get(message.parent)
        numbers: Counter[str] = Counter()
        for block in message.blocks:
            node_id = short_id(f"{message.key}:{block.kind}:{numbers[block.kind]}")
            numbers[block.kind] += 1
            nodes.append(Node(node_id, parent, [block], message.time, message.model))
            parent = node_id
        if message.blocks:
            nodes[-1].usage = message.usage
        last_nodes[message.key] = parent
    if not nodes:
        reading.unknown[EMPTY_CONVERSATION] += 1
        return
    parents = {node.parent for node in nodes}
    newest_leaf = max(reversed(nodes), key=lambda node: (node.id not in parents, node.time))
    times = [node.time for node in nodes if node.time]
    info.head = last_nodes.get(current) or newest_leaf.id
    info.created = info.created or min(times, default=0.0)
    info.updated = max([info.updated, *times])
    yield Part(info, nodes)


def parents_first(messages: list[_Linked]) -> Iterator[_Linked]:
    """Yield each message after its parent, and otherwise in order. Cycles are cut."""
    unvisited = {message.key: message for message in messages}
    for message in messages:
        ancestors = []
        key = message.key
        while key in unvisited:
            ancestors.append(unvisited.pop(key))
            key = ancestors[-1].parent
        yield from reversed(ancestors)
