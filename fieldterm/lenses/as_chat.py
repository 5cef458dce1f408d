"""Presenting a lens or a series as a chat, so that it can be read and cited like any other."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.markup import IMAGE_REFERENCE
from fieldterm.chatlog.model import Block, ChatInfo, Image, Kind, Node
from fieldterm.chatlog.rounds import calls_in
from fieldterm.lenses.record import Lens

_KIND_BY_ROLE: dict[str, Kind] = {
    "you": "user",
    "ai": "reply",
    "summary": "summary",
    "queued": "queued",
}
# Each of these would end an address inside a source line.
_UNCITABLE = re.compile(r",|\.(?=\.)|[<>\r\n]")


def lens_info(chat: ChatInfo, name: str) -> ChatInfo:
    """Describe the chat `CHAT#name`. Its counts are not filled in."""
    return ChatInfo(
        id=f"{chat.id}#{name}",
        source="lens",
        source_id=name,
        name=f"{chat.name}#{name}",
        aliases=tuple(f"{alias}#{name}" for alias in chat.aliases),
        title=f"{name}: {chat.title or chat.name}",
        project=chat.project,
        folder=chat.folder,
    )


def series_info(name: str) -> ChatInfo:
    return ChatInfo(id=name, source="series", source_id=name, name=name, title=name)


def lens_node(label: str, lens: Lens, open_below: Callable[[], Chat]) -> Node:
    """Turn the lens into one node. The chat below is opened only if the lens shows its images."""
    image_names = [_image_names(block.text) for block in lens.blocks]
    images = _images_by_name(open_below()) if any(image_names) else {}
    blocks = [
        Block(
            _KIND_BY_ROLE.get(block.role, "status"),
            block.text,
            images=tuple(images.get(name, Image()) for name in names),
        )
        for block, names in zip(lens.blocks, image_names, strict=True)
    ]
    return Node(lens_node_id(label), None, blocks, time=lens.record.written / 1000)


def member_label(chat: ChatInfo, lens: str) -> str:
    """Return the label from which a lens's node gets its id in `series:GLOB@LENS`.

    A chat in a worktree was first named after that folder, and keeps that name as an alias. Stored
    citations hold that name, so it stays in the id.
    """
    if not chat.order:  # Field's chats have aliases of another kind, and were never renamed.
        short_id = chat.name.rpartition("/")[2]
        for alias in chat.aliases:
            if alias.endswith(f"/{short_id}"):
                return f"{alias}#{lens}"
    return f"{chat.name}#{lens}"


def lens_node_id(label: str) -> str:
    return f"lens:{_UNCITABLE.sub('_', label)}"


def chain_as_chat(info: ChatInfo, nodes: list[Node]) -> Chat:
    """Make a chat whose only branch is these nodes."""
    return Chat(with_counts(info, nodes), nodes)


def with_counts(info: ChatInfo, nodes: list[Node]) -> ChatInfo:
    """Fill in the head, times and counts of a chat whose current branch is these nodes."""
    blocks = [block for node in nodes for block in node.blocks]
    times = [node.time for node in nodes if node.time]
    # Nodes from one model call share a key, and its usage counts once.
    usages = {node.usage.key or node.id: node.usage for node in nodes if node.usage}.values()
    return replace(
        info,
        head=nodes[-1].id if nodes else None,
        created=min(times, default=0.0),
        updated=max(times, default=0.0),
        blocks=len(blocks),
        chars=sum(block.size for block in blocks),
        user_turns=sum(1 for block in blocks if block.kind == "user"),
        branches=1,
        tool_calls=len(calls_in(blocks)),
        failures=sum(1 for block in blocks if block.failed),
        input_tokens=sum(usage.input + usage.cache_read + usage.cache_write for usage in usages),
        output_tokens=sum(usage.output for usage in usages),
    )


def _image_names(text: str) -> list[str]:
    if "](ai4img:" not in text:  # Much faster than the pattern on text with no images.
        return []
    return [name for _, name in IMAGE_REFERENCE.findall(text)]


def _images_by_name(chat: Chat) -> dict[str, Image]:
    """Map each name to the first image that has it, preferring one whose bytes are stored."""
    images: dict[str, Image] = {}
    for block in chat.blocks():
        if not block.images:
            continue
        for name, image in zip(_image_names(block.text), block.images, strict=False):
            if name not in images or not images[name].key:
                images[name] = image
    return images
