"""Turning a demo chat's TOML file into nodes."""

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
_SECONDS_A_NODE = 90


class _Line(Struct, forbid_unknown_fields=True):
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


class _Script(Struct, forbid_unknown_fields=True):
    name: str
    title: str
    start: datetime
    block: list[_Line]
    parent: str = ""


def read_script(path: Path, reading: Reading) -> tuple[ChatInfo, list[Node]]:
    script = msgspec.convert(read_toml(path), _Script)
    nodes: list[Node] = []
    for line in script.block:
        if line.node:
            parent = line.after or (nodes[-1].id if nodes else None)
            time = script.start.timestamp() + len(nodes) * _SECONDS_A_NODE
            nodes.append(Node(line.node, parent, [], time))
        nodes[-1].blocks.append(_block(line, reading))
    _add_usage(nodes)
    info = ChatInfo(
        id=chat_id(SOURCE, script.name),
        source=SOURCE,
        source_id=script.name,
        name=script.name,
        title=script.title,
        project=script.name.partition("/")[0],
        parent=script.parent and chat_id(SOURCE, script.parent),
        head=nodes[-1].id,
    )
    return info, nodes


def _block(line: _Line, reading: Reading) -> Block:
    block = Block(line.kind, line.text.strip())
    if line.tool:
        block = call_block(line.tool, _FAMILIES[line.tool], line.args)
        add_result(block, line.text.strip("\n"))
    if tool := block.tool:
        tool.ms, tool.failed = line.ms, line.failed
        tool.child = line.agent and chat_id(SOURCE, line.agent)
        tool.changed = (line.args["file_path"],) if tool.family == "editing" else ()
    if line.chart:
        block.images = (reading.keep_image(tide_chart(), "image/png", line.chart),)
    return block


def _add_usage(nodes: list[Node]) -> None:
    """Invented like the rest: a token for every four characters."""
    so_far = 0
    for node in nodes:
        tokens = sum(block.size for block in node.blocks) // 4
        if node.blocks[0].kind not in ("user", "context", "failure"):
            node.model, node.usage = SOURCE, Usage(input=so_far, output=tokens)
        so_far += tokens
