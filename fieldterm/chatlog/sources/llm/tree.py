"""Building one chat's nodes from messages in either the old or the new tables."""

from typing import Any

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.image_types import image_type
from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.model import Block, Family, Image, Node, Usage
from fieldterm.chatlog.sources.llm.tables import Row, Tables, cell_text
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.json_text import text_or_json
from fieldterm.chatlog.tool_text import add_result, call_block

CALL_COLUMNS = "id model resolved_model input_tokens output_tokens datetime_utc"
_FAMILIES: dict[str, Family] = {
    "web_search": "web",
    "web_fetch": "web",
    "code_interpreter": "computing",
    "code_execution": "computing",
    "llm_version": "tooling",
}


class TreeBuilder:
    """The nodes of one chat, and the tool calls in them that still have no result."""

    def __init__(self, tables: Tables, reading: Reading) -> None:
        self.nodes: dict[str, Node] = {}
        self._tables = tables
        self._reading = reading
        self._pending_calls: dict[str | None, list[tuple[dict[str, Any], Block]]] = {}

    def add(self, key: str, parent: str | None, blocks: list[Block], call: Row) -> str | None:
        """Add a node and return its id. With no blocks, add nothing and return the parent."""
        if not blocks:
            return parent
        node = Node(short_id(key), parent, blocks, parse_time(call.get("datetime_utc")))
        self.nodes[node.id] = node
        return node.id

    def add_usage(self, node_id: str | None, call: Row) -> None:
        """Add a model call's tokens to a node. Calls that gave identical messages share a node."""
        if node := self.nodes.get(node_id or ""):
            node.model = cell_text(call["resolved_model"] or call["model"])
            usage = node.usage = node.usage or Usage(short_id(f"llm:{cell_text(call['id'])}"))
            usage.input += as_count(call["input_tokens"])
            usage.output += as_count(call["output_tokens"])

    def call(self, key: str, fields: dict[str, Any]) -> Block:
        """Build the block of a tool call in the message `key`."""
        block = _tool_block(fields)
        self._pending_calls.setdefault(short_id(key), []).append((fields, block))
        return block

    def add_result(self, key: str, parent: str | None, fields: dict[str, Any]) -> list[Block]:
        """Add a result to its call. If there is no such call, return a new block for the result."""
        call = self._take_pending_call((short_id(key), parent), fields)
        block = call or _tool_block(fields)
        text = text_or_json(fields.get("output"))
        error = as_text(fields.get("exception"))
        ids = [as_dict(attachment).get("id") for attachment in as_list(fields.get("attachments"))]
        block.images, notes = self.attachments(ids)
        lines = [text, *notes] if error in text else [text, error, *notes]
        add_result(block, "\n".join(filter(None, lines)))
        if block.tool:
            block.tool.failed = bool(error)
        return [] if call else [block]

    def _take_pending_call(
        self, node_ids: tuple[str | None, ...], result: dict[str, Any]
    ) -> Block | None:
        """Remove and return the call in these nodes that has the result's id, or else its name."""
        keys = ("tool_call_id", "name") if result.get("tool_call_id") else ("name",)
        for key in keys:
            for node_id in node_ids:
                calls = self._pending_calls.get(node_id, [])
                for index, (call, block) in enumerate(calls):
                    if call.get(key) == result.get(key):
                        del calls[index]
                        return block
        return None

    def request_blocks(self, typed: str, fragments: list[str], attached: list[Any]) -> list[Block]:
        """Build a request. A fragment is a file or page that llm added, so it becomes context."""
        images, notes = self.attachments(attached)
        extras = [Block("context", text) for text in (*fragments, *notes) if text.strip()]
        if not (typed.strip() or images or extras):
            return []
        return [Block("user", typed.strip(), images=images), *extras]

    def attachments(self, ids: list[Any]) -> tuple[tuple[Image, ...], list[str]]:
        """Return the images, and a note for each other file. No path or URL is ever opened."""
        images, notes = [], []
        for key in ids:
            row = self._tables.select_one("attachments", "type path url", "id", key)
            name = cell_text(row.get("path") or row.get("url"))
            media_type = cell_text(row.get("type"))
            if not media_type.startswith("image/"):
                notes.append(f"Attached: {name or media_type or 'a file'}")
                continue
            data = self._tables.select_one("attachments", "content", "id", key).get("content")
            if isinstance(data, bytes) and 0 < len(data) <= MAX_LINE_BYTES:
                images.append(self._reading.keep_image(data, image_type(data) or media_type, name))
            else:
                images.append(Image("", media_type, name))
        return tuple(images), notes

    def fragment(self, key: object) -> str:
        row = self._tables.select_one("fragments", "content", "id", key)
        if not row:
            self._reading.skipped.append(f"fragment {str(key)[:40]} is absent")
        return cell_text(row.get("content"))


def _tool_block(fields: dict[str, Any]) -> Block:
    name = as_text(fields.get("name")) or "unknown"
    return call_block(name, _FAMILIES.get(name, "other"), fields.get("arguments"))
