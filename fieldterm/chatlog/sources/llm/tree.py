"""Growing one chat's nodes from messages of either generation of tables."""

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


class Tree:
    def __init__(self, tables: Tables, reading: Reading) -> None:
        self.nodes: dict[str, Node] = {}
        self._tables, self._reading = tables, reading
        self._unanswered: dict[str | None, list[tuple[dict[str, Any], Block]]] = {}

    def add(self, key: str, parent: str | None, blocks: list[Block], call: Row) -> str | None:
        """Returns what the next message hangs from: with no blocks, still the parent."""
        if not blocks:
            return parent
        node = Node(short_id(key), parent, blocks, parse_time(call.get("datetime_utc")))
        self.nodes[node.id] = node
        return node.id

    def charge(self, node_id: str | None, call: Row) -> None:
        """Two model calls that gave the very same messages end in one node, and both count."""
        if node := self.nodes.get(node_id or ""):
            node.model = cell_text(call["resolved_model"] or call["model"])
            usage = node.usage = node.usage or Usage(short_id(f"llm:{cell_text(call['id'])}"))
            usage.input += as_count(call["input_tokens"])
            usage.output += as_count(call["output_tokens"])

    def call(self, key: str, fields: dict[str, Any]) -> Block:
        """A tool call within the message `key`."""
        block = _tool_block(fields)
        self._unanswered.setdefault(short_id(key), []).append((fields, block))
        return block

    def answer(self, key: str, parent: str | None, fields: dict[str, Any]) -> list[Block]:
        """Add a result to its call in this message or the one above. Else it is its own block."""
        wanted, name = fields.get("tool_call_id"), fields.get("name")
        matches = [
            (not wanted or call.get("tool_call_id") != wanted, calls, at)
            for calls in (self._unanswered.get(place, []) for place in (short_id(key), parent))
            for at, (call, _) in enumerate(calls)
            if (wanted and call.get("tool_call_id") == wanted) or call.get("name") == name
        ]
        if matches:
            _, calls, at = min(matches, key=lambda match: match[0])
            block = calls.pop(at)[1]
        else:
            block = _tool_block(fields)
        text, error = text_or_json(fields.get("output")), as_text(fields.get("exception"))
        ids = [as_dict(attachment).get("id") for attachment in as_list(fields.get("attachments"))]
        block.images, notes = self.attachments(ids)
        add_result(block, "\n".join(filter(None, [text, "" if error in text else error, *notes])))
        if block.tool:
            block.tool.failed = bool(error)
        return [] if matches else [block]

    def request(self, typed: str, fragments: list[str], attached: list[Any]) -> list[Block]:
        """Nobody typed a fragment: it is a file or a page that llm put ahead of the prompt."""
        images, notes = self.attachments(attached)
        extras = [Block("context", text) for text in (*fragments, *notes) if text.strip()]
        if not (typed.strip() or images or extras):
            return []
        return [Block("user", typed.strip(), images=images), *extras]

    def attachments(self, ids: list[Any]) -> tuple[tuple[Image, ...], list[str]]:
        """Pictures, and a note for each other file. A path or a URL is named but never opened."""
        images, notes = [], []
        for key in ids:
            row = self._tables.one("attachments", "type path url", "id", key)
            name, media_type = (
                cell_text(row.get("path") or row.get("url")),
                cell_text(row.get("type")),
            )
            if not media_type.startswith("image/"):
                notes.append(f"Attached: {name or media_type or 'a file'}")
                continue
            data = self._tables.one("attachments", "content", "id", key).get("content")
            if isinstance(data, bytes) and 0 < len(data) <= MAX_LINE_BYTES:
                images.append(self._reading.keep_image(data, image_type(data) or media_type, name))
            else:
                images.append(Image("", media_type, name))
        return tuple(images), notes

    def fragment(self, key: object) -> str:
        row = self._tables.one("fragments", "content", "id", key)
        if not row:
            self._reading.skipped.append(f"fragment {str(key)[:40]} is absent")
        return cell_text(row.get("content"))


def _tool_block(fields: dict[str, Any]) -> Block:
    name = as_text(fields.get("name")) or "unknown"
    return call_block(name, _FAMILIES.get(name, "other"), fields.get("arguments"))
