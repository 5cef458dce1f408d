"""Removes chats for good, and recognises them when their source is read again."""

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.store.archive import Archive
from fieldterm.chatlog.store.reconcile import recount_activity
from fieldterm.chatlog.store.records import ForgottenChat

_NOT_ERASED_NOTE = "forgotten text lingers"


class ForgottenChats:
    """The chats that the user has forgotten, which must not be indexed again."""

    def __init__(self, archive: Archive) -> None:
        self._fingerprints = archive.store.chats.forgotten_fingerprints()

    def includes(self, chat_id: str, info: ChatInfo, first_nodes: list[Node]) -> bool:
        """Whether this chat, or the one that started it, was forgotten."""
        if not self._fingerprints:
            return False
        if chat_id in self._fingerprints or info.parent in self._fingerprints:
            return True
        # A local id depends on where the file is, and the file may have moved.
        return info.id_is_local and _fingerprint(info, first_nodes) in self._fingerprints.values()


def with_sub_agents(archive: Archive, chat: ChatInfo) -> list[ChatInfo]:
    """The chat, followed by the sub-agents below it at any depth."""
    chats = [chat]
    seen = {chat.id}
    for parent in chats:  # The list grows as children are found.
        for child in archive.children_of(parent.id, include_empty=True):
            if child.id not in seen:
                seen.add(child.id)
                chats.append(child)
    return chats


def remove_chats(archive: Archive, chats: list[ChatInfo]) -> None:
    """Remove the chats. The caller holds the index lock, and then calls `erase_forgotten_text`."""
    store = archive.store
    with store.transaction():
        related: set[str] = set()
        forgotten = []
        for chat in chats:
            related.update(store.chats.sharing_history_with(chat.id))
            first_nodes = list(archive.excerpt(chat).nodes.values())
            forgotten.append(ForgottenChat(chat.id, chat.path, _fingerprint(chat, first_nodes)))
        store.chats.forget(forgotten)
        recount_activity(store.chats, related - {chat.id for chat in chats})
        store.set_note(_NOT_ERASED_NOTE)


def erase_forgotten_text(archive: Archive) -> bool:
    """Erase what removed chats left on disk. Returns False if a reader or a full disk stops it."""
    if _NOT_ERASED_NOTE not in archive.store.notes():
        return True
    if not archive.store.erase_deleted_data():
        return False
    archive.store.set_note(_NOT_ERASED_NOTE, present=False)
    return True


def _fingerprint(info: ChatInfo, nodes: list[Node]) -> str:
    """A hash of the chat's first block, which does not depend on where its file is."""
    first_node = next((node for node in nodes if node.blocks), None)
    if first_node is None:
        return info.id
    first_block = first_node.blocks[0]
    text = "" if first_block.tool else first_block.body
    return short_id(f"{info.source}:{first_node.id}:{first_node.time}:{text}")
