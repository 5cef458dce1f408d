"""Turning the events of one agent into a chain of nodes."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Block, Image, Kind, Node
from fieldterm.chatlog.sources.copilot_cli.events import Data
from fieldterm.chatlog.sources.copilot_cli.tools import record_outcome, tool_block
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.json_text import text_or_json
from fieldterm.chatlog.sources.shared.recent_nodes import RecentNodes
from fieldterm.chatlog.sources.shared.tools import orphan_result_block
from fieldterm.chatlog.sources.shared.user_answers import user_text_in_result


class Thread(Struct):
    """The main agent's conversation, or a sub-agent's. `key` is always an event's own id."""

    is_sub_agent: bool = False
    title: str = ""
    model: str = ""
    tip: str | None = None
    updated: float = 0.0
    person_commands: set[str] = set()
    """The ids of the shell commands that the person ran, until their output comes."""
    nodes: RecentNodes = msgspec.field(default_factory=RecentNodes)

    def append(self, key: str, blocks: list[Block], time: float) -> Node:
        node = Node(short_id(key), self.tip, blocks, time)
        self.nodes.add(node)
        self.tip = node.id
        return node

    def add_text(self, key: str, kind: Kind, text: object, time: float) -> None:
        if as_text(text).strip():
            self.append(key, [Block(kind, as_text(text).strip())], time)

    def add_request(self, key: str, data: Data, time: float, reading: Reading) -> None:
        is_from_program = data.is_autopilot_continuation or data.source not in (None, "", "user")
        kind: Kind = "context" if self.is_sub_agent or is_from_program else "user"
        attachments = [as_dict(item) for item in as_list(data.attachments)]
        images = tuple(_images(data.attachments, reading))
        text = as_text(data.content).strip()
        blocks = [Block(kind, text, images=images)] if text or images else []
        for attachment in attachments:
            if path := as_text(attachment.get("path") or attachment.get("filePath")):
                selection = as_text(attachment.get("text"))
                blocks.append(Block("context", f"Attached: {path}\n{selection}".strip()))
        if blocks:
            self.append(key, blocks, time)

    def add_reply(self, key: str, data: Data, time: float) -> Node:
        self.model = as_text(data.model) or self.model
        node = self.append(key, [], time)
        node.model = self.model
        if thinking := as_text(data.reasoning_text).strip():
            node.blocks.append(Block("thinking", thinking))
        if reply := as_text(data.content).strip():
            node.blocks.append(Block("reply", reply))
        for request in map(as_dict, as_list(data.tool_requests)):
            block = tool_block(as_text(request.get("name")), request.get("arguments"))
            self.nodes.add_block(node, block, as_text(request.get("toolCallId")), time)
        return node

    def add_person_command(self, key: str, data: Data, time: float) -> None:
        command = as_text(as_dict(data.arguments).get("command"))
        self.person_commands.add(as_text(data.tool_call_id))
        self.add_text(key, "user", f"!{command}" if command else "", time)

    def start_call(self, key: str, data: Data, time: float) -> None:
        """Add the call if no reply asked for it. Otherwise this event only repeats it."""
        call_id = as_text(data.tool_call_id)
        if self.nodes.find_call(call_id) or call_id in self.person_commands:
            return
        block = tool_block(as_text(data.tool_name), data.arguments)
        self.nodes.add_block(self.append(key, [], time), block, call_id, time)

    def finish_call(self, key: str, data: Data, time: float, reading: Reading) -> None:
        call_id, result = as_text(data.tool_call_id), as_dict(data.result)
        text = text_or_json(result.get("content")) or as_text(data.result)
        text = text or as_text(as_dict(data.error).get("message")) or as_text(data.error)
        if call_id in self.person_commands:
            self.person_commands.remove(call_id)
            self.add_text(key, "context", text, time)
            return
        block = self.nodes.add_result(call_id, text, time)
        if block is None:
            block = orphan_result_block(as_text(data.tool_name), text)
            self.append(key, [block], time)
        block.images = tuple(_images(result.get("binaryResultsForLlm"), reading))
        diff = as_text(result.get("detailedContent"))
        record_outcome(block, text, failed=data.success is False, diff=diff)
        self.add_text(f"{key}:answer", "user", user_text_in_result(block), time)


def _images(items: object, reading: Reading) -> Iterator[Image]:
    for item in map(as_dict, as_list(items)):
        media_type = as_text(item.get("mimeType"))
        if media_type.startswith("image/") and "path" not in item:
            name = as_text(item.get("displayName"))
            yield image_from_base64(as_text(item.get("data")), media_type, reading, name)
