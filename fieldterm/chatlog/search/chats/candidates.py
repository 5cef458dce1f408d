"""Picks the few hundred turns that are worth scoring, in about the same time in any archive.

Each term has a list of turns for each impact. The lists that can add most to a score are read
first, until a budget is spent, so it is the weak matches of common words that go unread.
"""

from collections.abc import Callable, Sequence
from functools import partial
from heapq import nlargest

from msgspec import Struct

from fieldterm.chatlog.search.chats.scope import Scope
from fieldterm.chatlog.search.chats.words import Word, inverse_frequency
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import BLOCKS_PER_CHUNK, TIERS, Tier
from fieldterm.chatlog.store.queries import ChatFilter, Term
from fieldterm.chatlog.store.records import POSTPONED_TURNS, TURNS
from fieldterm.chatlog.store.turn_records import IMPACTS, StoredTurn
from fieldterm.chatlog.terms import STOP_WORDS, terms_of

_RARE_FREQUENCY = 20
"""A word that fewer turns have is also looked for in tool output, thinking and titles."""
_MAX_RARE_WORDS = 4
_BLOCKS_PER_RARE_WORD = 20
_BLOCKS_READ_PER_TURN = 3
_ASSUMED_BLOCKS = 10_000
_MAX_TITLES = 20
_MIN_ROOT_CHARS = 4


class Budget(Struct, frozen=True):
    postings: int
    turns: int


class Candidate(Struct, gc=False):
    turn: StoredTurn
    blocks: dict[int, set[int]]
    """The blocks that the index of blocks found in it, by position, with the indexes of the words
    that each has. These pass the query's filters."""


class _BlockLookup(Struct):
    tier: Tier
    term_groups: list[list[Term]]
    limit: int
    words: Sequence[int]
    """The indexes of the words that a matching block has."""


def find_candidates(
    archive: Archive, scope: Scope, words: list[Word], budget: Budget, *, typing: bool
) -> dict[int, Candidate]:
    """The candidates, by the keys of their turns."""
    index = archive.store.turns
    is_incomplete = lacks_turns(archive)
    lookups = _block_lookups(scope, words, budget, typing=typing, is_incomplete=is_incomplete)
    first_block_reads = _first_block_reads(archive, scope, words, budget)
    archive.store.prefetch(first_block_reads)
    archive.store.prefetch(
        partial(scope.blocks_with, lookup.tier, lookup.term_groups, lookup.limit)
        for lookup in lookups
    )

    keys = []
    if not scope.query.needs_tool_or_failure:
        keys = _best_listed_turns(archive, scope, words, budget)
    blocks = _blocks_with_words(scope, words, lookups, budget, is_incomplete=is_incomplete)
    if scope.required_blocks is not None:
        for key in _required_blocks(scope.required_blocks, keys, budget):
            blocks.setdefault(key, set())
    for read in first_block_reads:
        # With no words, the read has applied the filters itself.
        keys += scope.allowed(read()) if scope.query.terms else read()

    candidates: dict[int, Candidate] = {}
    for key, turn in index.turns_at({*keys, *blocks}).items():
        candidate = candidates.setdefault(turn.key, Candidate(turn, {}))
        if key in blocks:
            candidate.blocks[key % BLOCKS_PER_CHUNK] = blocks[key]
    return candidates


def add_turns_at(archive: Archive, candidates: dict[int, Candidate], keys: list[int]) -> list[int]:
    """Add the turns that hold these blocks. Returns the turns' keys, in the same order."""
    turns = archive.store.turns.turns_at(keys)
    for turn in turns.values():
        candidates.setdefault(turn.key, Candidate(turn, {}))
    return list(dict.fromkeys(turns[key].key for key in keys if key in turns))


def _best_listed_turns(
    archive: Archive, scope: Scope, words: list[Word], budget: Budget
) -> list[int]:
    lists: dict[tuple[str, int], float] = {}
    for word in words:
        for term, share in word.variants.items():
            for impact, value in enumerate(IMPACTS):
                lists[term, impact] = lists.get((term, impact), 0) + word.weight * share * value
    best_first = sorted(lists, key=lambda name: -lists[name])
    # The turns that a filter allows can be anywhere in a list.
    limit = budget.postings if scope.allows_all_keys else None
    postings = archive.store.turns.posting_lists(best_first, limit, budget.turns)
    scores: dict[int, float] = {}
    unspent = budget.postings
    for name, keys in zip(best_first, postings, strict=True):
        unspent -= len(keys)
        if not scope.allows_all_keys:
            keys = list(scope.allowed(keys))
        gain = lists[name]
        for key in keys:
            scores[key] = scores.get(key, 0) + gain
        if unspent <= 0 and len(scores) >= budget.turns:
            break
    return nlargest(budget.turns, scores, key=scores.__getitem__)


def _required_blocks(required: list[int], turn_keys: list[int], budget: Budget) -> list[int]:
    """Of the blocks that may be shown, the first few, and those that are near the best turns."""
    ranks = {key // BLOCKS_PER_CHUNK: rank for rank, key in reversed(list(enumerate(turn_keys)))}
    near_best = [key for key in required if key // BLOCKS_PER_CHUNK in ranks]
    near_best.sort(key=lambda key: ranks[key // BLOCKS_PER_CHUNK])
    return [*near_best[: budget.turns], *required[: budget.turns]]


def lacks_turns(archive: Archive) -> bool:
    """Whether some chats wait for their turns. On a full disk they cannot even be queued."""
    store = archive.store
    # Nothing is postponed in a team's archive, where asking would cost a round trip.
    names = [TURNS] if store.is_shared else [TURNS, POSTPONED_TURNS]
    return any(store.queue.chats(name, limit=1) for name in names) or not store.turns.size()


def _block_lookups(
    scope: Scope, words: list[Word], budget: Budget, *, typing: bool, is_incomplete: bool
) -> list[_BlockLookup]:
    """What to ask the index of blocks for, because the index of turns lacks it."""
    tiers_for_every_word: Sequence[Tier] = []
    if scope.limits_blocks:
        tiers_for_every_word = TIERS
    elif is_incomplete or all(word.text in STOP_WORDS for word in words):
        tiers_for_every_word = ["prose"]

    lookups = []
    rare_words = _rare_words(words)
    for number, word in enumerate(words):
        for tier in TIERS:
            if tier in tiers_for_every_word:
                limit = budget.turns * _BLOCKS_READ_PER_TURN
            elif word in rare_words:
                limit = _BLOCKS_PER_RARE_WORD
            else:
                continue
            lookups.append(_BlockLookup(tier, [[_as_term(word, typing=typing)]], limit, [number]))
    if len(words) > 1:  # An old block that has every word is past those limits.
        every_word = [[Term(word.text)] for word in words]
        for tier in tiers_for_every_word:
            lookups.append(_BlockLookup(tier, every_word, budget.turns, range(len(words))))
    return lookups


def _blocks_with_words(
    scope: Scope,
    words: list[Word],
    lookups: list[_BlockLookup],
    budget: Budget,
    *,
    is_incomplete: bool,
) -> dict[int, set[int]]:
    """The best of the blocks that the lookups find, with the indexes of each block's words."""
    blocks: dict[int, set[int]] = {}
    for lookup in lookups:
        keys = scope.blocks_with(lookup.tier, lookup.term_groups, lookup.limit)
        if is_incomplete and lookup.tier == "prose" and len(lookup.words) == 1:
            # The turns so far say little about the word's rarity.
            words[lookup.words[0]].weight = inverse_frequency(len(keys), _ASSUMED_BLOCKS)
        for key in keys:
            blocks.setdefault(key, set()).update(lookup.words)

    def weight_of(key: int) -> float:
        return sum(words[number].weight for number in blocks[key])

    return {key: blocks[key] for key in nlargest(budget.turns, blocks, key=weight_of)}


def _as_term(word: Word, *, typing: bool) -> Term:
    """The index of blocks has no stems. It reads every match of a prefix, which is slow."""
    if word.is_prefix and len(word.variants) == 1 and len(word.text) >= _MIN_ROOT_CHARS:
        return Term(word.text, prefix=True)
    if typing or len(word.root) < _MIN_ROOT_CHARS:
        return Term(word.text)
    return Term(word.root, prefix=True)


def _rare_words(words: list[Word]) -> list[Word]:
    # A stop word has no frequency, because the index of turns leaves it out.
    rare = [w for w in words if w.frequency < _RARE_FREQUENCY and w.text not in STOP_WORDS]
    return sorted(rare, key=lambda word: word.frequency)[:_MAX_RARE_WORDS]


def _first_block_reads(
    archive: Archive, scope: Scope, words: list[Word], budget: Budget
) -> list[Callable[[], list[int]]]:
    """Reads of the chats that may be found by their titles, or by the filters, and nothing else."""
    first_blocks = archive.store.turns.first_blocks
    if scope.required_blocks is not None:
        return []
    if not scope.query.terms:
        return [partial(first_blocks, scope.chats or ChatFilter(), [], budget.turns)]
    if scope.limits_blocks:
        return []
    reads: list[Callable[[], list[int]]] = []
    if roots := [word.root for word in _rare_words(words) if len(word.root) > 1]:
        reads.append(partial(first_blocks, ChatFilter(), roots, _MAX_TITLES))
    terms = {term for word in words for term in word.variants}
    renamed = [
        chat_id
        for chat_id, label in archive.labels.by_chat().items()
        if label.title and not terms.isdisjoint(terms_of(label.title))
    ]
    if renamed:
        reads.append(partial(first_blocks, ChatFilter(ids=renamed), [], _MAX_TITLES))
    return reads
