"""Turning the content of records into blocks."""

from typing import Any

from fieldterm.chatlog.json_values import to_json
from fieldterm.chatlog.model import Block, Family, Image, Kind
from fieldterm.chatlog.sources.claude_code.records import Content, Record, contents
from fieldterm.chatlog.sources.claude_code.saved_output import full_output
from fieldterm.chatlog.sources.claude_code.user_text import (
    is_program_message,
    split_user_text,
    without_output_tags,
)
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.json_text import text_or_json
from fieldterm.chatlog.sources.shared.tools import families_by_name
from fieldterm.chatlog.tool_text import call_block

_TOOLS: dict[Family, str] = {
    "notes": "TodoWrite TaskCreate TaskUpdate ExitPlanMode",
    "editing": "Edit MultiEdit Write NotebookEdit",
    "agents": "Task Agent",
    "web": "WebFetch WebSearch",
    "reading": "Read Grep Glob LS NotebookRead TodoRead TaskList TaskGet TaskOutput BashOutput LSP",
    "computing": "Bash PowerShell KillShell KillBash",
    "tooling": "ToolSearch Skill SlashCommand",
}
_FAMILIES = families_by_name(_TOOLS)
_HIDDEN_SYSTEM_RECORDS = {"turn_duration", "stop_hook_summary", "microcompact_boundary"}


def reply_block(item: Content, record: Record, reading: Reading) -> Block | None:
    if item.type == "tool_use":
        name = item.name or "unknown"
        block = call_block(name, _FAMILIES.get(name, "other"), item.input)
        if block.tool and block.tool.family == "editing" and isinstance(item.input, dict):
            path = item.input.get("file_path") or item.input.get("notebook_path")
            block.tool.changed = (path,) if isinstance(path, str) else ()
        return block
    if item.type == "text":
        text = (item.text or "").strip()
        if not text:
            return None
        if record.is_api_error_message:
            return Block("failure", text)
        return Block("status" if record.is_synthetic_reply else "reply", text)
    if item.type in ("thinking", "redacted_thinking"):
        text = (item.thinking or "").strip()
        return Block("thinking", text) if text else None
    return _unknown_block(item, reading)


def user_blocks(items: list[Content], from_user: bool, reading: Reading) -> list[Block]:
    """Build a user record's blocks. The request is first, so its address is always `.b0`."""
    typed, injected, images, others = [], [], [], []
    for item in items:
        if item.type == "text":
            text = item.text or ""
            if from_user:
                injected_text, typed_text = split_user_text(text)
            else:
                injected_text, typed_text = without_output_tags(text), ""
            if injected_text:
                injected.append(injected_text)
            if typed_text:
                typed.append(typed_text)
        elif item.type == "image":
            images.append(_image(item.source, reading))
        elif item.type != "tool_result":
            others.append(_unknown_block(item, reading))
    blocks = [Block("context", text) for text in injected] + others
    if typed or images:
        text = "\n\n".join(typed)
        kind: Kind = "user" if from_user and not is_program_message(text) else "context"
        blocks.insert(0, Block(kind, text, images=tuple(images)))
    return blocks


def system_blocks(record: Record, reading: Reading) -> list[Block]:
    text = record.content.strip() if isinstance(record.content, str) else ""
    if record.subtype == "local_command":
        return user_blocks(contents(text), from_user=True, reading=reading)
    if record.subtype == "api_error":
        return [Block("status", text or "The request failed and was retried.")]
    if record.subtype in _HIDDEN_SYSTEM_RECORDS or not text:
        return []
    return [Block("summary" if record.subtype == "away_summary" else "status", text)]


def result_of(item: Content, reading: Reading) -> tuple[str, tuple[Image, ...]]:
    """Return the text and the images of a tool result."""
    if isinstance(item.content, str):
        return full_output(item.content, reading), ()
    texts, images = [], []
    parts = item.content if isinstance(item.content, list) else [item.content or ""]
    for part in parts:
        if isinstance(part, dict) and part.get("type") == "image":
            images.append(_image(part.get("source"), reading))
            continue
        text = part.get("text") if isinstance(part, dict) else part
        texts.append(text if isinstance(text, str) else to_json(part))
    return full_output("\n".join(texts), reading), tuple(images)


def _image(source: Any, reading: Reading) -> Image:
    data, media_type = (as_text(as_dict(source).get(key)) for key in ("data", "media_type"))
    return image_from_base64(data, media_type, reading)


def _unknown_block(item: Content, reading: Reading) -> Block:
    reading.unknown[f"block {item.type}"] += 1
    fields = (item.text, item.name, item.input, item.content)
    details = [text_or_json(value) for value in fields if value]
    return Block("context", "\n".join([f"[{item.type}]", *details]))
