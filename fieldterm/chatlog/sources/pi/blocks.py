"""Turning the content of entries into blocks."""

import re
from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.model import Block, Family, Image
from fieldterm.chatlog.sources.pi.entries import Message
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.json_text import text_or_json
from fieldterm.chatlog.sources.shared.tools import families_by_name
from fieldterm.chatlog.tool_text import call_block

_TOOLS: dict[Family, str] = {
    "notes": "todo todo_write",
    "editing": "edit write edit_file write_file",
    "agents": "task subagent",
    "web": "web_search web_fetch fetch",
    "reading": "read grep find ls read_file list_dir lsp",
    "computing": "bash powershell python",
}
_FAMILIES = families_by_name(_TOOLS)
_FILE = re.compile(r'<file name="[^"\n]*">.*?</file>\s*', re.S)
_SKILL = re.compile(r'(<skill name="([^"]+)" location="[^"]*">\n.*?\n</skill>)(.*)', re.S)


def text_and_images(content: Any, reading: Reading) -> tuple[str, tuple[Image, ...]]:
    texts, images = [], []
    for item in _items(content):
        if item.get("type") == "image":
            media_type = as_text(item.get("mimeType"))
            images.append(image_from_base64(as_text(item.get("data")), media_type, reading))
        elif item.get("type") == "text":
            texts.append(as_text(item.get("text")))
        else:
            texts.append(_unknown_text(item, reading))
    return "\n\n".join(texts), tuple(images)


def user_blocks(message: Message, reading: Reading) -> list[Block]:
    text, images = text_and_images(message.content, reading)
    if skill := _SKILL.fullmatch(text):
        typed = f"/skill:{skill[2]} {skill[3].strip()}".strip()
        return [Block("user", typed, images=images), Block("context", skill[1])]
    files_end = 0
    while file := _FILE.match(text, files_end):  # `pi @file` puts each before the request.
        files_end = file.end()
    files, typed = text[:files_end].strip(), text[files_end:].strip()
    request = [Block("user", typed, images=images)] if typed or images else []
    return [*request, Block("context", files)] if files else request


def context_blocks(content: Any, reading: Reading) -> list[Block]:
    text, images = text_and_images(content, reading)
    return [Block("context", text.strip(), images=images)] if text.strip() or images else []


def shell_blocks(message: Message) -> list[Block]:
    blocks = [Block("user", f"!{as_text(message.command)}")]
    if output := as_text(message.output).strip():
        blocks.append(Block("context", output))
    if message.cancelled:
        blocks.append(Block("status", "The command was cancelled."))
    elif message.exit_code:
        code = text_or_json(message.exit_code)
        blocks.append(Block("status", f"The command exited with code {code}."))
    return blocks


def reply_blocks(message: Message, reading: Reading) -> Iterator[tuple[Block, str]]:
    """Yield each block of a reply with its call id, which is "" if it is not a tool call."""
    for item in _items(message.content):
        kind = item.get("type")
        if kind == "toolCall":
            yield _call(item), as_text(item.get("id"))
        elif kind in ("text", "thinking"):
            if text := as_text(item.get(kind)).strip():
                yield Block("reply" if kind == "text" else "thinking", text), ""
        else:
            yield from ((block, "") for block in context_blocks([item], reading))
    error = as_text(message.error_message).strip()
    if message.stop_reason == "error":
        yield Block("failure", error or "The request failed."), ""
    elif message.stop_reason == "aborted":
        yield Block("status", error or "The reply was interrupted."), ""
    elif message.stop_reason == "length":
        yield Block("status", "The reply stopped at the limit of its length."), ""


def _call(item: dict[str, Any]) -> Block:
    name, arguments = as_text(item.get("name")) or "unknown", item.get("arguments")
    block = call_block(name, _FAMILIES.get(name, "other"), arguments)
    path = as_text(as_dict(arguments).get("path"))
    if block.tool and block.tool.family == "editing" and path:
        block.tool.changed = (path,)
    return block


def _items(content: Any) -> list[dict[str, Any]]:
    items = [content] if isinstance(content, str) else as_list(content)
    return [
        {"type": "text", "text": item} if isinstance(item, str) else as_dict(item)
        for item in items
        if item
    ]


def _unknown_text(item: dict[str, Any], reading: Reading) -> str:
    kind = as_text(item.get("type")) or "(no type)"
    reading.unknown[f"block {kind}"] += 1
    return f"[{kind}]\n{as_text(item.get('text'))}".strip()
