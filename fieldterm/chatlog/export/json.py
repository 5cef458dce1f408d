"""An excerpt in the shape of `fieldterm tree --json`, with all that else is known of it."""

from typing import Any

from msgspec.structs import asdict

from fieldterm.chatlog.export.excerpt import Excerpt
from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.views import image_label, iso_time

VERSION = 1


def render_json(excerpt: Excerpt) -> dict[str, Any]:
    info, head = excerpt.info, next(iter(excerpt.ends), None)
    on_head = {node.id for node in excerpt.path_to(head or "")}
    return {
        "version": VERSION,
        **{key: getattr(info, key) for key in ("id", "name", "source", "title", "project", "tags")},
        "head": head,
        "nodes": [_node(n, n.id in on_head, excerpt.sources) for n in excerpt.nodes.values()],
    }


def _node(node: Node, on_head: bool, sources: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    usage = node.usage and asdict(node.usage)
    known = {"time": iso_time(node.time), "model": node.model, "usage": usage, "label": node.label}
    return {
        "id": node.id,
        "parent": node.parent,
        "on_head": on_head,
        **{key: value for key, value in known.items() if value},
        "blocks": [_block(block, sources.get(block.address)) for block in node.blocks],
    }


def _block(block: Block, sources: tuple[str, ...] | None) -> dict[str, Any]:
    tool = block.tool
    known = {
        "tool": tool
        and {"name": tool.name, "failed": block.failed, "ms": tool.ms, "child": tool.child},
        "images": list(map(image_label, block.images)),
        "sources": sources,
    }
    said = {"address": block.address, "kind": block.kind, "text": block.text}
    return said | {key: value for key, value in known.items() if value}
