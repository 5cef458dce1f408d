"""Derives the work and the turns that a large quick run left for later.

Whatever needs them finishes them first, so this takes no lock and several processes may do it at
once. A chat is derived outside any transaction, which leaves the database free for another writer.
"""

from collections.abc import Iterator
from typing import NamedTuple

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.chunk_work import chunk_work
from fieldterm.chatlog.store.records import POSTPONED_TURNS, POSTPONED_WORK, TurnEntry
from fieldterm.chatlog.store.work_records import ChunkWork

_CHARS_PER_COMMIT = 20_000_000


class _Derived(NamedTuple):
    chat: ChatInfo
    work: dict[int, ChunkWork]
    turns: dict[int, list[TurnEntry]]


def derive_postponed(archive: Archive, *, with_turns: bool) -> Iterator[tuple[int, int]]:
    """Derive the chats that are waiting now, newest first. The caller then reconciles.

    Yields the chats done and their total, at the start and after each commit.
    """
    queue = archive.store.queue
    name = POSTPONED_TURNS if with_turns else POSTPONED_WORK
    done, total = 0, queue.size(name)
    if total:
        yield done, total
    while done < total and (chat_ids := queue.chats(name, limit=total - done)):
        batch: dict[str, _Derived | None] = {}
        chars = 0
        for chat_id in chat_ids:
            derived = batch[chat_id] = _derive(archive, chat_id, with_turns)
            chars += derived.chat.chars if derived else 0
            if chars > _CHARS_PER_COMMIT:
                break
        _write(archive, batch, with_turns)
        done += len(batch)
        yield done, total


def _derive(archive: Archive, chat_id: str, with_turns: bool) -> _Derived | None:
    """None if the chat has been forgotten."""
    store = archive.store
    with store.snapshot():
        chat = store.chats.get(chat_id)
        if chat is None:
            return None
        derived = _Derived(chat, {}, {})
        for number in store.chats.chunk_numbers(chat_id):
            packed = store.chats.chunk(chat_id, number)
            nodes = chunks.unpack_for_reading(packed) if packed else []
            derived.work[number] = chunk_work(chat_id, chat.folder, nodes)
            if with_turns:
                from fieldterm.chatlog.store.turn_entries import turn_entries

                derived.turns[number] = turn_entries(nodes, derived.work[number])
    return derived


def _write(archive: Archive, batch: dict[str, _Derived | None], with_turns: bool) -> None:
    store = archive.store
    turns_by_chat = {}
    with store.transaction():
        lack_work = set(store.queue.chats(POSTPONED_WORK, limit=store.queue.size(POSTPONED_WORK)))
        for chat_id, derived in batch.items():
            current = store.chats.get(chat_id)
            if not (derived and current and current.revision == derived.chat.revision):
                derived = _derive(archive, chat_id, with_turns)
            if derived and chat_id in lack_work:
                for number, work in derived.work.items():
                    store.work.replace(chat_id, number, work)
            store.queue.remove(POSTPONED_WORK, chat_id)
            if with_turns:
                turns_by_chat[chat_id] = derived.turns if derived else {}
                store.queue.remove(POSTPONED_TURNS, chat_id)
        if turns_by_chat:
            store.turns.replace_many(turns_by_chat)
