"""Reading the demo's chats from their TOML files."""

from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.model import Block, ChatInfo, Family, Kind, Node, Usage
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.tool_text import add_result, call_block
from fieldterm.demo.chart import tide_chart
from fieldterm.settings import read_toml

SOURCE = "demo"
_FAMILIES: dict[str, Family] = {
    "Read": "reading", "Grep": "reading", "Bash": "computing",
    "Edit": "editing", "Write": "editing", "Agent": "agents",
}  # fmt: skip
_SECONDS_PER_NODE = 90


class _BlockEntry(Struct, forbid_unknown_fields=True):
    """One block. It begins a node if it names one, and otherwise joins the node before."""

    text: str
    node: str = ""
    after: str = ""
    """The node's parent, when that is not the node before."""
    kind: Kind = "reply"
    tool: str = ""
    args: dict[str, Any] = {}
    ms: int = 0
    failed: bool = False
    agent: str = ""
    """The name of the sub-agent chat that the call started."""
    chart: str = ""
    """The caption of the tide chart that this block shows."""


class _ChatFile(Struct, forbid_unknown_fields=True):
    name: str
    title: str
    start: datetime
    block: list[_BlockEntry]
    parent: str = ""


def read_chat_file(path: Path, reading: Reading) -> tuple[ChatInfo, list[Node]]:
    chat = msgspec.convert(read_toml(path), _ChatFile)
    nodes: list[Node] = []
    for entry in chat.block:
        if entry.node:
            previous = nodes[-1].id if nodes else None
            time = chat.start.timestamp() + len(nodes) * _SECONDS_PER_NODE
            nodes.append(Node(entry.node, entry.after or previous, [], time))
        nodes[-1].blocks.append(_make_block(entry, reading))
    _add_usage(nodes)
    info = ChatInfo(
        id=chat_id(SOURCE, chat.name),
        source=SOURCE,
        source_id=chat.name,
        name=chat.name,
        title=chat.title,
        project=chat.name.partition("/")[0],
        parent=chat_id(SOURCE, chat.parent) if chat.parent else "",
        head=nodes[-1].id,
    )
    return info, nodes


def _make_block(entry: _BlockEntry, reading: Reading) -> Block:
    block = Block(entry.kind, entry.text.strip())
    if entry.tool:
        block = call_block(entry.tool, _FAMILIES[entry.tool], entry.args)
        add_result(block, entry.text.strip("\n"))
    if tool := block.tool:
        tool.ms = entry.ms
        tool.failed = entry.failed
        tool.child = chat_id(SOURCE, entry.agent) if entry.agent else ""
        tool.changed = (entry.args["file_path"],) if tool.family == "editing" else ()
    if entry.chart:
        block.images = (reading.keep_image(tide_chart(), "image/png", entry.chart),)
    return block


def _add_usage(nodes: list[Node]) -> None:
    """Invent token counts, at one token for every four characters."""
    context_tokens = 0
    for node in nodes:
        tokens = sum(block.size for block in node.blocks) // 4
        if node.blocks[0].kind not in ("user", "context", "failure"):
            node.model = SOURCE
            node.usage = Usage(input=context_tokens, output=tokens)
        context_tokens += tokens
