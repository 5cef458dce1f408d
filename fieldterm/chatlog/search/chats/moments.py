"""Loads the blocks that are shown for each chat that was found."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from fieldterm.chatlog.model import Node
from fieldterm.chatlog.search.chats.block_scores import best_blocks
from fieldterm.chatlog.search.chats.chat_scores import ScoredChat, ancestry
from fieldterm.chatlog.search.chats.results import Moment
from fieldterm.chatlog.search.chats.snippets import WordMarker
from fieldterm.chatlog.search.chats.turn_scores import Feature
from fieldterm.chatlog.search.hits import work_summary
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.search.query import Query
from fieldterm.chatlog.store import Archive, chunks
from fieldterm.chatlog.store.errors import DamagedArchiveError
from fieldterm.chatlog.store.index_entries import BLOCKS_PER_CHUNK
from fieldterm.chatlog.store.records import IndexedBlock
from fieldterm.chatlog.store.turn_records import ChatHeading

_SPARE_BLOCKS = 6
"""This many more blocks than are wanted are tried, because some may be repeats."""


class MomentLoader:
    """It never gives the same block twice, even from two chats that share it."""

    def __init__(
        self,
        archive: Archive,
        query: Query,
        marker: WordMarker,
        headings: dict[str, ChatHeading],
        weights: dict[Feature, float],
    ) -> None:
        self._archive = archive
        self._query = query
        self._marker = marker
        self._headings = headings
        self._weights = weights
        self._excluded = Matcher(query.excluded) if query.excluded else None
        self._shown: dict[tuple[str, str], set[float]] = {}
        """The times of the blocks that were given, by their address and text."""
        self._calls: dict[str, dict[str, str]] = {}

    def prefetch(self, chats: list[ScoredChat], limit: int) -> None:
        """Let a server send at once all that loading these chats may need."""
        store = self._archive.store
        if not store.text.is_remote:
            return
        keys = []
        reads = []
        for chat in chats:
            best = self._best_keys(chat)[: limit + _SPARE_BLOCKS]
            keys += [key for _, key in best]
            if any(chat_id != chat.heading.id for chat_id, _ in best):
                reads.append(partial(self._calls_in, chat.heading.id))
        store.prefetch(reads, last=True)
        store.text.prefetch(keys)

    def load(self, chat: ScoredChat, limit: int) -> list[Moment]:
        moments: dict[str, Moment] = {}
        for found in islice(self._blocks(chat), limit + _SPARE_BLOCKS):
            if found.block.text not in moments and self._is_allowed(found) and self._is_new(found):
                moments[found.block.text] = self._moment(found)
            if len(moments) >= limit:
                break
        shown = list(moments.values())
        # A sub-agent that no call started has no address in this chat to be listed under.
        placed = [moment for moment in shown if moment.call or moment.chat == chat.heading.id]
        return placed or [moment for moment in shown if moment.chat == shown[0].chat]

    def _best_keys(self, chat: ScoredChat) -> list[tuple[str, int]]:
        """The keys of the chat's best blocks, each after the id of its own chat or sub-agent."""
        return [
            (scored.turn.chat, scored.turn.key - scored.turn.key % BLOCKS_PER_CHUNK + position)
            for scored, position in best_blocks(chat.turns, self._weights)
        ]

    def _blocks(self, chat: ScoredChat) -> Iterator[IndexedBlock]:
        for _, key in self._best_keys(chat):
            yield from filter(None, self._archive.store.text.blocks([key]))

    def _is_allowed(self, found: IndexedBlock) -> bool:
        if self._excluded and self._excluded.spans(found.block.text, 1):
            return False
        return self._query.allows_time(found.time or found.chat_updated)

    def _is_new(self, found: IndexedBlock) -> bool:
        times = self._shown.setdefault((found.block.address, found.block.text), set())
        is_copy = found.time in times or (bool(times) and found.chat_forked)
        times.add(found.time)
        return not is_copy

    def _moment(self, found: IndexedBlock) -> Moment:
        snippet, marks = self._marker.snippet(found.block.text)
        if found.block.tool:  # Changed lines read better than a call's raw arguments.
            work_snippet, work_marks = self._marker.snippet(work_summary(found.block))
            if work_marks or not marks:
                snippet, marks = work_snippet, work_marks
        return Moment(
            chat=found.chat_id,
            address=found.block.address,
            kind=found.block.kind,
            snippet=snippet,
            name=found.chat_name,
            title=self._headings[found.chat_id].title,
            time=found.time or found.chat_updated,
            chunk=found.chunk,
            person=found.chat_person,
            marks=marks,
            text=found.block.text,
            call=self._call_above(found.chat_id),
        )

    def _call_above(self, chat_id: str) -> str:
        """The address of the call, in the topmost chat, that led to this sub-agent."""
        *below, top_chat = ancestry(chat_id, self._headings)
        return self._calls_in(top_chat).get(below[-1], "") if below else ""

    def _calls_in(self, top_chat: str) -> dict[str, str]:
        """The address of each call in the chat that started a sub-agent, by the sub-agent's id."""
        if top_chat not in self._calls:
            self._calls[top_chat] = {
                block.tool.child: f"{node.id}.b{index}"
                for _, packed_nodes in self._archive.store.chats.all_chunk_nodes(top_chat)
                for node in self._outline(packed_nodes)
                for index, block in enumerate(node.blocks)
                if block.tool and block.tool.child
            }
        return self._calls[top_chat]

    def _outline(self, packed_nodes: bytes) -> list[Node]:
        try:
            return chunks.unpack_outline(packed_nodes)
        except DamagedArchiveError:
            if not self._archive.store.is_shared:
                raise
            return []  # One member's damaged chunk must not end everybody's search.
