"""Turning the pieces of Field's markup into blocks."""

import re

from fieldterm.chatlog.markup import MarkedBlock
from fieldterm.chatlog.model import Block, Call, Kind, Tool
from fieldterm.chatlog.sources.field.families import family_of, plain_name
from fieldterm.chatlog.tool_text import as_gist

_SPOKEN: dict[str, Kind] = {"you": "user", "ai": "reply", "summary": "summary", "queued": "queued"}
_FROM_FIELD = "**Field:** "
_TOOL_TITLE = re.compile(r"(\S+) (finished|failed)(?: \(([0-9]{1,12}) ms\))?")
_CALL_LINE = re.compile(r"- ([✓✗]) `([^`]+)`(.*)")
# Field cuts arguments short, so they cannot be parsed as JSON.
_TARGET = re.compile(r'"(?:box|boxId|box_id|boxName|path|file|name)"\s*:\s*"([^"\\]+)"')


def make_block(piece: MarkedBlock, box_names: dict[str, str]) -> Block:
    if piece.role == "you" and piece.text.startswith(_FROM_FIELD):
        return Block("context", piece.text)
    if piece.role in _SPOKEN:
        return Block(_SPOKEN[piece.role], piece.text)
    title, _, body = piece.text.partition("\n")
    title = title.strip()
    if heading := _TOOL_TITLE.match(title):
        return Block("tool", piece.text, _tool(heading, body, box_names))
    if title.startswith(("Failed", "Error")):
        return Block("failure", piece.text)
    return Block("build" if " · " in title else "status", piece.text)


def _tool(heading: re.Match[str], body: str, box_names: dict[str, str]) -> Tool:
    calls, changed = [], []
    for line in body.split("\n"):
        if found := _CALL_LINE.match(line.strip()):
            calls.append(call := Call(found[2], family_of(found[2]), found[1] == "✗"))
            if call.family == "editing" and not call.failed and (to := _TARGET.search(found[3])):
                changed.append(box_names.get(to[1], to[1]))
    called = ", ".join(dict.fromkeys(plain_name(call.name) for call in calls))
    gist = called or body.strip().partition("\n")[0]
    return Tool(
        heading[1],
        family_of(heading[1]),
        as_gist(gist),
        failed=heading[2] == "failed",
        ms=int(heading[3] or 0),
        changed=tuple(dict.fromkeys(changed)),
        calls=tuple(calls),
    )


def credit_new_boxes(blocks: list[Block], created: list[str]) -> None:
    """A turn lists the boxes that it made: one for each NewBox row, the rest for the last."""
    makers = [block.tool for block in blocks if block.tool and _makes_a_box(block.tool)]
    for index, box in enumerate(created if makers else ()):
        tool = makers[min(index, len(makers) - 1)]
        if box not in tool.changed:
            tool.changed += (box,)


def _makes_a_box(tool: Tool) -> bool:
    calls: tuple[Call | Tool, ...] = tool.calls or (tool,)
    return any(plain_name(call.name) == "NewBox" and not call.failed for call in calls)
