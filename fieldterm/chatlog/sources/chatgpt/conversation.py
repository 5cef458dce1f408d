"""One conversation's `mapping` as a tree of nodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.limits import MAX_NESTING
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.sources.chatgpt.assets import Assets
from fieldterm.chatlog.sources.chatgpt.blocks import BlockMaker, reports_in
from fieldterm.chatlog.sources.chatgpt.message import Message
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, as_time


@dataclass(frozen=True, slots=True)
class _Place:
    """Where a source node ended up: in a node of its own, or in the nearest one above."""

    node: Node | None = None
    tool_messages: int = 0
    """How many of that node's tool messages lie on the way here."""
    time: float = 0.0


def read_conversation(
    record: dict[str, Any], place: str, assets: Assets, reading: Reading
) -> Part | None:
    """None, with the reason in `reading.skipped`, if nothing can be made of it."""
    title = as_text(record.get("title")).strip()
    place = f"{place} ({title[:60]!r})" if title else place
    mapping = record["mapping"]
    if not isinstance(mapping, dict):
        reading.skipped.append(f"{place}: its 'mapping' is not an object")
        return None
    if damaged := [key for key, entry in mapping.items() if not _is_sound(entry)]:
        reading.skipped += [f"{place}: message {key[:60]} is damaged" for key in damaged]
    messages = {key: Message(as_dict(as_dict(mapping[key]).get("message"))) for key in mapping}
    tree = _Tree(BlockMaker(assets, reading), as_text(record.get("default_model_slug")))
    try:
        tree.build(_parents(mapping), messages)
    except RecursionError:
        reading.skipped.append(f"{place}: a tool call is nested more than {MAX_NESTING} deep")
        return None
    if not tree.nodes:
        reading.skipped.append(f"{place}: it has no messages")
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
        forked=any(m.metadata.get("branching_from_conversation_id") for m in messages.values()),
    )
    return Part(info, tree.nodes)


def _is_sound(entry: object) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("message"), dict | None):
        return False
    content = as_dict(entry.get("message")).get("content")
    parts = as_dict(content).get("parts")
    return isinstance(content, dict | str | None) and isinstance(parts, list | str | None)


def _parents(mapping: dict[str, Any]) -> dict[str, str]:
    """Each node's parent, or "". `children` only stands in for a missing `parent` field."""
    entries = {key: as_dict(entry) for key, entry in mapping.items()}
    listed_by = {
        as_text(child): key for key in entries for child in as_list(entries[key].get("children"))
    }
    parents = {key: as_text(entries[key].get("parent", listed_by.get(key))) for key in entries}
    return {key: parent if parent in entries else "" for key, parent in parents.items()}


def _parents_first(parents: dict[str, str], messages: dict[str, Message]) -> Iterator[str]:
    """Siblings come oldest first, so that one added later never displaces another."""
    children: dict[str, list[str]] = {}
    for key in sorted(parents, key=lambda key: messages[key].time):
        children.setdefault(parents[key], []).append(key)
    seen = set()
    # Whatever the roots do not reach hangs from a cycle, which is cut where it is entered.
    for start in [*children.get("", ()), *parents]:
        climbed = set()
        while start not in seen and start not in climbed and parents[start]:
            climbed.add(start)
            start = parents[start]
        waiting = [start]
        while waiting:
            if (key := waiting.pop()) not in seen:
                seen.add(key)
                yield key
                waiting += reversed(children.get(key, ()))


class _Tree:
    def __init__(self, maker: BlockMaker, default_model: str) -> None:
        self.nodes: list[Node] = []
        self._maker, self._default_model = maker, default_model
        self._places: dict[str, _Place] = {}
        self._tool_messages: dict[str, list[Message]] = {}

    def build(self, parents: dict[str, str], messages: dict[str, Message]) -> None:
        for key in _parents_first(parents, messages):
            above, message = self._places.get(parents[key], _Place()), messages[key]
            node, count = self._add(key, message, above)
            self._places[key] = _Place(node, count, message.time or above.time)
        for node in self.nodes:
            if tool_messages := self._tool_messages.get(node.id):
                node.blocks.append(block := self._maker.tool(tool_messages))
                node.blocks += reports_in(tool_messages)
                started, ended = tool_messages[0].time, tool_messages[-1].time
                if block.tool and 0 < started < ended:
                    block.tool.ms = round((ended - started) * 1000)

    def _add(self, key: str, message: Message, above: _Place) -> tuple[Node | None, int]:
        parent, run = above.node.id if above.node else None, [message]
        if message.role == "tool" and above.node and above.tool_messages:
            earlier = self._tool_messages[above.node.id]
            if len(earlier) == above.tool_messages:
                earlier.append(message)
                return above.node, len(earlier)
            # The call already has another result here, so this branch gets its own copy of it.
            parent, run = above.node.parent, [*earlier[: above.tool_messages], message]
        elif not (message.is_call or (message.role == "tool" and not message.is_hidden)):
            run = []
        blocks = [] if run else self._maker.spoken(message)
        if not (run or blocks):
            return above.node, above.tool_messages
        node = Node(short_id(key), parent, blocks, message.time)
        if (first := run[0] if run else message).role == "assistant":
            node.model = as_text(first.metadata.get("model_slug")) or self._default_model
        self._tool_messages[node.id] = run
        self.nodes.append(node)
        return node, len(run)

    def head(self, current: str) -> str:
        """The node on screen; failing that, the newest leaf."""
        if (place := self._places.get(current)) and place.node:
            return place.node.id
        parents = {node.parent for node in self.nodes}
        leaves = [
            (place.time, order, place.node.id)
            for order, place in enumerate(self._places.values())
            if place.node and place.node.id not in parents
        ]
        return max(leaves)[2]
