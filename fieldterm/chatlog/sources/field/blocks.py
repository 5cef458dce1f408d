"""Turning the pieces of Field's markup into blocks."""

import re

from fieldterm.chatlog.markup import MarkedBlock
from fieldterm.chatlog.model import Block, Call, Kind, Tool
from fieldterm.chatlog.sources.field.families import base_tool_name, family_of
from fieldterm.chatlog.tool_text import shorten_gist

_KIND_OF_ROLE: dict[str, Kind] = {
    "you": "user",
    "ai": "reply",
    "summary": "summary",
    "queued": "queued",
}
_FIELD_PREFIX = "**Field:** "
_TOOL_TITLE = re.compile(r"(\S+) (finished|failed)(?: \(([0-9]{1,12}) ms\))?")
_CALL_LINE = re.compile(r"- ([✓✗]) `([^`]+)`(.*)")
# Field cuts arguments short, so they cannot be parsed as JSON.
_TARGET = re.compile(r'"(?:box|boxId|box_id|boxName|path|file|name)"\s*:\s*"([^"\\]+)"')


def make_block(piece: MarkedBlock, box_names: dict[str, str]) -> Block:
    if piece.role == "you" and piece.text.startswith(_FIELD_PREFIX):
        return Block("context", piece.text)
    if piece.role in _KIND_OF_ROLE:
        return Block(_KIND_OF_ROLE[piece.role], piece.text)
    title, _, body = piece.text.partition("\n")
    title = title.strip()
    if heading := _TOOL_TITLE.match(title):
        return Block("tool", piece.text, _tool(heading, body, box_names))
    if title.startswith(("Failed", "Error")):
        return Block("failure", piece.text)
    return Block("build" if " · " in title else "status", piece.text)


def _tool(heading: re.Match[str], body: str, box_names: dict[str, str]) -> Tool:
    name, outcome, ms = heading.groups()
    calls, changed = [], []
    for line in body.split("\n"):
        if match := _CALL_LINE.match(line.strip()):
            tick, call_name, arguments = match.groups()
            call = Call(call_name, family_of(call_name), failed=tick == "✗")
            calls.append(call)
            is_edit = call.family == "editing" and not call.failed
            if is_edit and (target := _TARGET.search(arguments)):
                changed.append(box_names.get(target[1], target[1]))
    call_names = ", ".join(dict.fromkeys(base_tool_name(call.name) for call in calls))
    gist = call_names or body.strip().partition("\n")[0]
    return Tool(
        name,
        family_of(name),
        shorten_gist(gist),
        failed=outcome == "failed",
        ms=int(ms or 0),
        changed=tuple(dict.fromkeys(changed)),
        calls=tuple(calls),
    )


def record_created_boxes(blocks: list[Block], created: list[str]) -> None:
    """Give each NewBox call one of the boxes that its turn created. The last gets the rest."""
    creators = [block.tool for block in blocks if block.tool and _creates_a_box(block.tool)]
    if not creators:
        return
    for index, box in enumerate(created):
        tool = creators[min(index, len(creators) - 1)]
        if box not in tool.changed:
            tool.changed += (box,)


def _creates_a_box(tool: Tool) -> bool:
    calls: tuple[Call | Tool, ...] = tool.calls or (tool,)
    return any(base_tool_name(call.name) == "NewBox" and not call.failed for call in calls)
