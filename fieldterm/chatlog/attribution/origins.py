"""Tracing a block to the top-level chat that gets the credit, and to the request behind it."""

import re
from collections.abc import Iterable
from functools import cache, partial
from typing import TypeVar

from msgspec import Struct

from fieldterm.chatlog.addresses import AddressError
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.errors import DamagedArchiveError
from fieldterm.chatlog.store.work_records import StoredCommit, StoredEdit, file_name
from fieldterm.errors import NotFoundError

MAX_REQUEST_CHARS = 500
_MAX_ASSENT_CHARS = 60
_ASSENT_WORDS = frozenset({
    "y", "yes", "yeah", "yep", "yup", "sure", "ok", "okay", "fine", "good", "great", "right",
    "agreed", "lgtm", "sounds", "looks", "please", "thanks", "go", "ahead", "on", "for", "do",
    "it", "that", "this", "them", "both", "all", "so", "now", "and", "let's", "lets", "continue",
    "proceed", "try", "again", "retry", "fix", "add", "implement", "apply", "option", "can", "you",
})  # fmt: skip

_Record = TypeVar("_Record", StoredEdit, StoredCommit)


class BlockRef(Struct, frozen=True):
    """A block of a chat or of a sub-agent."""

    chat: str
    address: str
    time: float


class Origins:
    """Answers questions about chats for one call of `why` or `blame`, and loads each only once."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.load = cache(self._load)
        self._get = cache(archive.get)
        self._sharing_history = cache(archive.store.chats.sharing_history_with)

    def info(self, chat_id: str) -> ChatInfo:
        info = self._get(chat_id)
        if info is None:
            raise NotFoundError(f"The chat '{chat_id}' has just been removed from the archive.")
        return info

    def top_level(self, chat_id: str) -> str:
        """The chat itself, or for a sub-agent the furthest of its ancestors that is stored."""
        return self._lineage(chat_id)[-1]

    def without_copies(self, records: Iterable[_Record]) -> list[_Record]:
        """Leave out the edits or commits that a fork only has because it copied a history."""
        records = list(records)
        alike: dict[object, list[_Record]] = {}
        for record in records:
            alike.setdefault(_content_of(record), []).append(record)
        self._prefetch(list(alike.values()))
        return [
            record
            for record in records
            if not any(self._is_copy(record, other) for other in alike[_content_of(record)])
        ]

    def top_level_address(self, block: BlockRef) -> str:
        """The block's address, or that of the top-level chat's call that led to its sub-agent."""
        *below, top = self._lineage(block.chat)
        if not below:
            return block.address
        chat = self.load(top)
        for call in chat.blocks():
            if call.tool and call.tool.child == below[-1]:
                return call.address
        # The source did not link the two, so take the last block before the sub-agent began.
        started = self.info(below[-1]).created or block.time
        nodes = [node for node in chat.nodes.values() if node.blocks]
        earlier = [node for node in nodes if node.time <= started] or nodes[:1]
        return earlier[-1].blocks[-1].address if earlier else block.address

    def request(self, block: BlockRef) -> Block | None:
        """The person's request that led to a block."""
        chat = self.load(self.top_level(block.chat))
        try:
            return _request_before(chat, self.top_level_address(block))
        except AddressError:  # The chat could not be read, or has changed since the edit was.
            return None

    def _prefetch(self, groups: list[list[_Record]]) -> None:
        """Let a server describe at once the chats of these groups of alike records."""
        store = self.archive.store
        if not store.is_shared:
            return
        chats_of_groups = [{record.chat for record in group} for group in groups]
        chat_ids = set().union(*chats_of_groups)
        with_copies = set().union(*(chats for chats in chats_of_groups if len(chats) > 1))
        store.prefetch(partial(store.chats.get, chat_id) for chat_id in chat_ids)
        store.prefetch(partial(store.chats.sharing_history_with, each) for each in with_copies)
        parents = {info.parent for info in map(self._get, chat_ids) if info and info.parent}
        store.prefetch(partial(store.chats.get, chat_id) for chat_id in parents)

    def _load(self, chat_id: str) -> Chat:
        """A teammate's damaged chat is read as empty, so that it hides no other chat's part."""
        try:
            return self.archive.load(chat_id)
        except DamagedArchiveError:
            if not self.archive.store.is_shared:
                raise
            return Chat(self.info(chat_id), [])

    def _lineage(self, chat_id: str) -> list[str]:
        lineage = [chat_id]
        while (parent_id := self.info(lineage[-1]).parent) and parent_id not in lineage:
            parent = self._get(parent_id)
            if parent is None or not parent.blocks:
                break
            if parent.person != self.info(chat_id).person:  # Any member can name any parent.
                break
            lineage.append(parent_id)
        return lineage

    def _is_copy(self, record: _Record, other: _Record) -> bool:
        """Whether the first of two records with the same content was copied from the second."""
        if record.chat == other.chat:
            return False
        is_same_block = (record.address, record.time) == (other.address, other.time)
        if not (is_same_block or other.chat in self._sharing_history(record.chat)):
            return False
        # The store orders the chats that share a history in the same way.
        ours, theirs = self.info(record.chat), self.info(other.chat)
        return (theirs.forked, theirs.updated, theirs.id) < (ours.forked, ours.updated, ours.id)


def request_text(request: Block) -> str:
    """The request's words, cut if they are long."""
    text = request.text.strip()
    return text if len(text) <= MAX_REQUEST_CHARS else f"{text[: MAX_REQUEST_CHARS - 1]}…"


def _content_of(record: StoredEdit | StoredCommit) -> object:
    """What a copy has in common with its original. Some sources change its id and its time."""
    if isinstance(record, StoredCommit):
        return record.hash, record.subject
    return file_name(record.path), record.added, record.removed


def _request_before(chat: Chat, address: str) -> Block | None:
    """The last request before a block that says more than "yes", or else the last one."""
    node, index = chat.locate(address)
    blocks = [block for earlier in chat.path_to(node.parent) for block in earlier.blocks]
    blocks += node.blocks[: index + 1]
    requests = [block for block in reversed(blocks) if block.kind == "user" and block.text.strip()]
    for request in requests:
        if not _is_assent(request.text):
            return request
    return requests[0] if requests else None


def _is_assent(text: str) -> bool:
    """Whether a message only agrees or picks an option, as "yes, do it" and "2" do."""
    if len(text) > _MAX_ASSENT_CHARS:
        return False
    words = re.findall(r"[\w']+", text.lower())
    return all(word in _ASSENT_WORDS or (len(word) == 1 and word.isascii()) for word in words)
