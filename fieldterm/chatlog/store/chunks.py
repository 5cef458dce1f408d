"""Packs and unpacks chunks. A chunk is a run of one chat's nodes, compressed.

Tool text is most of the bytes and is seldom looked at, so it is compressed apart from the rest.
A long chat then opens without unpacking it.
"""

import sys
import threading
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import msgspec
import zstandard
from msgspec import Raw, Struct

from fieldterm.chatlog.model import Block, Image, Kind, Node, Tool, Usage
from fieldterm.chatlog.store.errors import DamagedArchiveError
from fieldterm.chatlog.store.records import PackedChunk

CHUNK_CHARS = 128_000
"""A chunk takes no more nodes once it holds this much text."""
MAX_TIME = 2.5e11  # In the year 9892.
"""A later time, or one before 1970, is read as unknown, because not every date can be shown."""
Decoded = TypeVar("Decoded")


class _StoredBlock(Struct, array_like=True, gc=False):
    kind: Kind
    text: str | int
    """For a tool block, this is the length of its text, which is stored apart."""
    tool: Tool | None
    images: tuple[Image, ...]
    dropped: bool


class _StoredNode(Struct, array_like=True, gc=False):
    id: str
    parent: str | None
    blocks: list[_StoredBlock]
    time: float
    model: str
    usage: Usage | None
    label: str
    provisional: bool


class _NodeHeader(Struct, array_like=True, gc=False):
    """The first fields of a `_StoredNode`, with its blocks left undecoded."""

    id: str
    parent: Raw
    blocks: list[Raw]
    time: float


class _BlockHeader(Struct, array_like=True, gc=False):
    """The first field of a `_StoredBlock`."""

    kind: Kind


_NODES = msgspec.msgpack.Decoder(list[_StoredNode])
_NODE_HEADERS = msgspec.msgpack.Decoder(list[_NodeHeader])
_BLOCK = msgspec.msgpack.Decoder(_StoredBlock)
_BLOCK_HEADER = msgspec.msgpack.Decoder(_BlockHeader)
_TEXTS = msgspec.msgpack.Decoder(list[str])
_RAW_TEXTS = msgspec.msgpack.Decoder(list[Raw])
_DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_COMPRESSOR = zstandard.ZstdCompressor(level=1, write_checksum=True)


class _ThreadState(threading.local):
    """Making a decompressor takes longer than unpacking a turn, and threads cannot share one."""

    def __init__(self) -> None:
        self.decompressor = zstandard.ZstdDecompressor()


_THREAD = _ThreadState()


def compress(data: bytes) -> bytes:
    """Compress with a shared compressor. Only one thread of a process may call this."""
    return _COMPRESSOR.compress(data)


def decompress(data: bytes) -> bytes:
    try:
        return _THREAD.decompressor.decompress(data)
    except (zstandard.ZstdError, TypeError) as error:
        raise DamagedArchiveError(f"stored text cannot be unpacked: {error}") from None


def pack(nodes: list[Node]) -> PackedChunk:
    stored_nodes, tool_texts = [], []
    for node in nodes:
        blocks = []
        for block in node.blocks:
            text: str | int = block.text
            if block.kind == "tool":
                tool_texts.append(text)
                text = block.size
            blocks.append(_StoredBlock(block.kind, text, block.tool, block.images, block.dropped))
        stored_nodes.append(
            _StoredNode(
                node.id, node.parent, blocks, node.time,
                node.model, node.usage, node.label, node.provisional,
            )
        )  # fmt: skip
    return PackedChunk(
        nodes=compress(msgspec.msgpack.encode(stored_nodes)),
        tools=compress(msgspec.msgpack.encode(tool_texts)),
    )


def unpack(chunk: PackedChunk) -> list[Node]:
    """Nodes equal to those that were packed."""
    nodes = unpack_for_reading(chunk)
    for node in nodes:
        for block in node.blocks:
            if block.fetch is not None:
                set_text(block, block.text)
    return nodes


def unpack_for_reading(chunk: PackedChunk) -> list[Node]:
    """Quicker than `unpack`, but a tool block has its text only in `text`, and not in `body`."""
    tool_texts = _decode(_TEXTS, chunk.tools)
    return unpack_lazily(chunk.nodes, tool_texts.__getitem__)


def check(chunk: PackedChunk) -> None:
    """Raise DamagedArchiveError unless every block of the chunk can be read."""
    blocks = (block for node in _decode(_NODES, chunk.nodes) for block in node.blocks)
    if sum(isinstance(block.text, int) for block in blocks) > len(_decode(_TEXTS, chunk.tools)):
        raise DamagedArchiveError("the text of a tool call is missing")


def unpack_outline(packed_nodes: bytes) -> list[Node]:
    """Nodes in which tool blocks have a size but no text."""
    return unpack_lazily(packed_nodes, lambda tool_index: "")


def unpack_lazily(packed_nodes: bytes, fetch: Callable[[int], str]) -> list[Node]:
    """Nodes whose tool blocks call `fetch` for their text, with their index among tool blocks."""
    nodes: list[Node] = []
    tool_index = 0
    for node in _decode(_NODES, packed_nodes):
        # Sharing the strings that repeat saves a tenth of an open chat's memory.
        node.model = sys.intern(node.model)
        if nodes and node.parent == nodes[-1].id:
            node.parent = nodes[-1].id
        blocks = []
        for stored in node.blocks:
            block = Block(stored.kind, "", stored.tool, stored.images, stored.dropped)
            if isinstance(stored.text, str):
                block.body = stored.text
            else:
                block.fetch, block.fetch_at, block.fetch_size = fetch, tool_index, stored.text
                tool_index += 1
                if block.tool:
                    block.tool.name = sys.intern(block.tool.name)
            blocks.append(block)
        nodes.append(
            Node(
                node.id, node.parent, blocks, _known_time(node.time),
                node.model, node.usage, node.label, node.provisional,
            )
        )  # fmt: skip
    return nodes


def set_text(block: Block, text: str) -> None:
    """Make a lazily unpacked block an ordinary one that holds this text."""
    block.body = text
    block.fetch, block.fetch_at, block.fetch_size = None, 0, 0


def unpack_block(
    packed_nodes: bytes, position: int, read_tools: Callable[[], bytes]
) -> tuple[Block, float] | None:
    """The block at a position in the chunk, and its node's time. No other block is decoded."""
    try:
        return _unpack_block(packed_nodes, position, read_tools)
    except (*_DECODE_ERRORS, IndexError) as error:
        raise DamagedArchiveError(f"stored text cannot be decoded: {error}") from None


def _unpack_block(
    packed_nodes: bytes, position: int, read_tools: Callable[[], bytes]
) -> tuple[Block, float] | None:
    earlier: list[Raw] = []
    for node in _node_headers(packed_nodes):
        index = position - len(earlier)
        if index >= len(node.blocks):
            earlier += node.blocks
            continue
        stored = _BLOCK.decode(node.blocks[index])
        if isinstance(stored.text, str):
            text = stored.text
        else:
            kinds = [_BLOCK_HEADER.decode(raw).kind for raw in earlier + node.blocks[:index]]
            raw_text = _decode(_RAW_TEXTS, read_tools())[kinds.count("tool")]
            text = msgspec.msgpack.decode(raw_text, type=str)
        address = f"{node.id}.b{index}"
        block = Block(stored.kind, text, stored.tool, stored.images, stored.dropped, address)
        return block, _known_time(node.time)
    return None


def _known_time(time: float) -> float:
    return time if 0 <= time <= MAX_TIME else 0.0


@lru_cache(maxsize=1)  # A search often shows several blocks of one chunk in a row.
def _node_headers(packed_nodes: bytes) -> list[_NodeHeader]:
    return _decode(_NODE_HEADERS, packed_nodes)


def tool_texts_for(loaded_nodes: bytes, current: PackedChunk) -> list[str]:
    """The text of each tool block of `loaded_nodes`, whose chunk may have been rewritten since.

    A call is looked for in its own node. A call that was edited gets the text that is now at its
    address, and a call that is gone gets none.
    """
    texts = _decode(_TEXTS, current.tools)
    if current.nodes == loaded_nodes:
        return texts
    loaded_calls = _call_addresses(loaded_nodes)
    current_calls = _call_addresses(current.nodes)
    if len(current_calls) != len(texts):
        raise DamagedArchiveError("the text of a tool call is missing")
    by_call = dict(zip(current_calls, texts, strict=True))
    edited = {
        current_calls[call]: text for call, text in by_call.items() if call not in loaded_calls
    }
    return [by_call.get(call, edited.get(address, "")) for call, address in loaded_calls.items()]


def _call_addresses(packed_nodes: bytes) -> dict[object, str]:
    """The address of each tool block, in order, under a key that identifies its call."""
    addresses: dict[object, str] = {}
    repeats: Counter[object] = Counter()
    for node in _decode(_NODES, packed_nodes):
        for index, block in enumerate(node.blocks):
            if block.kind == "tool":
                tool = block.tool or Tool("")
                call = node.id, tool.name, tool.gist, tool.layout
                repeats[call] += 1
                addresses[call, repeats[call]] = f"{node.id}.b{index}"
    return addresses


def _decode(decoder: msgspec.msgpack.Decoder[Decoded], data: bytes) -> Decoded:
    try:
        return decoder.decode(decompress(data))
    except _DECODE_ERRORS as error:
        raise DamagedArchiveError(f"stored text cannot be decoded: {error}") from None
