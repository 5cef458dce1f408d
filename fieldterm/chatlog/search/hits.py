"""Turns the blocks that an index found into a search's hits."""

import posixpath
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.search.query import Query
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.queries import Match
from fieldterm.chatlog.store.records import IndexedBlock

MAX_BLOCKS_PER_FETCH = 64
_BlockIdentity = tuple[str, float, int]
"""A block's address, time and hash of its text, which a fork's copy of it shares."""
_Originality = tuple[bool, float, str]
"""Of the chats that have a block, the one with the lowest of these is taken for its original."""


class Hit(Struct):
    """A block that was found. `name`, `title` and `person` are those of its chat."""

    chat: str
    address: str
    kind: str
    snippet: str
    name: str
    title: str
    time: float
    chunk: int = 0
    """The number of the chunk that holds the block, for `Archive.excerpt`."""
    person: str = ""


def best_first(matches: Iterator[Match], window: int) -> Iterator[int]:
    """The keys of the matches, sorted by score within each run of `window` matches."""
    while run := sorted(islice(matches, window)):
        yield from (key for _, key in run)


def work_summary(block: Block) -> str:
    """A call's commits, and its edits with their changed lines, in place of its raw arguments."""
    from fieldterm.chatlog.sources.work import work_of  # Other searches need no reader.

    work = work_of(block)
    parts = [f"{commit.hash} {commit.subject}" for commit in work.commits]
    for edit in work.edits:
        parts.append(f"{posixpath.basename(edit.path)} +{edit.added} -{edit.removed}")
        parts += edit.added_lines or edit.removed_lines
    return "\n".join(parts) or block.text


class HitCollector:
    """Collects hits. It drops those outside the query's dates, and keeps one of a fork's copies."""

    def __init__(self, archive: Archive, query: Query, matcher: Matcher) -> None:
        self.hits: list[Hit] = []
        self._text_index = archive.store.text
        self._labels = archive.labels.by_chat()
        self._query = query
        self._matcher = matcher
        self._kept: dict[_BlockIdentity, tuple[int, _Originality]] = {}
        """For each distinct block, the index of its hit and the originality of that hit's chat."""
        self._first_copies: dict[tuple[str, int], tuple[float, bool]] = {}
        """By address and hash of text, the first copy's time and whether its chat is a fork."""

    def fill(self, keys: Iterable[int], limit: int) -> None:
        """Add the blocks that have these keys, until there are `limit` hits."""
        remaining_keys = iter(keys)
        while len(self.hits) < limit:
            wanted = min(limit - len(self.hits), MAX_BLOCKS_PER_FETCH)
            batch = list(islice(remaining_keys, wanted))
            if not batch:
                return
            for found in self._text_index.blocks(batch):
                if found:
                    self.add(found)

    def add(self, found: IndexedBlock) -> Hit | None:
        """Add a block. Returns its hit, or None if it did not make a new one."""
        hit = self._hit(found)
        if not self._query.allows_time(hit.time):
            return None
        identity = self._identity(found)
        originality = found.chat_forked, found.chat_updated, found.chat_id
        if identity in self._kept:
            index, kept_originality = self._kept[identity]
            if originality < kept_originality:
                hit.snippet = self.hits[index].snippet
                self.hits[index] = hit
                self._kept[identity] = index, originality
            return None
        self._kept[identity] = len(self.hits), originality
        text = work_summary(found.block) if self._query.asks_only_for_work else found.block.text
        hit.snippet = self._matcher.snippet(text)
        self.hits.append(hit)
        return hit

    def _hit(self, found: IndexedBlock) -> Hit:
        label = self._labels.get(found.chat_id)
        return Hit(
            chat=found.chat_id,
            address=found.block.address,
            kind=found.block.kind,
            snippet="",
            name=found.chat_name,
            title=label.title if label and label.title else found.chat_title,
            time=found.time or found.chat_updated,
            chunk=found.chunk,
            person=found.chat_person,
        )

    def _identity(self, found: IndexedBlock) -> _BlockIdentity:
        address, text_hash = found.block.address, hash(found.block.text)
        first_time, first_is_fork = self._first_copies.setdefault(
            (address, text_hash), (found.time, found.chat_forked)
        )
        # Some programs give a fork's copy the time of the copying, so its own time says nothing.
        if found.chat_forked or first_is_fork:
            return address, first_time, text_hash
        return address, found.time, text_hash
