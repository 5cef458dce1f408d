"""Tool calls and their results, which are in the same message."""

from typing import Any

from fieldterm.chatlog.json_values import to_json
from fieldterm.chatlog.model import Block, Family, Image
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.tools import families_by_name
from fieldterm.chatlog.tool_text import add_result, call_block, gist_of

_TOOLS: dict[Family, str] = {
    "editing": "artifacts create_file str_replace",
    "web": "web_search web_fetch image_search",
    "computing": "repl bash_tool",
    "reading": "view project_knowledge_search conversation_search recent_chats google_drive_search",
    "notes": "memory_user_edits",
    "agents": "launch_extended_search_task",
}
_FAMILIES = families_by_name(_TOOLS)


def tool_block(name: str, arguments: Any) -> Block:
    block = call_block(name, _FAMILIES.get(name, "other"), arguments)
    fields = as_dict(arguments)
    if block.tool and block.tool.family == "editing":
        target = as_text(fields.get("path")) or as_text(fields.get("id"))
        block.tool.changed = (target,) if target else ()
        block.tool.gist = gist_of({"name": as_text(fields.get("title")) or target})
    return block


class PendingCalls:
    """The calls of one message that have no result yet."""

    def __init__(self) -> None:
        self._pending: list[tuple[dict[str, Any], Block]] = []

    def start(self, call: dict[str, Any]) -> Block:
        block = tool_block(as_text(call.get("name")) or "unknown", call.get("input"))
        self._pending.append((call, block))
        return block

    def finish(self, result: dict[str, Any]) -> Block | None:
        """Add a result to its call. If that call is missing, return a new block for the result."""
        for index, (call, block) in enumerate(self._pending):
            if _is_result_of(result, call):
                del self._pending[index]
                _attach_result(block, call, result)
                return None
        block = tool_block(as_text(result.get("name")) or "unknown", {})
        _attach_result(block, {}, result)
        return block


def _attach_result(block: Block, call: dict[str, Any], result: dict[str, Any]) -> None:
    text, block.images = _result_content(result)
    add_result(block, text)
    if tool := block.tool:
        tool.failed = result.get("is_error") is True
        if tool.failed:
            tool.changed = ()
        started = parse_time(call.get("start_timestamp"))
        ended = parse_time(result.get("stop_timestamp"))
        if 0 < started < ended:
            tool.ms = round((ended - started) * 1000)


def _is_result_of(result: dict[str, Any], call: dict[str, Any]) -> bool:
    if result.get("tool_use_id") and call.get("id"):
        return bool(result["tool_use_id"] == call["id"])
    return result.get("name") in (call.get("name"), None)


def _result_content(result: dict[str, Any]) -> tuple[str, tuple[Image, ...]]:
    content = result.get("content") or result.get("structured_content")
    texts, images = [], []
    if not content:
        return "", ()
    for item in as_list(content) or [content]:
        fields = as_dict(item)
        if isinstance(item, str):
            texts.append(item)
        elif fields.get("type") in ("text", "knowledge"):
            texts += filter(None, (as_text(fields.get(key)) for key in ("title", "url", "text")))
        elif fields.get("type") == "image":
            images.append(Image(caption="not in the export"))
        else:
            texts.append(to_json(item))
    return "\n".join(texts), tuple(images)
