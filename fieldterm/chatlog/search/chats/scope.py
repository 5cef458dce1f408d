"""The parts of a query that bind: its filters, its quoted phrases and its excluded words."""

from collections.abc import Iterator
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
        self.chats = _chat_filter(archive, query)
        self.chunks = archive.store.turns.chunk_keys(self.chats) if self.chats else None
        """The keys of the chunks that may hold a match. None allows all."""
        self._kinds = query.values("kind")
        self._names_tools = any(given.key in ("tool", "failed") for given in query.filters)
        self.limits_blocks = self._names_tools or bool(self._kinds.included or self._kinds.excluded)
        self.required_blocks = self._required_blocks()
        """If this is not None, only these blocks can be shown. Prose is first, and newest first."""
        if self.required_blocks is not None and query.phrases:
            self.chunks = {key // BLOCKS_PER_CHUNK for key in self.required_blocks}

    def allows_key(self, key: int) -> bool:
        return self.chunks is None or key // BLOCKS_PER_CHUNK in self.chunks

    def excludes_chat(self, chat_id: str) -> bool:
        """A chat that is excluded must not be found through a sub-agent that is not."""
        return self.chats is not None and chat_id in self.chats.excluded_ids

    def allows_kind(self, kind: Kind) -> bool:
        """Whether a block passes the filters, if nothing but its kind is known."""
        if self._names_tools and (kind == "tool" or self.query.needs_tool_or_failure):
            return False
        included, excluded = self._kinds.included, self._kinds.excluded
        return kind not in excluded and (not included or kind in included)

    def blocks_with(self, tier: Tier, term_groups: list[list[Term]]) -> Iterator[int]:
        """The keys of the allowed blocks that have a term of each group, newest first."""
        if tier not in tiers_to_search(self.query):
            return iter(())
        text_query = self.query.text_query(term_groups)
        matches = self._archive.store.text.matches(tier, text_query, None, scored=False)
        return (key for _, key in matches if self.allows_key(key))

    def _required_blocks(self) -> list[int] | None:
        query = self.query
        keys: Iterator[int]
        if query.asks_only_for_work:
            keys = work_keys(self._archive, query)
        elif query.phrases or (self.limits_blocks and not query.terms):
            groups = [query.phrases] if query.phrases else []
            keys = chain.from_iterable(self.blocks_with(tier, groups) for tier in TIERS)
        else:
            return None
        return list(islice(keys, _MAX_REQUIRED_BLOCKS))


def _chat_filter(archive: Archive, query: Query) -> ChatFilter | None:
    chats = query.chat_filter(archive.labels)
    index = archive.store.turns
    if query.excluded:
        # Tool output is not asked: nearly every word is somewhere in it.
        chats = chats or ChatFilter()
        unwanted = index.chats_with("prose", TextQuery([query.excluded]))
        chats.excluded_ids = [*chats.excluded_ids, *unwanted]
    if len(query.phrases) > 1:  # With one, the blocks that have it settle which chats do.
        chats = chats or ChatFilter()
        for phrase in query.phrases:
            found = set().union(*(index.chats_with(tier, TextQuery([[phrase]])) for tier in TIERS))
            chats.ids = list(found if chats.ids is None else found.intersection(chats.ids))
    return chats
