"""Plans the lookups for a query that is being typed, so that they stay quick in a large archive.

An index reads every match of a prefix before it returns one, and BM25 counts every match of each
word. In a large archive we therefore replace a prefix with the words that it can begin, and list
the matches of very common words newest first, unranked. A server is simply asked for the prefix,
since planning would cost more round trips than the lookup.
"""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from fieldterm.chatlog.search.matcher import words_of
from fieldterm.chatlog.search.query import Query
from fieldterm.chatlog.store.index_entries import Tier
from fieldterm.chatlog.store.interface import TextIndex
from fieldterm.chatlog.store.queries import Term, TextQuery

LARGE_ARCHIVE_CHUNKS = 400
COMMON_WORD_BLOCKS = 10_000
MAX_COMPLETIONS = 24
_MIN_PREFIX_CHARS = 2
_MIN_PREFIX_CHARS_IN_LARGE_ARCHIVE = 3


class Lookup(Struct):
    """One question for an index. Unless it is `ranked`, its matches are listed newest first."""

    text_query: TextQuery
    ranked: bool = True


def terms_while_typing(query: Query) -> list[Term]:
    """The query's terms, with the last as a prefix if it may be only half typed."""
    if not query.ends_in_term:
        return query.terms
    return [*query.terms[:-1], replace(query.terms[-1], prefix=True)]


def lookups_while_typing(index: TextIndex, tier: Tier, query: Query) -> Iterator[Lookup]:
    """The query as typed, and then with its last word unfinished.

    Planning a lookup takes time too, so stop iterating once there are enough hits.
    """
    is_large = not index.is_remote and index.estimated_chunks() >= LARGE_ARCHIVE_CHUNKS
    ranked = not (is_large and _is_slow_to_rank(index, tier, query))
    yield Lookup(query.text_query(), ranked)

    if not query.ends_in_term:
        return
    last_term = query.terms[-1]
    last_words = words_of(last_term.text)
    if not last_words or len(last_term.text) < _MIN_PREFIX_CHARS:
        return
    with_prefix = query.text_query([[term] for term in terms_while_typing(query)])
    if not is_large:
        yield Lookup(with_prefix)
        return

    if len(last_words) == 1:
        completions = index.completions(tier, last_words[0], MAX_COMPLETIONS)
        if completions:
            term_groups = [[Term(word) for word in completions]]
            term_groups += [[term] for term in query.terms[:-1]]
            ranked = ranked and not index.has_common_word(tier, completions, COMMON_WORD_BLOCKS)
            yield Lookup(query.text_query(term_groups), ranked)
        if len(completions) < MAX_COMPLETIONS:  # Those were all, so the prefix would add nothing.
            return
    if len(last_words[-1]) >= _MIN_PREFIX_CHARS_IN_LARGE_ARCHIVE:
        yield Lookup(with_prefix, ranked=False)


def _is_slow_to_rank(index: TextIndex, tier: Tier, query: Query) -> bool:
    # Kinds and tools are indexed as words, and are the commonest words of all.
    if query.values("kind").included or query.values("tool").included:
        return True
    words = [word for term in query.terms for word in words_of(term.text)]
    return index.has_common_word(tier, words, COMMON_WORD_BLOCKS)
