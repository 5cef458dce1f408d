"""Works out what depends on other chats, once all are stored: shared tokens, and titles."""

from collections.abc import Iterable, Iterator
from functools import cache

from fieldterm.chatlog.model import Node
from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.archive import Archive
from fieldterm.chatlog.store.counts import count_nodes
from fieldterm.chatlog.store.interface import ChatStore


def reconcile(archive: Archive) -> None:
    """Update the activity and the titles that the latest changes to chats affect."""
    store = archive.store.chats
    if not store.unreconciled():  # Checked first, to avoid waiting for other writers.
        return
    with archive.store.transaction():
        affected: set[str] = set()
        for chat_id in store.unreconciled():
            if store.has_exact_activity(chat_id):
                continue
            related = store.sharing_history_with(chat_id)
            if len(related) > 1:
                affected.update(related)
        recount_activity(store, affected)
        store.apply_title_hints()
        store.mark_reconciled()


def recount_activity(store: ChatStore, chat_ids: Iterable[str]) -> None:
    """Count these chats again, so that history copied by forks counts only in the original."""

    @cache
    def history_of(chat_id: str) -> dict[str, int]:
        """The chat's usage keys with their output tokens, and its node ids with 0."""
        history = {}
        for node in _nodes(store, chat_id):
            history[node.id] = 0
            if node.usage and node.usage.key:
                history[node.usage.key] = max(node.usage.output, history.get(node.usage.key, 0))
        return history

    activities = {}
    for chat_id in chat_ids:
        related = store.sharing_history_with(chat_id)
        originals = related[: related.index(chat_id)]
        copied = {key for original in originals for key in history_of(original)}
        largest_outputs: dict[str, int] = {}
        for other in related:
            for key, output in history_of(other).items():
                if output > largest_outputs.get(key, 0):
                    largest_outputs[key] = output
        activities[chat_id] = count_nodes(_nodes(store, chat_id), copied, largest_outputs).activity
    store.set_activity(activities)


def _nodes(store: ChatStore, chat_id: str) -> Iterator[Node]:
    for _, packed_nodes in store.all_chunk_nodes(chat_id):
        yield from chunks.unpack_outline(packed_nodes)
