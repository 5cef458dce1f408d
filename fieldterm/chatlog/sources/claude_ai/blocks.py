"""Turning a message into pieces: runs of blocks, each with the name of its sort."""

import re
from collections import Counter
from collections.abc import Iterator
from html import unescape
from typing import Any

import msgspec

from fieldterm.chatlog.model import Block, Image
from fieldterm.chatlog.sources.claude_ai.messages import Message
from fieldterm.chatlog.sources.claude_ai.tools import Calls, tool_block
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text

Piece = tuple[str, list[Block]]

_NOT_SHOWN = r"(?:```\s?)?This block is not supported on your current device yet\.(?:\s?```)?"
_INLINE = re.compile(
    r"<antThinking>(?P<thought>(?:(?!<antThinking>).)*?)</antThinking>"
    r"|<antArtifact (?P<attributes>identifier=[^\n]{0,1000}?\")\s?>"
    r"(?P<artifact>.*?)(?:</antArtifact>|\Z)"
    rf"|{_NOT_SHOWN}(?:\s*{_NOT_SHOWN})*",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_PICTURE_NAME = re.compile(r"\.(png|jpe?g|gif|webp|heic)$", re.IGNORECASE)


def pieces_of(message: Message, unknown: Counter[str]) -> list[Piece]:
    items = _content(message.source)
    if message.sender == "assistant":
        pieces = list(_answer(items, unknown))
        images, notes = _uploads(message.source)
        notes += [Block("context", images=images)] if images else []
        return [*pieces, ("files", notes)] if notes else pieces
    blocks = _request(message, items, unknown)
    return [("request", blocks)] if blocks else []


def _content(source: dict[str, Any]) -> list[dict[str, Any]]:
    """`text` is a lossy copy of `content`, so it is used only where that says nothing."""
    content = source.get("content")
    listed = [content] if isinstance(content, str) else as_list(content)
    items = [item if isinstance(item, dict) else {"type": "text", "text": item} for item in listed]
    items = [item for item in items if item.get("type") != "token_budget"]
    if items and all(item.get("type") == "injected_prompt_block" for item in items):
        typed = as_text(source.get("text"))
        for item in items:
            typed = typed.replace(as_text(item.get("prompt")), "")
        return [*items, {"type": "text", "text": re.sub(_NOT_SHOWN, "", typed)}]
    if any(item.get("type") != "text" or as_text(item.get("text")).strip() for item in items):
        return items
    return [{"type": "text", "text": source.get("text")}]


def _request(message: Message, items: list[dict[str, Any]], unknown: Counter[str]) -> list[Block]:
    """What was typed comes first, so that it is `.b0` whatever was put around it."""
    typed = []
    images, notes = _uploads(message.source)
    has_uploads = bool(images or notes)
    for item in items:
        if item.get("type") in ("text", "voice_note"):
            typed.append(as_text(item.get("text")).strip())
        elif item.get("type") != "injected_prompt_block":
            notes.append(_raw(item, unknown))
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
    """One upload can be in several lists. No picture's bytes are exported."""
    notes, attached = [], set()
    for attachment in filter(None, map(as_dict, as_list(source.get("attachments")))):
        attached.add(name := as_text(attachment.get("file_name")))
        text = as_text(attachment.get("extracted_content"))
        notes.append(Block("context", f"Attached: {name or 'pasted text'}\n{text}".rstrip()))
    images = []
    files = as_list(source.get("files_v2")) or as_list(source.get("files"))
    for file in filter(None, map(as_dict, files)):
        name = as_text(file.get("file_name"))
        if file.get("file_kind") == "image" or _PICTURE_NAME.search(name):
            images.append(Image(caption=name))
        elif name not in attached:
            notes.append(Block("context", f"Attached: {name or 'a file'}"))
    return tuple(images), notes


def _answer(items: list[dict[str, Any]], unknown: Counter[str]) -> Iterator[Piece]:
    calls = Calls()
    for item in items:
        match item.get("type"):
            case "text" | "voice_note":
                pieces = list(_split_text(as_text(item.get("text"))))
                if pieces and (sources := _sources(item)):
                    pieces[-1][1].append(Block("context", sources))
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
                yield "other", [_raw(item, unknown)]


def _split_text(text: str) -> Iterator[Piece]:
    """In 2024, thoughts and artifacts were tags in the text."""
    at = 0
    for found in _INLINE.finditer(text):
        if before := text[at : found.start()].strip():
            yield "reply", [Block("reply", before)]
        at = found.end()
        if found["thought"] is not None:
            yield "thinking", [Block("thinking", found["thought"].strip())]
        elif found["attributes"]:
            named = {key: unescape(value) for key, value in _ATTRIBUTE.findall(found["attributes"])}
            arguments = {"id": named.pop("identifier", ""), **named}
            content = found["artifact"].strip("\r\n")
            yield "tool", [tool_block("artifacts", arguments | {"content": content})]
        else:
            yield "tool", [Block("status", "The export leaves out a block here.")]
    if rest := text[at:].strip():
        yield "reply", [Block("reply", rest)]


def _sources(item: dict[str, Any]) -> str:
    citations = map(as_dict, as_list(item.get("citations")))
    urls = (as_text(as_dict(one.get("details")).get("url") or one.get("url")) for one in citations)
    return "\n".join(f"Cited: {url}" for url in dict.fromkeys(urls) if url)


def _thinking(item: dict[str, Any]) -> list[Block]:
    summaries = (as_text(as_dict(one).get("summary")) for one in as_list(item.get("summaries")))
    text = as_text(item.get("thinking")).strip() or "\n".join(filter(None, summaries))
    blocks = [Block("thinking", text)] if text else []
    if item.get("cut_off") is True:
        blocks.append(Block("failure", "The thinking was cut off."))
    return blocks


def _raw(item: dict[str, Any], unknown: Counter[str]) -> Block:
    unknown[f"block {as_text(item.get('type')) or '(no type)'}"] += 1
    return Block("context", msgspec.json.encode(item, order="sorted").decode())
