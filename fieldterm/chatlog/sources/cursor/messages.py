"""Messages as the model saw them, which is how transcripts and the CLI's stores keep them."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from fieldterm.chatlog.model import Block, ChatInfo, Image, Node
from fieldterm.chatlog.sources.cursor.rows import Json
from fieldterm.chatlog.sources.cursor.tools import cursor_call_block
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.json_text import text_or_json
from fieldterm.chatlog.sources.shared.tools import orphan_result_block
from fieldterm.chatlog.sources.work.details import record_exit_status
from fieldterm.chatlog.tool_text import add_result

_QUERY_START, _QUERY_END = "<user_query>", "</user_query>"
_TIMESTAMP = re.compile(
    r"<timestamp>\w+, (\w{3})\w* (\d+, \d+, \d+:\d+)\s([AP]M) \(UTC(?:([+-])(\d+)(?::(\d+))?)?\)"
    r"</timestamp>"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_ADDED_BY_CURSOR = re.compile(r"\s*(?:<\w+_\w+[ >]|<rules>|\[Previous conversation summary\])")
_EXIT_STATUS = re.compile(r"Exit code: (-?\d{1,10})\b")
_FILLER = "[REDACTED]"


def parts_of(message: Json) -> list[Json]:
    content = message.get("content")
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [as_dict(part) for part in as_list(content)]


def message_nodes(
    info: ChatInfo, messages: Iterable[tuple[str, Json]], model: str, reading: Reading
) -> Iterator[Node]:
    """Yield one branch, given each message with its node's id. A result joins its call's block."""
    turn: list[Node] = []
    calls: dict[str, Block] = {}
    awaits_task = bool(info.parent)  # A sub-agent's first request is from its parent.
    for node_id, message in messages:
        role, parts = message.get("role"), parts_of(message)
        node = Node(node_id, info.head, [])
        if role == "user":
            yield from turn  # No more results can come for these.
            turn, calls = [], {}
            _fill_request(node, parts, reading)
            for block in node.blocks:
                if awaits_task and block.kind == "user":
                    block.kind, awaits_task = "context", False
        elif role in ("assistant", "tool"):
            node.model = model
            node.blocks = [new for part in parts if (new := _reply_block(part, calls, reading))]
        elif message.get("type") == "turn_ended":
            node.blocks = _ending_blocks(message)
        elif role != "system":
            reading.unknown[as_text(role) or as_text(message.get("type")) or "message"] += 1
        if node.blocks:
            turn.append(node)
            info.head = node.id
    yield from turn


def _fill_request(node: Node, parts: list[Json], reading: Reading) -> None:
    text = "\n".join(filter(None, (as_text(part.get("text")) for part in parts)))
    images = tuple(_image(part, reading) for part in parts if part.get("type") == "image")
    before, has_query, rest = text.partition(_QUERY_START)
    if has_query:
        typed, _, after = rest.rpartition(_QUERY_END) if _QUERY_END in rest else (rest, "", "")
        added = before + after
    elif _ADDED_BY_CURSOR.match(_TIMESTAMP.sub("", text)):
        typed, added = "", text
    else:
        typed, added = _TIMESTAMP.sub("", text), ""
    node.time = _time_in(before)
    if typed.strip() or images:
        node.blocks.append(Block("user", typed.strip(), images=images))
    if added := _TIMESTAMP.sub("", added).strip():
        node.blocks.append(Block("context", added))


def _time_in(text: str) -> float:
    """Read a time such as `Monday, Aug 24, 2026, 3:01 PM (UTC-5)`, whatever our locale is."""
    found = _TIMESTAMP.search(text)
    if not found:
        return 0.0
    month, clock, half, sign, hours, minutes = found.groups()
    zone = f"{sign or '+'}{hours or '0':0>2}{minutes or '00'}"
    try:
        moment = datetime.strptime(
            f"{_MONTHS.index(month) + 1} {clock} {zone}", "%m %d, %Y, %I:%M %z"
        )
    except ValueError:
        return 0.0
    return max(0.0, moment.timestamp() + (12 * 3600 if half == "PM" else 0))


def _image(part: Json, reading: Reading) -> Image:
    media_type = as_text(part.get("mimeType")) or "image/png"
    data = as_text(part.get("image")).rpartition(",")[2]
    return image_from_base64(data, media_type, reading)


def _reply_block(part: Json, calls: dict[str, Block], reading: Reading) -> Block | None:
    kind = as_text(part.get("type"))
    name = as_text(part.get("name")) or as_text(part.get("toolName")) or "unknown"
    call_id = as_text(part.get("toolCallId"))
    if kind in ("text", "reasoning", "thinking"):
        text = as_text(part.get("text")) or as_text(part.get("thinking"))
        text = text.rstrip().removesuffix(_FILLER).strip()
        return Block("reply" if kind == "text" else "thinking", text) if text else None
    if kind == "tool-call":
        calls[call_id] = cursor_call_block(name, part.get("args"))
        return calls[call_id]
    if kind == "tool_use":
        block = cursor_call_block(name, part.get("input"))
        # A transcript has no results. An edit is taken as made, but no exit status is implied.
        if block.tool and block.tool.family != "computing":
            add_result(block, "")
        return block
    if kind == "tool-result":
        if call_id not in calls:
            return orphan_result_block(name, text_or_json(part.get("result")))
        _add_result(calls.pop(call_id), part.get("result"), bool(part.get("isError")))
    elif kind != "redacted-reasoning":
        reading.unknown[f"part {kind}"] += 1
    return None


def _add_result(block: Block, result: Any, is_error: bool) -> None:
    assert block.tool
    text = text_or_json(result)
    add_result(block, text)
    block.tool.failed = is_error
    if block.tool.family == "computing" and (status := _EXIT_STATUS.match(text)):
        record_exit_status(block.tool, int(status[1]))
        block.tool.failed = is_error or int(status[1]) != 0


def _ending_blocks(ending: Json) -> list[Block]:
    status = as_text(ending.get("status"))
    if status == "error":
        return [Block("failure", text_or_json(ending.get("error")) or "The turn failed.")]
    return [Block("status", "The turn was stopped.")] if status == "aborted" else []
