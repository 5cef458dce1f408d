"""One conversation as a tree of nodes.

Later exports put new blocks ahead of a reply's text, which would move its index. So each piece of
a message is a node of its own, named by the message, the piece's sort and its number in that sort.
"""

from collections import Counter
from typing import Any

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.sources.claude_ai.blocks import pieces_of
from fieldterm.chatlog.sources.claude_ai.detect import SOURCE
from fieldterm.chatlog.sources.claude_ai.messages import Message, in_time_order, parents_first
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.coerce import as_text, parse_time
from fieldterm.chatlog.sources.shared.export_names import CLAUDE_AI_KEY

HOLLOW = "empty conversation"


def read_conversation(record: dict[str, Any], place: str, reading: Reading) -> Part | None:
    """None if it is damaged (`reading.skipped`) or has nothing in it (`reading.unknown`)."""
    title = as_text(record.get("name")).strip()
    place = f"{place} ({title[:60]!r})" if title else place
    listed = record[CLAUDE_AI_KEY] or []
    if not isinstance(listed, list):
        reading.skipped.append(f"{place}: its '{CLAUDE_AI_KEY}' is not a list")
        return None
    sound = []
    for number, source in enumerate(listed, 1):
        if not _is_sound(source):
            reading.skipped.append(f"{place}: message {number} is damaged")
        if isinstance(source, dict):
            sound.append(source)
    messages = in_time_order(sound)
    nodes, ends = _grow(messages, as_text(record.get("model")), reading)
    if not nodes:
        reading.unknown[HOLLOW] += 1
        return None
    created = parse_time(record.get("created_at")) or messages[0].time
    updated = max(parse_time(record.get("updated_at")), messages[-1].time)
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
        head=ends.get(as_text(record.get("current_leaf_message_uuid"))) or newest_leaf.id,
        created=created,
        # Of two exports of an unchanged chat the archive follows the later, and this makes that
        # the one in the fuller format, whichever is read first.
        updated=updated and updated + _generation(messages) / 1000,
    )
    return Part(info, nodes)


def _is_sound(source: object) -> bool:
    return (
        isinstance(source, dict)
        and isinstance(source.get("content"), list | str | None)
        and isinstance(source.get("text"), str | None)
    )


def _generation(messages: list[Message]) -> int:
    fields = "content", "parent_message_uuid"
    return sum(any(message.source.get(field) for message in messages) for field in fields)


def _grow(
    messages: list[Message], model: str, reading: Reading
) -> tuple[list[Node], dict[str, str | None]]:
    """The nodes, and where each message ends: for an empty one, where its parent does."""
    nodes = []
    ends: dict[str, str | None] = {}
    for message in parents_first(messages):
        parent = ends.get(message.parent)
        numbers: Counter[str] = Counter()
        for sort, blocks in pieces_of(message, reading.unknown):
            node = Node(short_id(f"{message.key}:{sort}:{numbers[sort]}"), parent, blocks)
            node.time, node.model = message.time, model if message.sender == "assistant" else ""
            numbers[sort] += 1
            nodes.append(node)
            parent = node.id
        ends[message.key] = parent
    return nodes, ends
