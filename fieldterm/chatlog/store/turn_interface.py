"""The part of the storage interface with which chats are ranked."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence

from fieldterm.chatlog.store.index_entries import Tier
from fieldterm.chatlog.store.queries import ChatFilter, TextQuery
from fieldterm.chatlog.store.records import BlockLocation, TurnEntry
from fieldterm.chatlog.store.turn_records import ChatHeading, StoredTurn


class TurnIndex(ABC):
    """The terms of every turn. `ChatStore.write` keeps it up to date.

    Blocks and turns are named by the keys of the `TextIndex`. A key is its chunk's key times
    `BLOCKS_PER_CHUNK`, plus the block's position.
    """

    @abstractmethod
    def size(self) -> int:
        """The number of turns, in constant time."""

    @abstractmethod
    def frequencies(self, terms: Collection[str]) -> dict[str, int]:
        """How many turns have each term. A term that none has is left out."""

    @abstractmethod
    def starting_with(self, prefix: str, limit: int, unless: str | None = None) -> dict[str, int]:
        """The first terms, in order, that have this prefix, with how many turns have each.

        There are none if any turn has the term `unless`.
        """

    @abstractmethod
    def postings(self, term: str, impact: int, limit: int | None) -> list[int]:
        """The keys of the newest turns that have the term at this index of `IMPACTS`."""

    def posting_lists(
        self, lists: Sequence[tuple[str, int]], budget: int | None, least: int
    ) -> Iterator[list[int]]:
        """The `postings` of each term and impact, lazily. With no budget, each list is whole.

        Otherwise a list is cut to what the earlier ones left of the budget, or to `least` keys.
        """
        for term, impact in lists:
            keys = self.postings(term, impact, None if budget is None else max(budget, least))
            if budget is not None:
                budget -= len(keys)
            yield keys

    @abstractmethod
    def turns_at(self, keys: Collection[int]) -> dict[int, StoredTurn]:
        """The turn that holds each of these blocks. A block that does not exist is left out."""

    @abstractmethod
    def keys_at(self, locations: Sequence[BlockLocation]) -> list[int]:
        """The keys of those of the blocks whose chunks exist, in the same order."""

    @abstractmethod
    def chunk_keys(self, chats: ChatFilter) -> set[int]:
        """The keys of the chunks of the chats that pass the filter."""

    @abstractmethod
    def chats_with(self, tier: Tier, query: TextQuery) -> dict[str, list[int]]:
        """The chats that have a matching block, by id, each with the keys of all its chunks."""

    @abstractmethod
    def first_blocks(self, chats: ChatFilter, titles: Sequence[str], limit: int) -> list[int]:
        """The key of the first block of each of the newest chats that pass the filter.

        If any `titles` are given, a chat's title must contain one, in any case.
        """

    @abstractmethod
    def headings(self, chat_ids: Collection[str]) -> dict[str, ChatHeading]:
        """The heading of each of these chats that is stored."""

    @abstractmethod
    def replace(self, chat_id: str, by_chunk: Mapping[int, Sequence[TurnEntry]]) -> None:
        """Replace the turns of the chunks that have these numbers."""

    def replace_many(self, by_chat: Mapping[str, Mapping[int, Sequence[TurnEntry]]]) -> None:
        """Like `replace` for each chat, but a back end may be much quicker over many."""
        for chat_id, by_chunk in by_chat.items():
            self.replace(chat_id, by_chunk)

    @abstractmethod
    def clear(self) -> None:
        """Remove every turn, without reading any."""
