"""Runs a search for chats: it picks candidate turns, scores them, and ranks their chats."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from fieldterm.chatlog.search.as_you_type import terms_while_typing
from fieldterm.chatlog.search.chats.candidates import (
    Budget,
    add_turns_at,
    find_candidates,
    lacks_turns,
)
from fieldterm.chatlog.search.chats.chat_scores import headings_with_parents, rank_chats
from fieldterm.chatlog.search.chats.fusion import fuse
from fieldterm.chatlog.search.chats.moments import MomentLoader
from fieldterm.chatlog.search.chats.results import ChatResult
from fieldterm.chatlog.search.chats.scope import Scope, as_question
from fieldterm.chatlog.search.chats.snippets import WordMarker
from fieldterm.chatlog.search.chats.turn_scores import ScoredTurn, TurnScorer
from fieldterm.chatlog.search.chats.words import query_words, vocabulary_reads
from fieldterm.chatlog.search.query import Query
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.records import BlockLocation

BUDGET = Budget(postings=100_000, turns=400)
BUDGET_ON_SERVER = Budget(postings=50_000, turns=400)
"""Each posting crosses the network."""
BUDGET_WHILE_TYPING = Budget(postings=12_000, turns=100)
_TURNS_PER_RESULT = 2
_MAX_TURNS = 20_000
_SPARE_CHATS = 5
"""A chat may turn out to have no block to show, so a few more are fetched than are wanted."""


def search_chats(
    archive: Archive,
    query: Query,
    limit: int = 20,
    *,
    typing: bool = False,
    near: Sequence[BlockLocation] = (),
    moments: int = 3,
) -> list[ChatResult]:
    """The chats that best match the query, best first, each with at most `moments` blocks.

    With `typing`, the last word may be unfinished. `near` is another ranking of turns, best first,
    which is fused with the ranking by words. Each turn in it is given by one of its blocks.
    """
    if query.is_empty:
        return []
    query = as_question(query)
    budget = BUDGET_ON_SERVER if archive.store.text.is_remote else BUDGET
    if typing:
        budget = BUDGET_WHILE_TYPING
    budget = replace(budget, turns=min(max(budget.turns, limit * _TURNS_PER_RESULT), _MAX_TURNS))
    index = archive.store.turns
    terms = terms_while_typing(query) if typing else query.terms
    # A server is asked four times: for the words and the scope, for the candidates' keys, for
    # their turns and chats, and for the blocks to show.
    with archive.store.snapshot():
        archive.store.prefetch(vocabulary_reads(index, terms))
        archive.store.prefetch([partial(lacks_turns, archive), partial(index.keys_at, near)])
        scope = Scope(archive, query)
        words = query_words(index, terms)
        near_blocks = list(scope.allowed(index.keys_at(near)))
        archive.store.prefetch([partial(index.turns_at, near_blocks)])
        candidates = find_candidates(archive, scope, words, budget, typing=typing)
        near_keys = add_turns_at(archive, candidates, near_blocks) if near else []

        scorer = TurnScorer(words, scope)
        turns = [scorer.score(candidate) for candidate in candidates.values()]
        turns = [scored for scored in turns if _is_in_dates(scored, query)]
        fuse(turns, near_keys)
        headings = headings_with_parents(archive, {scored.turn.chat for scored in turns})

        marker = WordMarker(words, query.phrases)
        loader = MomentLoader(archive, query, marker, headings, scorer.weights)
        results: list[ChatResult] = []
        ranked = [
            chat
            for chat in rank_chats(turns, headings, scorer)
            if (chat.score or query.phrases or not query.terms)
            and not scope.excludes_chat(chat.heading.id)
        ]
        batch = limit + _SPARE_CHATS
        for rank, chat in enumerate(ranked):
            if len(results) == limit:
                break
            if rank % batch == 0:
                loader.prefetch(ranked[rank : rank + batch], moments)
            if hits := loader.load(chat, moments):
                shown = chat.heading if hits[0].call else headings[hits[0].chat]
                results.append(
                    ChatResult(shown.id, shown.name, shown.title, shown.updated, chat.score, hits)
                )
    return results


def _is_in_dates(scored: ScoredTurn, query: Query) -> bool:
    """A turn with no time is judged later, by the time of its block or its chat."""
    return not scored.turn.time or query.allows_time(scored.turn.time)
