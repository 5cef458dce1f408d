"""Derives things again from our copy of the chats, after an upgrade has changed how they are made.

To have something derived again for every stored chat, add it to `DERIVATIONS` or raise its version.
The next indexer puts all the chats in a queue, and works through it, newest first. It commits as it
goes, so a run that is cut off is continued by the next. No source is read.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.records import TURNS, WORK, ChatChange

_CHARS_PER_COMMIT = 20_000_000
_MAX_CHATS_PER_COMMIT = 200


class Derivation(NamedTuple):
    name: str
    version: int
    derive: Callable[[Archive, ChatInfo], None]
    """Replaces what was derived for one chat. It is called in a transaction.

    Every search imports this module, so the function imports what it needs when it runs.
    """
    is_deferred: bool = False
    """Everything works without it, only less well, so no command waits for all of it."""

    @property
    def note(self) -> str:
        """The archive has this note once its chats have been queued for this version."""
        return f"derived: {self.name} {self.version}"


def _derive_counts(archive: Archive, chat: ChatInfo) -> None:
    """This leaves the chat unreconciled, so its shared tokens and its project follow."""
    from fieldterm.chatlog.store.recount import count_whole

    if not chat.blocks:  # It may be stored only in part, and is counted when the rest is read.
        return
    store = archive.store.chats

    def read_chunks() -> Iterator[tuple[int, list[Node]]]:
        for number in store.chunk_numbers(chat.id):
            yield number, archive.nodes_of_chunk(chat.id, number)

    counts, outline = count_whole(read_chunks, chat.head)
    change = ChatChange(chat.id, chat.revision, counts=counts, outline=outline)
    store.write([change], lambda key: None)


def _derive_work(archive: Archive, chat: ChatInfo) -> None:
    from fieldterm.chatlog.store.chunk_work import chunk_work

    store = archive.store
    for number in store.chats.chunk_numbers(chat.id):
        if packed := store.chats.chunk(chat.id, number):
            work = chunk_work(chat.id, chat.folder, chunks.unpack_for_reading(packed))
            store.work.replace(chat.id, number, work)


def _derive_turns(archive: Archive, chat: ChatInfo) -> None:
    from fieldterm.chatlog.store.chunk_work import chunk_work
    from fieldterm.chatlog.store.turn_entries import turn_entries

    store = archive.store
    turns_by_chunk = {}
    for number in store.chats.chunk_numbers(chat.id):
        if packed := store.chats.chunk(chat.id, number):
            nodes = chunks.unpack_for_reading(packed)
            turns_by_chunk[number] = turn_entries(nodes, chunk_work(chat.id, chat.folder, nodes))
    store.turns.replace(chat.id, turns_by_chunk)


DERIVATIONS = [
    Derivation("counts", 1, _derive_counts),
    Derivation(WORK, 1, _derive_work),
    Derivation(TURNS, 1, _derive_turns, is_deferred=True),
]


def is_outdated(archive: Archive) -> bool:
    """Whether anything is still to be derived for any chat, apart from what is deferred."""
    if _unqueued(archive) and not archive.store.chats.is_empty():
        return True
    return _has_queued(archive, deferred=False)


def has_deferred(archive: Archive) -> bool:
    """Whether `derive_deferred` has anything to do."""
    return _has_queued(archive, deferred=True)


def queue_everything(archive: Archive) -> None:
    """Have everything derived again, whatever its version."""
    with archive.store.transaction():
        archive.store.turns.clear()  # A damaged turn could not be replaced.
        for derivation in DERIVATIONS:
            _queue(archive, derivation)


def derive_outdated(archive: Archive) -> Iterator[tuple[int, int]]:
    """Derive all that is outdated, apart from what is deferred, which is only queued.

    The caller holds the index lock, and then reconciles.

    Unless there is nothing to do, this yields the steps done and their total, at the start and
    after each commit. A step is one derivation for one chat.
    """
    for derivation in _unqueued(archive):
        _queue(archive, derivation)
    yield from _derive_queued(archive, deferred=False)


def derive_deferred(archive: Archive) -> Iterator[tuple[int, int]]:
    """Derive what was deferred, and yield as `derive_outdated` does. It needs no lock."""
    return _derive_queued(archive, deferred=True)


def _has_queued(archive: Archive, *, deferred: bool) -> bool:
    names = [derivation.name for derivation in DERIVATIONS if derivation.is_deferred == deferred]
    return any(archive.store.queue.chats(name, limit=1) for name in names)


def _derive_queued(archive: Archive, *, deferred: bool) -> Iterator[tuple[int, int]]:
    derivations = [derivation for derivation in DERIVATIONS if derivation.is_deferred == deferred]
    queue = archive.store.queue
    total = sum(queue.size(derivation.name) for derivation in derivations)
    if not total:
        return
    done = 0
    yield done, total
    for derivation in derivations:
        while chat_ids := queue.chats(derivation.name, limit=_MAX_CHATS_PER_COMMIT):
            done += _derive_some(archive, derivation, chat_ids)
            yield done, total


def _unqueued(archive: Archive) -> list[Derivation]:
    notes = archive.store.notes()
    return [derivation for derivation in DERIVATIONS if derivation.note not in notes]


def _queue(archive: Archive, derivation: Derivation) -> None:
    store = archive.store
    with store.transaction():
        for note in store.notes():
            if note.startswith(f"derived: {derivation.name} "):
                store.set_note(note, present=False)
        store.set_note(derivation.note)
        store.queue.add_all(derivation.name)


def _derive_some(archive: Archive, derivation: Derivation, chat_ids: list[str]) -> int:
    """Derive the first of these chats in one transaction. Returns how many that was."""
    store = archive.store
    done = chars = 0
    with store.transaction():
        for chat_id in chat_ids:
            if chat := store.chats.get(chat_id):
                derivation.derive(archive, chat)
                chars += chat.chars
            store.queue.remove(derivation.name, chat_id)
            done += 1
            if chars > _CHARS_PER_COMMIT:
                break
    return done
