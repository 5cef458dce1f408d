"""An excerpt in the shape of `fieldterm tree --json`, with times, models, tokens and tools."""

from typing import Any

from msgspec.structs import asdict

from fieldterm.chatlog.export.excerpt import Excerpt
from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.text import iso_time
from fieldterm.chatlog.views import image_label

VERSION = 1


def render_json(excerpt: Excerpt) -> dict[str, Any]:
    info = excerpt.info
    head = excerpt.ends[0] if excerpt.ends else None
    on_head = {node.id for node in excerpt.path_to(head or "")}
    return {
        "version": VERSION,
        **{key: getattr(info, key) for key in ("id", "name", "source", "title", "project", "tags")},
        "head": head,
        "nodes": [
            _node(node, node.id in on_head, excerpt.sources) for node in excerpt.nodes.values()
        ],
    }


def _node(node: Node, on_head: bool, sources: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    usage = asdict(node.usage) if node.usage else {}
    usage.pop("request", None)  # `trajectory cost` gives that.
    optional = {
        "time": iso_time(node.time),
        "model": node.model,
        "usage": usage,
        "label": node.label,
    }
    return {
        "id": node.id,
        "parent": node.parent,
        "on_head": on_head,
        **{key: value for key, value in optional.items() if value},
        "blocks": [_block(block, sources.get(block.address)) for block in node.blocks],
    }


def _block(block: Block, sources: tuple[str, ...] | None) -> dict[str, Any]:
    fields: dict[str, Any] = {"address": block.address, "kind": block.kind, "text": block.text}
    if tool := block.tool:
        fields["tool"] = {
            "name": tool.name,
            "failed": block.failed,
            "ms": tool.ms,
            "child": tool.child,
        }
    if block.images:
        fields["images"] = [image_label(image) for image in block.images]
    if sources:
        fields["sources"] = sources
    return fields
