"""Bringing the vectors up to date. Each chunk is committed alone, so a run resumes anywhere."""

import sqlite3
from collections.abc import Callable, Iterator
from hashlib import blake2b
from itertools import chain, islice
from typing import NamedTuple

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search import vectors
from fieldterm.chatlog.search.encoder import Encoder, pack
from fieldterm.chatlog.search.passages import passages
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.index_entries import PROSE_KINDS
from fieldterm.chatlog.store.sqlite.derived import writing

_TITLE_CHARS = 100


class _Passage(NamedTuple):
    place: int
    address: str
    start: int
    kind: str
    time: float
    digest: bytes
    text: str


class _Chunk(NamedTuple):
    number: int
    stamp: bytes
    passages: list[_Passage]


def embed_archive(
    archive: Archive,
    encoder: Encoder,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> int:
    """Returns how many passages the model was given. Progress is in blocks, newest chat first."""
    embedded = 0
    with vectors.sole_embedder(archive), vectors.open_vectors(archive) as db:
        if not vectors.is_made_by(db, encoder.identity):
            vectors.start_afresh(db, encoder.identity)
        for (chat_id,) in db.execute("SELECT DISTINCT chat FROM chunks").fetchall():
            if not _is_stored(archive, chat_id):
                vectors.delete_chat(db, chat_id)
        waiting = _outdated(archive, db)
        done, total = 0, sum(chat.blocks for chat in waiting)
        for chat in waiting:
            on_progress(done, total)
            numbers = _chunk_numbers(archive, chat)
            for chunk in _changed_chunks(archive, db, chat):
                embedded += _store(archive, db, chat, chunk, encoder)
                on_progress(done + chat.blocks * chunk.number // (len(numbers) or 1), total)
            with writing(db):
                if _is_stored(archive, chat.id):
                    last = chat.id, max(numbers, default=-1)
                    for table in ("chunks", "passages"):
                        db.execute(f"DELETE FROM {table} WHERE chat = ? AND number > ?", last)
                    db.execute("REPLACE INTO chats VALUES (?, ?)", (chat.id, _stamp(chat)))
            done += chat.blocks
    return embedded


def uncovered_chats(archive: Archive, encoder: Encoder) -> list[ChatInfo]:
    with vectors.open_vectors(archive) as db:
        if vectors.is_made_by(db, encoder.identity):
            return _outdated(archive, db)
    return archive.chats(sub_agents=True)


def is_little_missing(archive: Archive, encoder: Encoder, most_passages: int) -> bool:
    with vectors.open_vectors(archive) as db:
        if not vectors.is_made_by(db, encoder.identity):
            if db.execute("SELECT 1 FROM passages LIMIT 1").fetchall():
                return False  # Another model's vectors are not to be dropped in passing.
            vectors.start_afresh(db, encoder.identity)
        changed = chain.from_iterable(
            _changed_chunks(archive, db, chat) for chat in _outdated(archive, db)
        )
        missing = (p for chunk in changed for p in chunk.passages if not _known(db, p))
        return next(islice(missing, most_passages, None), None) is None


def _is_stored(archive: Archive, chat_id: str) -> bool:
    return bool(archive.db.execute("SELECT 1 FROM chats WHERE id = ?", (chat_id,)).fetchall())


def _stamp(chat: ChatInfo) -> str:
    # A rebuilt archive counts its revisions anew, and a title can change without one.
    facts = chat.revision, chat.blocks, chat.chars, chat.updated, chat.title
    return _digest(repr(facts).encode()).hex()


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=12).digest()


def _outdated(archive: Archive, db: sqlite3.Connection) -> list[ChatInfo]:
    stamps = dict(db.execute("SELECT chat, stamp FROM chats"))
    return [chat for chat in archive.chats(sub_agents=True) if stamps.get(chat.id) != _stamp(chat)]


def _chunk_numbers(archive: Archive, chat: ChatInfo) -> list[int]:
    rows = archive.db.execute("SELECT number FROM chunks WHERE chat = ? ORDER BY 1", (chat.id,))
    return [number for (number,) in rows]


def _changed_chunks(archive: Archive, db: sqlite3.Connection, chat: ChatInfo) -> Iterator[_Chunk]:
    stamps = dict(db.execute("SELECT number, stamp FROM chunks WHERE chat = ?", (chat.id,)))
    for number in _chunk_numbers(archive, chat):
        for (packed,) in archive.db.execute(
            "SELECT nodes FROM chunks WHERE chat = ? AND number = ?", (chat.id, number)
        ).fetchall():
            if (stamp := _digest(chat.title.encode() + packed)) != stamps.get(number):
                yield _Chunk(number, stamp, list(_passages_in(chat, packed)))


def _passages_in(chat: ChatInfo, packed: bytes) -> Iterator[_Passage]:
    nodes = chunks.unpack_outline(packed)
    blocks = ((node, index, block) for node in nodes for index, block in enumerate(node.blocks))
    for place, (node, index, block) in enumerate(blocks):
        if block.kind in PROSE_KINDS:
            address, time = f"{node.id}.b{index}", node.time or chat.updated
            for start, piece in passages(block.text):
                text = f"{chat.title[:_TITLE_CHARS]}\n{piece}"
                digest = _digest(text.encode())
                yield _Passage(place, address, start, block.kind, time, digest, text)


def _known(db: sqlite3.Connection, passage: _Passage) -> bytes | None:
    rows = db.execute("SELECT vector FROM passages WHERE digest = ? LIMIT 1", (passage.digest,))
    return next((vector for (vector,) in rows.fetchall()), None)


def _store(
    archive: Archive, db: sqlite3.Connection, chat: ChatInfo, chunk: _Chunk, encoder: Encoder
) -> int:
    made: dict[bytes, bytes] = {}
    embedded = 0
    for passage in chunk.passages:
        if not (vector := made.get(passage.digest) or _known(db, passage)):
            vector, embedded = pack(encoder.encode(passage.text)), embedded + 1
        made[passage.digest] = vector
    key = chat.id, chunk.number
    with writing(db):
        if _is_stored(archive, chat.id):  # It may have been forgotten meanwhile.
            db.execute("DELETE FROM passages WHERE chat = ? AND number = ?", key)
            db.executemany(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                ((*key, *passage[:-1], made[passage.digest]) for passage in chunk.passages),
            )
            db.execute("REPLACE INTO chunks VALUES (?, ?, ?)", (*key, chunk.stamp))
    return embedded
