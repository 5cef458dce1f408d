"""The part of the storage interface that says what chats did, without loading any of them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence, Set

from fieldterm.chatlog.store.work_records import (
    ChangedFile,
    ChunkWork,
    EditedFile,
    StoredCommit,
    StoredEdit,
    StoredLink,
)


class WorkStore(ABC):
    """The edits and commits of all chats and sub-agents, on all branches, oldest first.

    `ChatStore.write` keeps them up to date. A fork repeats those of the history that it copied.
    """

    @abstractmethod
    def edits_named(
        self,
        names: Collection[str],
        *,
        since: float | None = None,
        until: float | None = None,
        with_lines: Set[int] | None = None,
    ) -> list[StoredEdit]:
        """The edits to files with these names, in any folder. One without a time is in any span.

        With `with_lines`, only those that added or removed a line with one of these hashes.
        """

    @abstractmethod
    def edits_of_chat(self, chat_id: str) -> list[StoredEdit]:
        """The edits of one chat, without those of its sub-agents."""

    @abstractmethod
    def changed_files(self, chat_ids: Sequence[str]) -> list[ChangedFile]:
        """One entry for each of these chats and each file that it changed."""

    @abstractmethod
    def edited_files(
        self, *, chat_ids: Collection[str] | None = None, names: Collection[str] | None = None
    ) -> list[EditedFile]:
        """One entry for each chat and file, of these chats, or of the files with these names."""

    @abstractmethod
    def links_of_chat(self, chat_id: str) -> list[StoredLink]:
        """The links in one chat."""

    @abstractmethod
    def links_with_key(self, key: str) -> list[StoredLink]:
        """The links, in any chat, that have this key."""

    @abstractmethod
    def commits_with_hash(self, full_hash: str) -> list[StoredCommit]:
        """The commits whose hash is this one, or an abbreviation of it."""

    @abstractmethod
    def commits_between(self, since: float, until: float) -> list[StoredCommit]:
        """The commits that were made in this span."""

    @abstractmethod
    def commits_of_chats(self, chat_ids: Sequence[str]) -> list[StoredCommit]:
        """The commits that these chats made."""

    @abstractmethod
    def evidence(self, kind: str, chat_ids: Sequence[str] | None = None) -> dict[str, list[str]]:
        """The sorted values of one kind of evidence, by chat, for all chats or for these."""

    @abstractmethod
    def replace(self, chat_id: str, number: int, work: ChunkWork) -> None:
        """Replace the work of one chunk, and leave its chat unreconciled."""
