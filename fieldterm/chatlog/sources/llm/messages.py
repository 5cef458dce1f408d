"""The message store of llm 0.32 on.

Messages are named by their content, so unrelated threads share rows. A chat has only those that
its own turns and its tip lead up through.
"""

from typing import Any

from fieldterm.chatlog.model import Block, Kind
from fieldterm.chatlog.sources.llm.tables import Row, Tables, cell_text
from fieldterm.chatlog.sources.llm.tree import CALL_COLUMNS, Tree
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


class Thread:
    def __init__(self, tree: Tree, tables: Tables, reading: Reading) -> None:
        self._tree, self._tables, self._reading = tree, tables, reading
        self._ends: dict[object, str | None] = {}
        """By message hash, the node that is or precedes it."""

    def continue_from(self, response_ends: list[str | None], first_turn: Row) -> None:
        """A chat carried across the upgrade has its old messages repeated ahead of the new."""
        line = self._new_line(first_turn["parent_message_hash"])
        replies = [at for at, message in enumerate(line) if message["role"] == "assistant"]
        for at, end in zip(replies, response_ends, strict=False):
            self._ends[line[at]["hash"]] = end
        if not replies:
            self._ends[None] = response_ends[-1]

    def reach(self, tip: object, turn: Row) -> str | None:
        """Add the messages that lead to `tip`, timed by this turn. Returns the last node."""
        for message in self._new_line(tip):
            key, parent = cell_text(message["hash"]), self._ends.get(message["parent_hash"])
            blocks = self._blocks(key, parent, cell_text(message["role"]))
            self._ends[message["hash"]] = self._tree.add(key, parent, blocks, turn)
        return self._ends.get(tip)

    def _new_line(self, tip: object) -> list[Row]:
        line: dict[object, Row] = {}
        while tip and tip not in self._ends and tip not in line:
            if not (message := self._tables.one("messages", "hash parent_hash role", "hash", tip)):
                self._reading.skipped.append(f"message {cell_text(tip)[:40]} is absent")
                self._ends[tip] = None
                break
            line[tip], tip = message, message["parent_hash"]
        return list(reversed(line.values()))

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
                    runs = self._runs(part, payload)
                    typed.append("".join(text for text, is_fragment in runs if not is_fragment))
                    fragments += [text for text, is_fragment in runs if is_fragment]
                case "text" | "reasoning":
                    if said := "".join(text for text, _ in self._runs(part, payload)).strip():
                        blocks.append(Block(kind if part["type"] == "text" else "thinking", said))
                case "tool_call":
                    blocks.append(tree.call(key, {"name": part["tool_name"]} | payload))
                case "tool_result":
                    blocks += tree.answer(key, parent, {"name": part["tool_name"]} | payload)
                case "attachment":
                    attached.append(as_dict(payload.get("attachment")).get("id"))
                case _:
                    self._reading.unknown[f"part {cell_text(part['type'])}"] += 1
                    raw = (cell_text(part[column]) for column in ("type", "text", "payload"))
                    blocks.append(Block("context", "\n".join(filter(None, raw))))
        if kind == "user":
            return [*tree.request("\n\n".join(typed), fragments, attached), *blocks]
        if attached:
            images, notes = tree.attachments(attached)
            blocks.append(Block("context", "\n".join(notes), images=images))
        return blocks

    def _payload(self, part: Row, key: str) -> dict[str, Any]:
        values, problem = decode_values(cell_text(part["payload"]).encode())
        if problem:
            self._reading.skipped.append(f"message {key[:40]}: a part is {problem}")
        return as_dict(values[0]) if values else {}

    def _runs(self, part: Row, payload: dict[str, Any]) -> list[tuple[str, bool]]:
        """A part's text in order, and whether each run is a fragment."""
        if part["text"] is not None or "text_ref" not in payload:
            return [(cell_text(part["text"]) or as_text(payload.get("text")), False)]
        return [
            (self._tree.fragment(run["fragment"]), True)
            if "fragment" in run
            else (as_text(run.get("literal")), False)
            for run in map(as_dict, as_list(payload["text_ref"]))
        ]
