"""Making a chat out of a lens or a series."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.markup import IMAGE_REFERENCE
from fieldterm.chatlog.model import Block, ChatInfo, Image, Kind, Node
from fieldterm.chatlog.rounds import calls_in
from fieldterm.lenses.record import Lens

_KINDS: dict[str, Kind] = {"you": "user", "ai": "reply", "summary": "summary", "queued": "queued"}
# Each of these would end an address inside a source line.
_UNCITABLE = re.compile(r",|\.(?=\.)|[<>\r\n]")


def lens_info(below: ChatInfo, name: str) -> ChatInfo:
    return ChatInfo(
        id=f"{below.id}#{name}",
        source="lens",
        source_id=name,
        name=f"{below.name}#{name}",
        aliases=tuple(f"{alias}#{name}" for alias in below.aliases),
        title=f"{name}: {below.title or below.name}",
        project=below.project,
        folder=below.folder,
    )


def series_info(name: str) -> ChatInfo:
    return ChatInfo(id=name, source="series", source_id=name, name=name, title=name)


def lens_node(label: str, lens: Lens, open_below: Callable[[], Chat]) -> Node:
    """The lens as the one node `lens:<label>`. The chat below is opened only for its pictures."""
    wanted = [_picture_names(block.text) for block in lens.blocks]
    pictures = _pictures(open_below()) if any(wanted) else {}
    blocks = [
        Block(
            _KINDS.get(block.role, "status"),
            block.text,
            images=tuple(pictures.get(source, Image()) for source in sources),
        )
        for block, sources in zip(lens.blocks, wanted, strict=True)
    ]
    return Node(lens_node_id(label), None, blocks, time=lens.record.written / 1000)


def lens_node_id(label: str) -> str:
    return f"lens:{_UNCITABLE.sub('_', label)}"


def chain_as_chat(info: ChatInfo, nodes: list[Node]) -> Chat:
    """A chat of one branch, with its counts filled in."""
    return Chat(with_counts(info, nodes), nodes)


def with_counts(info: ChatInfo, nodes: list[Node]) -> ChatInfo:
    """The info of a chat whose current branch is these nodes."""
    blocks = [block for node in nodes for block in node.blocks]
    times = [node.time for node in nodes if node.time]
    usages = {node.usage.key or node.id: node.usage for node in nodes if node.usage}.values()
    return replace(
        info,
        head=nodes[-1].id if nodes else None,
        created=min(times, default=0.0),
        updated=max(times, default=0.0),
        blocks=len(blocks),
        chars=sum(block.size for block in blocks),
        user_turns=sum(block.kind == "user" for block in blocks),
        branches=1,
        tool_calls=len(calls_in(blocks)),
        failures=sum(block.failed for block in blocks),
        input_tokens=sum(usage.input + usage.cache_read + usage.cache_write for usage in usages),
        output_tokens=sum(usage.output for usage in usages),
    )


def _picture_names(text: str) -> list[str]:
    return [name for _, name in IMAGE_REFERENCE.findall(text)] if "](ai4img:" in text else []


def _pictures(chat: Chat) -> dict[str, Image]:
    pictures: dict[str, Image] = {}
    for block in chat.blocks():
        if block.images:
            for source, image in zip(_picture_names(block.text), block.images, strict=False):
                if source not in pictures or not pictures[source].key:
                    pictures[source] = image
    return pictures
