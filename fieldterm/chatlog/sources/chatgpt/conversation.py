"""One conversation's `mapping` as a tree of nodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.limits import MAX_NESTING
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.sources.chatgpt.assets import Assets
from fieldterm.chatlog.sources.chatgpt.blocks import BlockBuilder, research_report_blocks
from fieldterm.chatlog.sources.chatgpt.message import Message
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, as_time


@dataclass(frozen=True, slots=True)
class _Position:
    """Where an entry of the mapping ended up: in a node of its own, or in the nearest one above."""

    node: Node | None = None
    tool_messages: int = 0
    """How many of that node's tool messages are on the path to this entry."""
    time: float = 0.0


def read_conversation(
    record: dict[str, Any], label: str, assets: Assets, reading: Reading
) -> Part | None:
    """Return the chat, or None with the reason in `reading.skipped` if nothing can be read."""
    title = as_text(record.get("title")).strip()
    if title:
        label += f" ({title[:60]!r})"
    mapping = record["mapping"]
    if not isinstance(mapping, dict):
        reading.skipped.append(f"{label}: its 'mapping' is not an object")
        return None
    for key, entry in mapping.items():
        if not _is_well_formed(entry):
            reading.skipped.append(f"{label}: message {key[:60]} is damaged")
    messages = {key: Message(as_dict(as_dict(mapping[key]).get("message"))) for key in mapping}
    tree = _TreeBuilder(BlockBuilder(assets, reading), as_text(record.get("default_model_slug")))
    try:
        tree.build(_parents(mapping), messages)
    except RecursionError:
        reading.skipped.append(f"{label}: a tool call is nested more than {MAX_NESTING} deep")
        return None
    if not tree.nodes:
        reading.skipped.append(f"{label}: it has no messages")
        return None
    times = [node.time for node in tree.nodes if node.time]
    created = as_time(record.get("create_time")) or min(times, default=0.0)
    source_id = as_text(record.get("conversation_id")) or as_text(record.get("id"))
    first = tree.nodes[0]
    source_id = source_id or short_id(f"{created}:{first.id}:{first.blocks[0].text}")
    info = ChatInfo(
        id=chat_id("chatgpt", source_id),
        source="chatgpt",
        source_id=source_id,
        name=f"chatgpt/{source_id[:8]}",
        title=title,
        project="chatgpt",
        head=tree.head(as_text(record.get("current_node"))),
        created=created,
        updated=as_time(record.get("update_time")) or max(times, default=created),
        forked=any(
            message.metadata.get("branching_from_conversation_id") for message in messages.values()
        ),
    )
    return Part(info, tree.nodes)


def _is_well_formed(entry: object) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("message"), dict | None):
        return False
    content = as_dict(entry.get("message")).get("content")
    parts = as_dict(content).get("parts")
    return isinstance(content, dict | str | None) and isinstance(parts, list | str | None)


def _parents(mapping: dict[str, Any]) -> dict[str, str]:
    """Return each entry's parent, or "". `children` is used only where `parent` is missing."""
    entries = {key: as_dict(entry) for key, entry in mapping.items()}
    listed_by = {
        as_text(child): key for key in entries for child in as_list(entries[key].get("children"))
    }
    parents = {key: as_text(entries[key].get("parent", listed_by.get(key))) for key in entries}
    return {key: parent if parent in entries else "" for key, parent in parents.items()}


def _parents_first(parents: dict[str, str], messages: dict[str, Message]) -> Iterator[str]:
    """Yield keys depth first. Older siblings come first, so a new one displaces none."""
    children: dict[str, list[str]] = {}
    for key in sorted(parents, key=lambda key: messages[key].time):
        children.setdefault(parents[key], []).append(key)
    seen = set()
    # An entry that no root leads to is in or below a cycle, which is cut where we enter it.
    for start in [*children.get("", ()), *parents]:
        ancestors = set()
        while start not in seen and start not in ancestors and parents[start]:
            ancestors.add(start)
            start = parents[start]
        stack = [start]
        while stack:
            if (key := stack.pop()) not in seen:
                seen.add(key)
                yield key
                stack += reversed(children.get(key, ()))


class _TreeBuilder:
    """Builds nodes from messages. A tool call and its results become one node."""

    def __init__(self, builder: BlockBuilder, default_model: str) -> None:
        self.nodes: list[Node] = []
        self._builder = builder
        self._default_model = default_model
        self._positions: dict[str, _Position] = {}
        self._tool_messages: dict[str, list[Message]] = {}
        """The call and the results that each tool node is made of."""

    def build(self, parents: dict[str, str], messages: dict[str, Message]) -> None:
        for key in _parents_first(parents, messages):
            message = messages[key]
            above = self._positions.get(parents[key], _Position())
            node, count = self._add(key, message, above)
            self._positions[key] = _Position(node, count, message.time or above.time)
        for node in self.nodes:
            if tool_messages := self._tool_messages.get(node.id):
                block = self._builder.tool_block(tool_messages)
                node.blocks += [block, *research_report_blocks(tool_messages)]
                started, ended = tool_messages[0].time, tool_messages[-1].time
                if block.tool and 0 < started < ended:
                    block.tool.ms = round((ended - started) * 1000)

    def _add(self, key: str, message: Message, above: _Position) -> tuple[Node | None, int]:
        """Add a message below `above`. Returns its node, and that node's tool messages so far."""
        parent = above.node.id if above.node else None
        tool_messages = []
        blocks = []
        if message.role == "tool" and above.node and above.tool_messages:
            earlier = self._tool_messages[above.node.id]
            if len(earlier) == above.tool_messages:
                earlier.append(message)
                return above.node, len(earlier)
            # The call already has another result here, so this branch gets its own copy of it.
            parent = above.node.parent
            tool_messages = [*earlier[: above.tool_messages], message]
        elif message.is_call or (message.role == "tool" and not message.is_hidden):
            tool_messages = [message]
        else:
            blocks = self._builder.message_blocks(message)
            if not blocks:
                return above.node, above.tool_messages
        node = Node(short_id(key), parent, blocks, message.time)
        first = tool_messages[0] if tool_messages else message
        if first.role == "assistant":
            node.model = as_text(first.metadata.get("model_slug")) or self._default_model
        self._tool_messages[node.id] = tool_messages
        self.nodes.append(node)
        return node, len(tool_messages)

    def head(self, current: str) -> str:
        """Return the node that ChatGPT was showing, or else the newest leaf."""
        if (position := self._positions.get(current)) and position.node:
            return position.node.id
        parents = {node.parent for node in self.nodes}
        leaves = [
            (position.time, order, position.node.id)
            for order, position in enumerate(self._positions.values())
            if position.node and position.node.id not in parents
        ]
        _, _, newest = max(leaves)
        return newest
