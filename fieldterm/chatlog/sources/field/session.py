"""Reading a box's tree of turns, and any end of its transcript that the tree lacks so far."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.markup import ROLES, split_markup
from fieldterm.chatlog.model import Node, Usage
from fieldterm.chatlog.sources.field.blocks import make_block, record_created_boxes
from fieldterm.chatlog.sources.field.document import BoxChat
from fieldterm.chatlog.sources.field.folder import DocumentFolder
from fieldterm.chatlog.sources.field.images import Images
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.json_text import decode_values

_NODE_TYPES = ("turn", "append", "import")
_OTHER_TYPES = ("header", "checkpoint", "state")
_MAX_TIME_MS = 10**14


@dataclass(slots=True)
class TreeReader:
    """Reads the chats of one document."""

    folder: DocumentFolder
    images: Images
    box_names: dict[str, str]

    def read(self, chat: BoxChat) -> tuple[list[Node], str | None]:
        """Return the chat's nodes and its head."""
        lines = self.folder.lines(chat.transcript)
        transcript = "".join(map(self.images.with_references, lines))
        nodes: dict[str, Node] = {}
        markdown: dict[str, str] = {}
        head = None
        for label, record in self._records(chat):
            kind, node_id = as_text(record.get("t")), as_text(record.get("id"))
            if kind == "head":
                head = node_id
            elif kind not in _NODE_TYPES:
                if kind not in _OTHER_TYPES:
                    self.folder.reading.unknown[kind or "(no type)"] += 1
            elif not node_id or node_id in nodes:
                problem = "used twice" if node_id else "missing"
                self.folder.report(f"{label}: its id is {problem}")
            else:
                markdown[node_id] = as_text(record.get("markdown"))
                nodes[node_id] = self._recorded_node(chat, node_id, record)
        if head not in nodes:
            head = None
        recorded = "".join(markdown[node.id] for node in _branch(nodes, head))
        transcript = _without_open_marker(transcript)
        if transcript.rstrip() in ("", _without_open_marker(recorded).rstrip()):
            return list(nodes.values()), head
        if head is not None and transcript.startswith(recorded):
            added = self._node_from_markdown("unrecorded-tail", head, transcript[len(recorded) :])
        else:
            added = self._node_from_markdown("unrecorded-root", None, transcript)
        added.provisional = True
        return [*nodes.values(), added], added.id

    def _records(self, chat: BoxChat) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each record of the session's log, with a label for messages."""
        name = chat.session.file.name if chat.session.file else f"the session of {chat.box_id}"
        for number, line in enumerate(self.folder.lines(chat.session), 1):
            label = f"{name}: line {number}"
            values, problem = decode_values(line.encode())
            # A last line with no end is still being written.
            if problem and line.endswith("\n"):
                self.folder.report(f"{label}: {problem}")
            for value in values:
                if isinstance(value, dict):
                    yield label, value
                elif not problem:
                    self.folder.report(f"{label}: not a JSON object")

    def _recorded_node(self, chat: BoxChat, node_id: str, record: dict[str, Any]) -> Node:
        markdown = self.images.with_references(as_text(record.get("markdown")))
        node = self._node_from_markdown(node_id, as_text(record.get("parent")) or None, markdown)
        ms = as_count(record.get("ts"))
        node.time = ms / 1000 if ms < _MAX_TIME_MS else 0.0
        node.label = as_text(record.get("branchName"))
        model = as_dict(record.get("model"))
        node.model = as_text(model.get("response")) or as_text(model.get("requested")) or node.model
        if usage := as_dict(record.get("usage")):
            # A copied document repeats all of these, so its tokens count once.
            key = short_id(f"field:{chat.box_id}:{node_id}:{ms}:{markdown}")
            node.usage = _usage(key, usage)
        created = map(as_text, as_list(as_dict(record.get("op")).get("createdBoxes")))
        record_created_boxes(node.blocks, [self.box_names.get(box, box) for box in created if box])
        return node

    def _node_from_markdown(self, node_id: str, parent: str | None, markdown: str) -> Node:
        node = Node(node_id, parent, [])
        for piece in split_markup(markdown):
            block = make_block(piece, self.box_names)
            block.images = self.images.in_text(piece.text)
            node.blocks.append(block)
            node.model = piece.model or node.model
        return node


def _without_open_marker(transcript: str) -> str:
    """Remove a marker, or part of one, that ends a file which is still being written."""
    before, line_break, last = transcript.rstrip().rpartition("\n")
    is_open = last and any(f"<<{role}>>".startswith(last) for role in ROLES)
    return before + line_break if is_open else transcript


def _usage(key: str, usage: dict[str, Any]) -> Usage:
    input_tokens, output, cached = (
        as_count(usage.get(name)) for name in ("in", "out", "cacheRead")
    )
    return Usage(key, input_tokens, output, cached)


def _branch(nodes: dict[str, Node], head: str | None) -> list[Node]:
    """Return the nodes from the root to the head. A missing parent or a cycle is cut off."""
    chain: dict[str, Node] = {}
    while head is not None:
        node = chain[head] = nodes[head]
        if node.parent not in nodes or node.parent in chain:
            node.parent = None
        head = node.parent
    return list(reversed(chain.values()))
