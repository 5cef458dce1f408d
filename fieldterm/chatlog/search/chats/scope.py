"""The parts of a query that bind: its filters, its quoted phrases and its excluded words."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import chain, islice

from msgspec.structs import replace

from fieldterm.chatlog.model import Kind
from fieldterm.chatlog.search.lexical import tiers_to_search, work_keys
from fieldterm.chatlog.search.query import Filter, Query
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import BLOCKS_PER_CHUNK, TIERS, Tier
from fieldterm.chatlog.store.queries import ChatFilter, Term, TextQuery

_MAX_REQUIRED_BLOCKS = 2000


def as_question(query: Query) -> Query:
    """Among other words, `failed` is one of them, unless a `tool:` or `kind:` shows otherwise."""
    failed = Filter("failed")
    names_blocks = any(given.key in ("tool", "kind") for given in query.filters)
    if failed not in query.filters or names_blocks or not query.terms:
        return query
    filters = [given for given in query.filters if given != failed]
    return replace(query, terms=[Term("failed"), *query.terms], filters=filters)


class Scope:
    """The chats and the blocks that a query allows."""

    def __init__(self, archive: Archive, query: Query) -> None:
        self._archive = archive
        self.query = query
        self._filter = query.chat_filter(archive.labels)
        self.chats = self._filter
        """The query's filter, which also leaves out the chats that have an excluded word."""
        self._unwanted_chunks: set[int] = set()
        self._chunks_with_phrases: set[int] | None = None
        self._kinds = query.values("kind")
        self._names_tools = any(given.key in ("tool", "failed") for given in query.filters)
        self.limits_blocks = self._names_tools or bool(self._kinds.included or self._kinds.excluded)
        if query.excluded and self.chats is None:
            self.chats = ChatFilter()
        # With one phrase, the blocks that have it settle which chats do.
        self._phrases = query.phrases if len(query.phrases) > 1 else []
        archive.store.prefetch(self._reads())
        self._limit_chats()
        self._excluded_ids = set(self.chats.excluded_ids if self.chats else ())
        self.required_blocks = self._required_blocks()
        """If this is not None, only these blocks can be shown. Prose is first, and newest first."""
        if self.required_blocks is not None and query.phrases:
            self._chunks_with_phrases = {key // BLOCKS_PER_CHUNK for key in self.required_blocks}

    @property
    def allows_all_keys(self) -> bool:
        return self.chats is None and self._chunks_with_phrases is None

    def allowed(self, keys: Iterable[int]) -> Iterator[int]:
        """Those of the keys whose chunks may hold a match."""
        for key in keys:
            chunk = key // BLOCKS_PER_CHUNK
            if self._filter is not None and chunk not in self._filtered_chunks:
                continue
            if self._chunks_with_phrases is not None and chunk not in self._chunks_with_phrases:
                continue
            if chunk not in self._unwanted_chunks:
                yield key

    @cached_property
    def _filtered_chunks(self) -> set[int]:
        """This may be most of the archive, and a query with no words does not need it."""
        assert self._filter is not None
        return self._archive.store.turns.chunk_keys(self._filter)

    def excludes_chat(self, chat_id: str) -> bool:
        """A chat that is excluded must not be found through a sub-agent that is not."""
        return chat_id in self._excluded_ids

    def allows_kind(self, kind: Kind) -> bool:
        """Whether a block passes the filters, if nothing but its kind is known."""
        if self._names_tools and (kind == "tool" or self.query.needs_tool_or_failure):
            return False
        included, excluded = self._kinds.included, self._kinds.excluded
        return kind not in excluded and (not included or kind in included)

    def blocks_with(self, tier: Tier, term_groups: list[list[Term]], limit: int) -> list[int]:
        """The keys of the newest allowed blocks that have a term of each group."""
        if tier not in tiers_to_search(self.query):
            return []
        text_query = self.query.text_query(term_groups)
        # The blocks that a filter allows can be anywhere among the matches.
        window = limit if self.chats is None and not self._phrases else None
        text = self._archive.store.text
        matches = text.matches(tier, text_query, None, scored=False, window=window)
        return list(islice(self.allowed(key for _, key in matches), limit))

    def _reads(self) -> Iterator[Callable[[], object]]:
        if self._filter is not None:
            yield partial(self._archive.store.turns.chunk_keys, self._filter)
        yield self._unwanted_chats
        for tier in TIERS:
            for phrase in self._phrases:
                yield partial(self._chats_with, tier, [phrase])
            if (groups := self._required_terms()) is not None:
                yield partial(self.blocks_with, tier, groups, _MAX_REQUIRED_BLOCKS)
        if self.query.asks_only_for_work:
            yield self._required_blocks

    def _chats_with(self, tier: Tier, terms: list[Term]) -> dict[str, list[int]]:
        return self._archive.store.turns.chats_with(tier, TextQuery([terms]))

    def _unwanted_chats(self) -> dict[str, list[int]]:
        # Tool output is not asked: nearly every word is somewhere in it.
        return self._chats_with("prose", self.query.excluded) if self.query.excluded else {}

    def _limit_chats(self) -> None:
        if self.chats is not None:
            unwanted = self._unwanted_chats()
            self._unwanted_chunks = set(chain.from_iterable(unwanted.values()))
            self.chats = replace(self.chats, excluded_ids=[*self.chats.excluded_ids, *unwanted])
        for phrase in self._phrases:
            found = self._chats_with("prose", [phrase]) | self._chats_with("detail", [phrase])
            chunks = set(chain.from_iterable(found.values()))
            if self._chunks_with_phrases is not None:
                chunks &= self._chunks_with_phrases
            self._chunks_with_phrases = chunks

    def _required_terms(self) -> list[list[Term]] | None:
        """What a block must have to be shown, if the index of blocks settles which may be."""
        if self.query.asks_only_for_work:
            return None
        if self.query.phrases:
            return [self.query.phrases]
        return [] if self.limits_blocks and not self.query.terms else None

    def _required_blocks(self) -> list[int] | None:
        keys: Iterator[int]
        if self.query.asks_only_for_work:
            keys = work_keys(self._archive, self.query)
        elif (groups := self._required_terms()) is not None:
            keys = chain.from_iterable(
                self.blocks_with(tier, groups, _MAX_REQUIRED_BLOCKS) for tier in TIERS
            )
        else:
            return None
        return list(islice(keys, _MAX_REQUIRED_BLOCKS))
