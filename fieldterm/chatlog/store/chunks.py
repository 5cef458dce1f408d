"""A chunk: a run of one chat's nodes, compressed.

Tool text is most of the bytes and is seldom looked at, so it is compressed apart from the rest.
A long chat then opens without unpacking it.
"""

import sys
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

import msgspec
import zstandard
from msgspec import Raw, Struct

from fieldterm.chatlog.model import Block, Image, Kind, Node, Tool, Usage
from fieldterm.chatlog.store.database import DamagedArchiveError

CHUNK_CHARS = 128_000
Decoded = TypeVar("Decoded")


class _BlockRow(Struct, array_like=True, gc=False):
    kind: Kind
    text: str | int
    """A number is the length of the chunk's next tool text."""
    tool: Tool | None
    images: tuple[Image, ...]
    dropped: bool


class _NodeRow(Struct, array_like=True, gc=False):
    id: str
    parent: str | None
    blocks: list[_BlockRow]
    time: float
    model: str
    usage: Usage | None
    label: str
    provisional: bool


class _NodeHead(Struct, array_like=True, gc=False):
    id: str
    parent: Raw
    blocks: list[Raw]
    time: float


class _BlockHead(Struct, array_like=True, gc=False):
    kind: Kind


_NODE_HEADS = msgspec.msgpack.Decoder(list[_NodeHead])
_BLOCK_HEAD = msgspec.msgpack.Decoder(_BlockHead)
_BLOCK = msgspec.msgpack.Decoder(_BlockRow)
_RAW_TEXTS = msgspec.msgpack.Decoder(list[Raw])
_NODES = msgspec.msgpack.Decoder(list[_NodeRow])
_TEXTS = msgspec.msgpack.Decoder(list[str])
_COMPRESSOR = zstandard.ZstdCompressor(level=1, write_checksum=True)


def compress(data: bytes) -> bytes:
    """For the one thread of a process that indexes."""
    return _COMPRESSOR.compress(data)


def decompress(data: bytes) -> bytes:
    try:
        return zstandard.decompress(data)
    except (zstandard.ZstdError, TypeError) as error:
        raise DamagedArchiveError(f"stored text cannot be unpacked: {error}") from None


def _decode(decoder: msgspec.msgpack.Decoder[Decoded], data: bytes) -> Decoded:
    try:
        return decoder.decode(decompress(data))
    except msgspec.DecodeError as error:
        raise DamagedArchiveError(f"stored text cannot be decoded: {error}") from None


def pack(nodes: list[Node]) -> tuple[bytes, bytes]:
    """The `nodes` and `tools` columns."""
    rows, tool_texts = [], []
    for node in nodes:
        blocks = []
        for block in node.blocks:
            text = block.text
            if apart := block.kind == "tool":
                tool_texts.append(text)
            stored = len(text) if apart else text
            blocks.append(_BlockRow(block.kind, stored, block.tool, block.images, block.dropped))
        rows.append(
            _NodeRow(
                node.id, node.parent, blocks, node.time,
                node.model, node.usage, node.label, node.provisional,
            )
        )  # fmt: skip
    return compress(msgspec.msgpack.encode(rows)), compress(msgspec.msgpack.encode(tool_texts))


def unpack_tool_texts(tools: bytes) -> list[str]:
    return _decode(_TEXTS, tools)


def tool_texts_for(loaded: bytes, nodes: bytes, tools: bytes) -> list[str]:
    """The text of each tool block in `loaded`, from a chunk that may have been rewritten since.

    A call is looked for in its own node. One that is gone from there has no text.
    """
    texts = unpack_tool_texts(tools)
    if nodes == loaded:
        return texts
    before, now = _calls(loaded), _calls(nodes)
    by_call = dict(zip(now, texts, strict=True))
    edited = {now[call]: text for call, text in by_call.items() if call not in before}
    return [by_call.get(call, edited.get(address, "")) for call, address in before.items()]


def _calls(nodes: bytes) -> dict[object, str]:
    """The address of each tool block, in order, by what tells it from the others of its node."""
    addresses: dict[object, str] = {}
    repeats: Counter[object] = Counter()
    for node in _decode(_NODES, nodes):
        for index, block in enumerate(node.blocks):
            if block.kind == "tool":
                tool = block.tool or Tool("")
                call = node.id, tool.name, tool.gist, tool.layout
                repeats[call] += 1
                addresses[call, repeats[call]] = f"{node.id}.b{index}"
    return addresses


def unpack_lazily(nodes: bytes, fetch: Callable[[int], str]) -> list[Node]:
    """Nodes whose tool blocks get their text from `fetch`, by its place in the chunk."""
    unpacked: list[Node] = []
    place = 0
    for row in _decode(_NODES, nodes):
        blocks = []
        # Sharing these strings saves a tenth of an open chat's memory.
        row.model = sys.intern(row.model)
        if unpacked and row.parent == unpacked[-1].id:
            row.parent = unpacked[-1].id
        for b in row.blocks:
            if isinstance(b.text, str):
                blocks.append(Block(b.kind, b.text, b.tool, b.images, b.dropped))
            else:
                if b.tool:
                    b.tool.name = sys.intern(b.tool.name)
                blocks.append(
                    Block(b.kind, "", b.tool, b.images, b.dropped, "", fetch, place, b.text)
                )
                place += 1
        unpacked.append(
            Node(
                row.id, row.parent, blocks, row.time,
                row.model, row.usage, row.label, row.provisional,
            )
        )  # fmt: skip
    return unpacked


def unpack(nodes: bytes, tools: bytes) -> list[Node]:
    """Nodes equal to those that were packed."""
    unpacked = unpack_lazily(nodes, unpack_tool_texts(tools).__getitem__)
    for node in unpacked:
        for block in node.blocks:
            if block.fetch is not None:
                block.body, block.fetch, block.fetch_at, block.fetch_size = block.text, None, 0, 0
    return unpacked


def unpack_outline(nodes: bytes) -> list[Node]:
    """Nodes to count or to list, in which tool blocks have a size but no text."""
    return unpack_lazily(nodes, lambda place: "")


def unpack_block(
    nodes: bytes, place: int, tools: Callable[[], bytes]
) -> tuple[Block, float] | None:
    """One block, with its address, and its node's time. The others are not decoded."""
    before: list[Raw] = []
    for node in _decode(_NODE_HEADS, nodes):
        if (index := place - len(before)) >= len(node.blocks):
            before += node.blocks
            continue
        row = _BLOCK.decode(node.blocks[index])
        block = Block(row.kind, "", row.tool, row.images, row.dropped, f"{node.id}.b{index}")
        if isinstance(row.text, str):
            block.body = row.text
        else:
            at = sum(_BLOCK_HEAD.decode(raw).kind == "tool" for raw in before + node.blocks[:index])
            block.body = msgspec.msgpack.decode(_decode(_RAW_TEXTS, tools())[at], type=str)
        return block, node.time
    return None
