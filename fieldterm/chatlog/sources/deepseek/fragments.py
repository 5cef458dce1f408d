"""The fragments of a message as blocks."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from fieldterm.chatlog.json_values import to_json
from fieldterm.chatlog.model import Block, Image, Kind
from fieldterm.chatlog.sources.shared.attachments import attachment_note
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.web_links import citation_link, describe_pages
from fieldterm.chatlog.tool_text import add_result, call_block

_KINDS: dict[str, Kind] = {
    "REQUEST": "user",
    "RESPONSE": "reply",
    "TEMPLATE_RESPONSE": "reply",
    "THINK": "thinking",
    "THINKING": "thinking",
    "CONTENT_RISK": "status",
}
_CITATION = re.compile(r" ?\[citation:([0-9]+)\]")
_SERVER_BUSY = (
    "The server is busy. Please try again later.",
    "Server busy, please try again later.",
    "服务器繁忙，请稍后再试。",
)


def blocks_of(
    message: dict[str, Any], find_picture: Callable[[str], Image | None], unknown: Counter[str]
) -> list[Block]:
    fragments = _fragments(message)
    links = {
        str(page.get("cite_index")): citation_link(page)
        for fragment in fragments
        for page in map(as_dict, as_list(fragment.get("results")))
    }
    blocks = []
    files = list(as_list(message.get("files")))
    for fragment in fragments:
        fragment_type, text = as_text(fragment.get("type")), as_text(fragment.get("content"))
        if fragment_type in _KINDS:
            if text.strip():
                blocks.append(_text_block(_KINDS[fragment_type], text, links))
        elif fragment_type == "FILE":
            files += as_list(fragment.get("files"))
        elif fragment_type == "SEARCH" or fragment_type.startswith("TOOL_"):
            blocks.append(_tool_block(fragment_type, fragment))
        else:
            unknown[f"fragment {fragment_type}"] += 1
            blocks.append(Block("context", to_json(fragment)))
    if files and not blocks:
        blocks.append(Block("user"))
    for file in files:
        name = as_text(as_dict(file).get("file_name")) or "unnamed"
        if picture := find_picture(name):
            blocks[0].images += (picture,)
        else:
            blocks.append(attachment_note(name))
    return blocks


def _fragments(message: dict[str, Any]) -> list[dict[str, Any]]:
    if "fragments" in message:
        return [each for each in as_list(message["fragments"]) if isinstance(each, dict)]
    # A chat that was saved from the web page before there were fragments.
    text_type = "REQUEST" if message.get("role") == "USER" else "RESPONSE"
    return [
        {"type": "THINK", "content": message.get("thinking_content")},
        {"type": text_type, "content": message.get("content")},
    ]


def _text_block(kind: Kind, text: str, links: dict[str, str]) -> Block:
    if kind == "user":
        return Block(kind, text)
    if text.strip() in _SERVER_BUSY:
        return Block("failure", text)
    return Block(
        kind, _CITATION.sub(lambda mark: " " + (links.get(mark[1]) or f"({mark[1]})"), text)
    )


def _tool_block(fragment_type: str, fragment: dict[str, Any]) -> Block:
    """A tool's fragment holds both the call and its result."""
    name = fragment_type.removeprefix("TOOL_").lower()
    if name == "search":
        queries = (as_dict(query).get("query", query) for query in as_list(fragment.get("queries")))
        query = "\n".join(map(as_text, queries))
        block = call_block(name, "web", {"query": query} if query else None)
        add_result(block, describe_pages(fragment.get("results")))
    elif name == "open":
        page = as_dict(fragment.get("result")) or fragment
        block = call_block(name, "web", {"url": as_text(page.get("url"))})
        add_result(block, describe_pages([page]))
    else:
        block = call_block(name, "web", {k: v for k, v in fragment.items() if k != "type"})
    assert block.tool
    block.tool.failed = fragment.get("status") == "FAILED"
    return block
