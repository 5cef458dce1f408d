"""Brings the vectors up to date. Each chunk is committed alone, so a run can resume anywhere."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import blake2b

from msgspec import Struct

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search.encoder import Encoder, pack_vector
from fieldterm.chatlog.search.passages import split_passages
from fieldterm.chatlog.search.signs import update_sign_pages
from fieldterm.chatlog.search.vectors import AlreadyEmbeddingError, embedding_lock
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.index_entries import PROSE_KINDS
from fieldterm.chatlog.store.records import BlockLocation
from fieldterm.chatlog.store.sqlite.vector_index import Passage, VectorIndex, open_vector_index

_MAX_TITLE_CHARS = 100


class _ChangedChunk(Struct):
    number: int
    digest: bytes
    passages: list[tuple[Passage, str]]
    """Each passage, with the text to embed for it."""


def embed_archive(
    archive: Archive,
    encoder: Encoder,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> int:
    """Embed what is new, newest chat first. Returns how many passages the model was given.

    `on_progress` gets the number of blocks done, and the total.
    """
    with embedding_lock(archive), open_vector_index(archive.folder) as index:
        if not index.is_made_by(encoder.identity):  # Two models' vectors cannot be compared.
            index.reset(encoder.identity)
        chats = archive.chats(sub_agents=True)
        for chat_id in set(index.chat_ids()) - {chat.id for chat in chats}:
            if archive.get(chat_id) is None:
                index.delete_chat(chat_id)
        return _embed_chats(archive, index, encoder, _outdated(chats, index), on_progress)


def embed_if_quick(
    archive: Archive, encoder: Encoder, max_passages: int, on_progress: Callable[[int, int], None]
) -> list[ChatInfo]:
    """Embed what is new, if that is at most `max_passages`, and nobody else is embedding.

    Returns the chats whose vectors are still missing or out of date.
    """
    chats = archive.chats(sub_agents=True)
    with open_vector_index(archive.folder) as index:
        if not index.is_made_by(encoder.identity):
            if not index.is_empty():
                return chats  # A search must not throw another model's vectors away.
            index.reset(encoder.identity)
        outdated = _outdated(chats, index)
        if outdated and _lacks_at_most(archive, index, outdated, max_passages):
            with suppress(AlreadyEmbeddingError), embedding_lock(archive):
                if index.is_made_by(encoder.identity):  # That could change until we had the lock.
                    _embed_chats(archive, index, encoder, outdated, on_progress)
                    return []
    return outdated


def _embed_chats(
    archive: Archive,
    index: VectorIndex,
    encoder: Encoder,
    chats: list[ChatInfo],
    on_progress: Callable[[int, int], None],
) -> int:
    embedded = 0
    total = sum(chat.blocks for chat in chats)
    done = 0
    for chat in chats:
        on_progress(done, total)
        numbers = archive.store.chats.chunk_numbers(chat.id)
        for chunk in _changed_chunks(archive, index, chat):
            embedded += _embed_chunk(archive, index, encoder, chat.id, chunk)
            on_progress(done + chat.blocks * chunk.number // max(len(numbers), 1), total)
        with index.transaction():
            if archive.get(chat.id):  # It may have been forgotten meanwhile.
                index.finish_chat(chat.id, _chat_digest(chat), max(numbers, default=-1))
        done += chat.blocks
    update_sign_pages(index)
    return embedded


def _lacks_at_most(
    archive: Archive, index: VectorIndex, chats: list[ChatInfo], max_passages: int
) -> bool:
    missing = 0
    for chat in chats:
        for chunk in _changed_chunks(archive, index, chat):
            for passage, _ in chunk.passages:
                if not index.vector_for(passage.digest):
                    missing += 1
            if missing > max_passages:
                return False
    return True


def _outdated(chats: list[ChatInfo], index: VectorIndex) -> list[ChatInfo]:
    digests = index.chat_digests()
    return [chat for chat in chats if digests.get(chat.id) != _chat_digest(chat)]


def _changed_chunks(
    archive: Archive, index: VectorIndex, chat: ChatInfo
) -> Iterator[_ChangedChunk]:
    digests = index.chunk_digests(chat.id)
    # One query for each chunk, because an open one would pin the archive's log while we embed.
    for number in archive.store.chats.chunk_numbers(chat.id):
        packed_nodes = archive.store.chats.chunk_nodes(chat.id, number)
        if packed_nodes is None:
            continue
        digest = _digest(chat.title.encode() + packed_nodes)
        if digest != digests.get(number):
            yield _ChangedChunk(number, digest, list(_passages(chat, number, packed_nodes)))


def _passages(chat: ChatInfo, number: int, packed_nodes: bytes) -> Iterator[tuple[Passage, str]]:
    nodes = chunks.unpack_outline(packed_nodes)
    blocks = ((node, index, block) for node in nodes for index, block in enumerate(node.blocks))
    for position, (node, index, block) in enumerate(blocks):
        if block.kind not in PROSE_KINDS:
            continue
        location = BlockLocation(chat.id, number, position)
        address = f"{node.id}.b{index}"
        time = node.time or chat.updated
        for start, piece in split_passages(block.text):
            text = f"{chat.title[:_MAX_TITLE_CHARS]}\n{piece}"
            yield Passage(location, address, start, block.kind, time, _digest(text.encode())), text


def _embed_chunk(
    archive: Archive, index: VectorIndex, encoder: Encoder, chat_id: str, chunk: _ChangedChunk
) -> int:
    """Store a chunk's vectors. Returns how many had to be computed, and not just copied."""
    by_digest: dict[bytes, bytes] = {}
    computed = 0
    for passage, text in chunk.passages:
        vector = by_digest.get(passage.digest) or index.vector_for(passage.digest)
        if not vector:
            vector = pack_vector(encoder.encode(text))
            computed += 1
        by_digest[passage.digest] = vector
    vectors = [(passage, by_digest[passage.digest]) for passage, _ in chunk.passages]
    with index.transaction():
        if archive.get(chat_id):  # It may have been forgotten meanwhile.
            index.write_chunk(chat_id, chunk.number, chunk.digest, vectors)
    return computed


def _chat_digest(chat: ChatInfo) -> str:
    # The revision is not enough: a rebuilt archive counts anew, and a title can change without it.
    facts = chat.revision, chat.blocks, chat.chars, chat.updated, chat.title
    return _digest(repr(facts).encode()).hex()


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=12).digest()
