"""The tables that llm has written since 0.32, in which each message is a row.

Messages are named by a hash of their content, so unrelated threads share rows. A chat has only the
messages on the way to its own turns and to its tip.
"""

from typing import Any

from fieldterm.chatlog.model import Block, Kind
from fieldterm.chatlog.sources.llm.tables import Row, Tables, cell_text
from fieldterm.chatlog.sources.llm.tree import CALL_COLUMNS, TreeBuilder
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.json_text import decode_values

TURN_COLUMNS = f"{CALL_COLUMNS} parent_message_hash tip_message_hash"
_KINDS: dict[str, Kind] = {
    "user": "user",
    "assistant": "reply",
    "system": "context",
    "tool": "context",
}


class MessageReader:
    """Adds one thread's messages to its tree."""

    def __init__(self, tree: TreeBuilder, tables: Tables, reading: Reading) -> None:
        self._tree = tree
        self._tables = tables
        self._reading = reading
        self._last_nodes: dict[object, str | None] = {}
        """For each message's hash, its node, or the node before it if it has none."""

    def continue_from(self, response_ends: list[str | None], first_turn: Row) -> None:
        """Link to the nodes from the old tables, whose messages are repeated in the new ones."""
        chain = self._unread_messages(first_turn["parent_message_hash"])
        replies = [index for index, message in enumerate(chain) if message["role"] == "assistant"]
        for index, end in zip(replies, response_ends, strict=False):
            self._last_nodes[chain[index]["hash"]] = end
        if not replies:
            self._last_nodes[None] = response_ends[-1]

    def add_messages_to(self, tip: object, turn: Row) -> str | None:
        """Add the messages that lead to `tip`, with this turn's time. Returns the last node."""
        for message in self._unread_messages(tip):
            key = cell_text(message["hash"])
            parent = self._last_nodes.get(message["parent_hash"])
            blocks = self._blocks(key, parent, cell_text(message["role"]))
            self._last_nodes[message["hash"]] = self._tree.add(key, parent, blocks, turn)
        return self._last_nodes.get(tip)

    def _unread_messages(self, tip: object) -> list[Row]:
        """Return the messages that lead to `tip` and have not been added, oldest first."""
        chain: dict[object, Row] = {}
        while tip and tip not in self._last_nodes and tip not in chain:
            if not (
                message := self._tables.select_one("messages", "hash parent_hash role", "hash", tip)
            ):
                self._reading.skipped.append(f"message {cell_text(tip)[:40]} is absent")
                self._last_nodes[tip] = None
                break
            chain[tip] = message
            tip = message["parent_hash"]
        return list(reversed(chain.values()))

    def _blocks(self, key: str, parent: str | None, role: str) -> list[Block]:
        if role not in _KINDS:
            self._reading.unknown[f"role {role or '(none)'}"] += 1
        tree, kind = self._tree, _KINDS.get(role, "context")
        blocks: list[Block] = []
        typed, fragments, attached = [], [], []
        columns = "position type tool_name text payload"
        parts = self._tables.select("parts", columns, "message_hash", key)
        for part in sorted(parts, key=lambda part: as_count(part["position"])):
            payload = self._payload(part, key)
            match part["type"]:
                case "text" if kind == "user":
                    segments = self._text_segments(part, payload)
                    typed.append("".join(text for text, is_fragment in segments if not is_fragment))
                    fragments += [text for text, is_fragment in segments if is_fragment]
                case "text" | "reasoning":
                    segments = self._text_segments(part, payload)
                    if text := "".join(text for text, _ in segments).strip():
                        blocks.append(Block(kind if part["type"] == "text" else "thinking", text))
                case "tool_call":
                    blocks.append(tree.call(key, {"name": part["tool_name"]} | payload))
                case "tool_result":
                    blocks += tree.add_result(key, parent, {"name": part["tool_name"]} | payload)
                case "attachment":
                    attached.append(as_dict(payload.get("attachment")).get("id"))
                case _:
                    self._reading.unknown[f"part {cell_text(part['type'])}"] += 1
                    raw = (cell_text(part[column]) for column in ("type", "text", "payload"))
                    blocks.append(Block("context", "\n".join(filter(None, raw))))
        if kind == "user":
            return [*tree.request_blocks("\n\n".join(typed), fragments, attached), *blocks]
        if attached:
            images, notes = tree.attachments(attached)
            blocks.append(Block("context", "\n".join(notes), images=images))
        return blocks

    def _payload(self, part: Row, key: str) -> dict[str, Any]:
        values, problem = decode_values(cell_text(part["payload"]).encode())
        if problem:
            self._reading.skipped.append(f"message {key[:40]}: a part is {problem}")
        return as_dict(values[0]) if values else {}

    def _text_segments(self, part: Row, payload: dict[str, Any]) -> list[tuple[str, bool]]:
        """Return each segment of a part's text, and whether it is a fragment."""
        if part["text"] is not None or "text_ref" not in payload:
            return [(cell_text(part["text"]) or as_text(payload.get("text")), False)]
        segments = []
        for segment in map(as_dict, as_list(payload["text_ref"])):
            if "fragment" in segment:
                segments.append((self._tree.fragment(segment["fragment"]), True))
            else:
                segments.append((as_text(segment.get("literal")), False))
        return segments
