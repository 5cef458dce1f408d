"""Turning a message into blocks, grouped in pieces that each become a node."""

import re
from collections import Counter
from collections.abc import Iterator
from html import unescape
from typing import Any

import msgspec

from fieldterm.chatlog.model import Block, Image
from fieldterm.chatlog.sources.claude_ai.messages import Message
from fieldterm.chatlog.sources.claude_ai.tools import PendingCalls, tool_block
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text

Piece = tuple[str, list[Block]]
"""A type, such as "reply" or "tool", which goes into the node's id, and the node's blocks."""

_UNSUPPORTED_NOTICE = (
    r"(?:```\s?)?This block is not supported on your current device yet\.(?:\s?```)?"
)
_INLINE_TAG = re.compile(
    r"<antThinking>(?P<thought>(?:(?!<antThinking>).)*?)</antThinking>"
    r"|<antArtifact (?P<attributes>identifier=[^\n]{0,1000}?\")\s?>"
    r"(?P<artifact>.*?)(?:</antArtifact>|\Z)"
    rf"|{_UNSUPPORTED_NOTICE}(?:\s*{_UNSUPPORTED_NOTICE})*",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_IMAGE_NAME = re.compile(r"\.(png|jpe?g|gif|webp|heic)$", re.IGNORECASE)


def pieces_of(message: Message, unknown: Counter[str]) -> list[Piece]:
    items = _content(message.source)
    if message.sender != "assistant":
        blocks = _request_blocks(message, items, unknown)
        return [("request", blocks)] if blocks else []
    pieces = list(_reply_pieces(items, unknown))
    images, notes = _uploads(message.source)
    if images:
        notes.append(Block("context", images=images))
    if notes:
        pieces.append(("files", notes))
    return pieces


def _content(source: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a message's `content`. Its `text` is a lossy copy, used only if that is empty."""
    content = source.get("content")
    listed = [content] if isinstance(content, str) else as_list(content)
    items = [item if isinstance(item, dict) else {"type": "text", "text": item} for item in listed]
    items = [item for item in items if item.get("type") != "token_budget"]
    if items and all(item.get("type") == "injected_prompt_block" for item in items):
        typed = as_text(source.get("text"))
        for item in items:
            typed = typed.replace(as_text(item.get("prompt")), "")
        return [*items, {"type": "text", "text": re.sub(_UNSUPPORTED_NOTICE, "", typed)}]
    if any(item.get("type") != "text" or as_text(item.get("text")).strip() for item in items):
        return items
    return [{"type": "text", "text": source.get("text")}]


def _request_blocks(
    message: Message, items: list[dict[str, Any]], unknown: Counter[str]
) -> list[Block]:
    """Build a request's blocks. The typed text is first, so its address is always `.b0`."""
    typed = []
    images, notes = _uploads(message.source)
    has_uploads = bool(images or notes)
    for item in items:
        if item.get("type") in ("text", "voice_note"):
            typed.append(as_text(item.get("text")).strip())
        elif item.get("type") != "injected_prompt_block":
            notes.append(_unknown_block(item, unknown))
        elif injected := as_text(item.get("prompt")):
            notes.append(Block("context", injected))
    text = "\n\n".join(filter(None, typed))
    if not (text or has_uploads):
        return notes
    if message.sender == "human":
        return [Block("user", text, images=images), *notes]
    unknown[f"sender {message.sender or '(none)'}"] += 1
    return [Block("context", text, images=images), *notes]


def _uploads(source: dict[str, Any]) -> tuple[tuple[Image, ...], list[Block]]:
    """Return a message's images, which exports only name, and a block for each other upload."""
    notes, attached = [], set()
    for attachment in filter(None, map(as_dict, as_list(source.get("attachments")))):
        name = as_text(attachment.get("file_name"))
        attached.add(name)
        text = as_text(attachment.get("extracted_content"))
        notes.append(Block("context", f"Attached: {name or 'pasted text'}\n{text}".rstrip()))
    images = []
    files = as_list(source.get("files_v2")) or as_list(source.get("files"))
    for file in filter(None, map(as_dict, files)):
        name = as_text(file.get("file_name"))
        if file.get("file_kind") == "image" or _IMAGE_NAME.search(name):
            images.append(Image(caption=name))
        elif name not in attached:
            notes.append(Block("context", f"Attached: {name or 'a file'}"))
    return tuple(images), notes


def _reply_pieces(items: list[dict[str, Any]], unknown: Counter[str]) -> Iterator[Piece]:
    calls = PendingCalls()
    for item in items:
        match item.get("type"):
            case "text" | "voice_note":
                pieces = list(_split_text(as_text(item.get("text"))))
                if pieces and (sources := _cited_urls(item)):
                    _, last_blocks = pieces[-1]
                    last_blocks.append(Block("context", sources))
                yield from pieces
            case "thinking":
                if blocks := _thinking(item):
                    yield "thinking", blocks
            case "tool_use":
                yield "tool", [calls.start(item)]
            case "tool_result":
                if without_call := calls.finish(item):
                    yield "tool", [without_call]
            case _:
                yield "other", [_unknown_block(item, unknown)]


def _split_text(text: str) -> Iterator[Piece]:
    """Split a reply's text at its thoughts and artifacts, which older exports have as tags."""
    position = 0
    for match in _INLINE_TAG.finditer(text):
        if before := text[position : match.start()].strip():
            yield "reply", [Block("reply", before)]
        position = match.end()
        if match["thought"] is not None:
            yield "thinking", [Block("thinking", match["thought"].strip())]
        elif match["attributes"]:
            attributes = {
                key: unescape(value) for key, value in _ATTRIBUTE.findall(match["attributes"])
            }
            arguments = {"id": attributes.pop("identifier", ""), **attributes}
            content = match["artifact"].strip("\r\n")
            yield "tool", [tool_block("artifacts", arguments | {"content": content})]
        else:
            yield "tool", [Block("status", "The export leaves out a block here.")]
    if rest := text[position:].strip():
        yield "reply", [Block("reply", rest)]


def _cited_urls(item: dict[str, Any]) -> str:
    citations = map(as_dict, as_list(item.get("citations")))
    urls = (
        as_text(as_dict(entry.get("details")).get("url") or entry.get("url")) for entry in citations
    )
    return "\n".join(f"Cited: {url}" for url in dict.fromkeys(urls) if url)


def _thinking(item: dict[str, Any]) -> list[Block]:
    summaries = (as_text(as_dict(entry).get("summary")) for entry in as_list(item.get("summaries")))
    text = as_text(item.get("thinking")).strip() or "\n".join(filter(None, summaries))
    blocks = [Block("thinking", text)] if text else []
    if item.get("cut_off") is True:
        blocks.append(Block("failure", "The thinking was cut off."))
    return blocks


def _unknown_block(item: dict[str, Any], unknown: Counter[str]) -> Block:
    unknown[f"block {as_text(item.get('type')) or '(no type)'}"] += 1
    return Block("context", msgspec.json.encode(item, order="sorted").decode())
