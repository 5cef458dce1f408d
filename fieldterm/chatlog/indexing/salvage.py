"""Copies what can still be read from a damaged database into the new one."""

from collections.abc import Iterator
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path

from fieldterm.chatlog.indexing.batch import Batch
from fieldterm.chatlog.model import Node
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.errors import DamagedArchiveError
from fieldterm.chatlog.store.forget import ForgottenChats
from fieldterm.chatlog.store.merge import ChatMerger
from fieldterm.chatlog.store.records import PackedChunk
from fieldterm.chatlog.store.sqlite.damaged import DamagedChat, DamagedDatabase, open_damaged
from fieldterm.chatlog.text import format_count
from fieldterm.logs import logger

_LOST_TEXT = "(lost when the archive was damaged)"


def salvage(archive: Archive, damaged_path: Path) -> str:
    """Recover what is readable, and return a sentence that says how much that was.

    The damaged file is only read, and salvaging it twice does no harm.
    """
    store = archive.store
    with open_damaged(damaged_path) as damaged:
        roots = damaged.roots()
        store.files.add_roots(roots)
        forgotten = damaged.forgotten_chats()
        store.chats.restore_forgotten(forgotten)
        store.files.restore_found_lenses(damaged.found_lenses())
        whole, partial = _copy_chats(damaged, archive)
        images = store.chats.restore_images(_intact_images(damaged))
    logger().info("Salvaged %d whole chats and %d partial ones", whole, partial)
    chats = format_count(whole + partial, "chat")
    if partial:
        chats += f" ({partial} only in part)"
    return (
        f"Salvaged {chats}, {format_count(images, 'picture')},"
        f" {format_count(len(roots), 'remembered path')}"
        f" and {format_count(len(forgotten), 'forgotten id')}"
        f" from {damaged_path}. That file stays until you delete it."
    )


def _copy_chats(damaged: DamagedDatabase, archive: Archive) -> tuple[int, int]:
    """Returns how many chats were recovered whole, and how many in part."""
    forgotten = ForgottenChats(archive)
    whole = partial = 0
    with closing(Batch(archive)) as batch:
        for chat in damaged.chats():
            stored = archive.get(chat.info.id)
            if (stored and stored.blocks) or forgotten.includes(chat.info.id, chat.info, []):
                continue
            intact_blocks = _copy_chat(archive, batch, chat, _readable_chunks(damaged, chat))
            if intact_blocks == 0:
                continue
            if intact_blocks == chat.info.blocks:
                whole += 1
            else:
                partial += 1
        batch.commit()
    return whole, partial


def _copy_chat(
    archive: Archive, batch: Batch, chat: DamagedChat, parts: Iterator[list[Node]]
) -> int:
    """Store a chat a part at a time. Returns how many of its blocks are intact."""
    info = chat.info
    merger = ChatMerger(archive, info, info.path, whole=True)
    node_ids: set[str] = set()
    intact_blocks = 0
    nodes = next(parts, None)
    while nodes is not None:
        next_nodes = next(parts, None)
        is_last = next_nodes is None
        for node in nodes:
            node_ids.add(node.id)
            intact_blocks += len([block for block in node.blocks if block.body != _LOST_TEXT])
        if is_last and nodes and info.head not in node_ids:
            info.head = nodes[-1].id
        change = merger.add(info, nodes, last=is_last)
        change.evidence |= chat.evidence
        if is_last and chat.dropped_nodes is not None:
            change.dropped_nodes = sorted(node_ids.intersection(chat.dropped_nodes))
            change.hinted_title = chat.hinted_title
        batch.add_change(change)
        if not is_last:
            batch.commit()
        nodes = next_nodes
    return intact_blocks


def _readable_chunks(damaged: DamagedDatabase, chat: DamagedChat) -> Iterator[list[Node]]:
    for key in chat.chunk_keys:
        if packed_nodes := damaged.chunk_nodes(key):
            with suppress(DamagedArchiveError):
                yield _unpack(packed_nodes, damaged.chunk_tools(key))


def _unpack(packed_nodes: bytes, packed_tools: bytes | None) -> list[Node]:
    """Unpack a chunk. If its tool text is lost, the rest is still worth having."""
    if packed_tools:
        with suppress(DamagedArchiveError):
            return chunks.unpack(PackedChunk(packed_nodes, packed_tools))
    nodes = chunks.unpack_outline(packed_nodes)
    for node in nodes:
        for block in node.blocks:
            if block.fetch:
                chunks.set_text(block, _LOST_TEXT)
                if block.tool:
                    block.tool.layout = ()
    return nodes


def _intact_images(damaged: DamagedDatabase) -> Iterator[tuple[str, bytes]]:
    """An image's key is the start of its hash, which shows whether its bytes have survived."""
    for key, data in damaged.images():
        if sha256(data).hexdigest().startswith(key):
            yield key, data
