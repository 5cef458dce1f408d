"""Tool calls and their results, which lie in the same message."""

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
    given = as_dict(arguments)
    if block.tool and block.tool.family == "editing":
        target = as_text(given.get("path")) or as_text(given.get("id"))
        block.tool.changed = (target,) if target else ()
        block.tool.gist = gist_of({"name": as_text(given.get("title")) or target})
    return block


class Calls:
    """Those of one message that have no result yet."""

    def __init__(self) -> None:
        self._open: list[tuple[dict[str, Any], Block]] = []

    def start(self, call: dict[str, Any]) -> Block:
        block = tool_block(as_text(call.get("name")) or "unknown", call.get("input"))
        self._open.append((call, block))
        return block

    def finish(self, result: dict[str, Any]) -> Block | None:
        """Add the result to its call. If that is not there, returns a block for it alone."""
        at = next((at for at, (call, _) in enumerate(self._open) if _answers(result, call)), None)
        name = as_text(result.get("name")) or "unknown"
        call, block = ({}, tool_block(name, {})) if at is None else self._open.pop(at)
        text, block.images = _outcome(result)
        add_result(block, text)
        if tool := block.tool:
            tool.failed = result.get("is_error") is True
            tool.changed = () if tool.failed else tool.changed
            started = parse_time(call.get("start_timestamp"))
            ended = parse_time(result.get("stop_timestamp"))
            tool.ms = round((ended - started) * 1000) if 0 < started < ended else 0
        return block if at is None else None


def _answers(result: dict[str, Any], call: dict[str, Any]) -> bool:
    if result.get("tool_use_id") and call.get("id"):
        return bool(result["tool_use_id"] == call["id"])
    return result.get("name") in (call.get("name"), None)


def _outcome(result: dict[str, Any]) -> tuple[str, tuple[Image, ...]]:
    content = result.get("content") or result.get("structured_content")
    texts, images = [], []
    for item in as_list(content) or filter(None, [content]):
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
