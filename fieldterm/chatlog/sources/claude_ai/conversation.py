"""One conversation as a tree of nodes.

Later exports put new blocks ahead of a reply's text, which would move its index. So each piece of a
message is a node of its own, whose id comes from the message, the piece's type, and its number
among the pieces of that type.
"""

from collections import Counter
from typing import Any

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.sources.claude_ai.blocks import pieces_of
from fieldterm.chatlog.sources.claude_ai.detect import SOURCE
from fieldterm.chatlog.sources.claude_ai.messages import Message, in_time_order
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.coerce import as_text, parse_time
from fieldterm.chatlog.sources.shared.export_names import CLAUDE_AI_KEY
from fieldterm.chatlog.sources.shared.message_tree import parents_first

EMPTY_CONVERSATION = "empty conversation"


def read_conversation(record: dict[str, Any], label: str, reading: Reading) -> Part | None:
    """Return the chat, or None if it is damaged or empty. Either case is reported."""
    title = as_text(record.get("name")).strip()
    if title:
        label += f" ({title[:60]!r})"
    listed = record[CLAUDE_AI_KEY] or []
    if not isinstance(listed, list):
        reading.skipped.append(f"{label}: its '{CLAUDE_AI_KEY}' is not a list")
        return None
    sources = []
    for number, source in enumerate(listed, 1):
        if not _is_well_formed(source):
            reading.skipped.append(f"{label}: message {number} is damaged")
        if isinstance(source, dict):
            sources.append(source)
    messages = in_time_order(sources)
    nodes, last_nodes = _build_nodes(messages, as_text(record.get("model")), reading)
    if not nodes:
        reading.unknown[EMPTY_CONVERSATION] += 1
        return None
    created = parse_time(record.get("created_at")) or messages[0].time
    updated = max(parse_time(record.get("updated_at")), messages[-1].time)
    if updated:
        # Of two exports of one chat the archive follows the later. If the chat is unchanged, this
        # makes that the export in the richer format, whichever is read first.
        updated += _format_richness(messages) / 1000
    source_id = as_text(record.get("uuid"))
    source_id = source_id or short_id(f"{created}:{nodes[0].id}:{nodes[0].blocks[0].text}")
    parents = {node.parent for node in nodes}
    newest_leaf = max(reversed(nodes), key=lambda node: (node.id not in parents, node.time))
    info = ChatInfo(
        id=chat_id(SOURCE, source_id),
        source=SOURCE,
        source_id=source_id,
        name=f"{SOURCE}/{source_id[:8]}",
        title=title,
        project=SOURCE,
        head=last_nodes.get(as_text(record.get("current_leaf_message_uuid"))) or newest_leaf.id,
        created=created,
        updated=updated,
    )
    return Part(info, nodes)


def _is_well_formed(source: object) -> bool:
    return (
        isinstance(source, dict)
        and isinstance(source.get("content"), list | str | None)
        and isinstance(source.get("text"), str | None)
    )


def _format_richness(messages: list[Message]) -> int:
    """Count the fields that only newer exports have."""
    newer_fields = ("content", "parent_message_uuid")
    return len(
        {field for message in messages for field in newer_fields if message.source.get(field)}
    )


def _build_nodes(
    messages: list[Message], model: str, reading: Reading
) -> tuple[list[Node], dict[str, str | None]]:
    """Return the nodes, and each message's last node. An empty message gets its parent's."""
    nodes = []
    last_nodes: dict[str, str | None] = {}
    for message in parents_first(messages):
        parent = last_nodes.get(message.parent)
        numbers: Counter[str] = Counter()
        for piece_type, blocks in pieces_of(message, reading.unknown):
            node = Node(
                short_id(f"{message.key}:{piece_type}:{numbers[piece_type]}"), parent, blocks
            )
            node.time = message.time
            if message.sender == "assistant":
                node.model = model
            numbers[piece_type] += 1
            nodes.append(node)
            parent = node.id
        last_nodes[message.key] = parent
    return nodes, last_nodes
