"""Translates a `TextQuery` into SQL over the segments, with the matches and scores of FTS5."""

from collections.abc import Sequence
from typing import get_args

from msgspec import Struct

from fieldterm.chatlog.model import Kind
from fieldterm.chatlog.store.conditions import Condition, all_of, negated
from fieldterm.chatlog.store.index_entries import BLOCKS_PER_CHUNK, Tier, searchable, tag
from fieldterm.chatlog.store.postgres.conditions import chat_condition
from fieldterm.chatlog.store.postgres.text_segments import TOO_MANY_WORDS, lexeme, spaced
from fieldterm.chatlog.store.postgres.words import indexed_words
from fieldterm.chatlog.store.queries import ChatFilter, Term, TextQuery

# OFFSET 0 keeps the planner from reordering the join, so segments are read in turn, up to a LIMIT.
BLOCKS_OF_SEGMENT = (
    "LATERAL (SELECT unnest(positions) AS position, unnest(lengths) AS length,"
    " unnest(blocks) AS text FROM text_segments"
    " WHERE slot = segment.slot AND first_position = segment.first_position OFFSET 0) block"
)
"""To be joined with rows of `segments_matching` that are named `segment`."""
_KEY = f"segment.slot * {BLOCKS_PER_CHUNK} + block.position"
_COUNT = "(octet_length(text) - octet_length(replace(text, %s, ''))) / %s"
"""How often a block has a substring, which is given with its size."""
_K1, _B, _MIN_IDF = 1.2, 0.75, 1e-6  # The constants of FTS5's BM25.
_SAMPLED_SEGMENTS = 200
_NO_WORD = b"-"
"""Stands for a term that has no words, and so matches nothing."""


class Phrase(Struct, frozen=True):
    """A term or a tag, in the two forms that a search needs."""

    lexemes: str
    """A tsquery that its segments match. Other segments may match it too."""
    substring: str
    """Exactly the blocks that have it contain this."""

    @property
    def tsquery(self) -> str:
        return _tsquery([[self]])


def phrase(term: Term) -> Phrase:
    words = indexed_words(searchable(term.text)) or [_NO_WORD]
    # Words hold no ASCII punctuation, so quoting needs no escapes.
    lexemes = " & ".join(f"'{lexeme(word).decode()}'" for word in words)
    substring = spaced(words).decode()
    if term.prefix:
        return Phrase(f"{lexemes}:*", substring.removesuffix(" "))
    return Phrase(lexemes, substring)


def matching_blocks(
    tier: Tier, query: TextQuery, chats: ChatFilter | None = None, after: int = -1
) -> Condition:
    """A SELECT of the blocks that match, in order of key, from the first key above `after`.

    Its columns are `key`, `slot`, `chat`, and the block's indexed `text` and `length`.
    """
    groups = [[phrase(term) for term in terms] for terms in query.term_groups]
    groups += [[_tag_phrase(name) for name in tags] for tags in query.tag_groups]
    if not groups:  # Every block has a kind.
        groups = [[_tag_phrase(tag("kind", kind)) for kind in get_args(Kind)]]
    excluded = [*map(phrase, query.excluded_terms), *map(_tag_phrase, query.excluded_tags)]

    of_block = [Condition(f"{_KEY} > %s", [after]), *map(_has_any, groups)]
    if excluded:
        of_block.append(negated(_has_any(excluded)))
    of_segment = [Condition("slot >= %s", [after // BLOCKS_PER_CHUNK])]
    if chats is not None:
        of_segment.append(_is_in_chats(chats))
    block, segment = all_of(of_block), all_of(of_segment)
    return Condition(
        f"SELECT {_KEY} AS key, segment.slot, block.text, block.length,"
        " (SELECT chat FROM chunks WHERE slot = segment.slot) AS chat"
        f" FROM (SELECT * FROM segments_matching(%s, %s::tsquery) WHERE {segment.sql}"
        f" ORDER BY slot, first_position OFFSET 0) segment, {BLOCKS_OF_SEGMENT}"
        f" WHERE {block.sql} ORDER BY segment.slot, segment.first_position",
        [tier, _tsquery(groups), *segment.values, *block.values],
    )


def with_scores(tier: Tier, query: TextQuery, blocks: Condition) -> Condition:
    """A SELECT of the BM25 `score` and the `key` of some rows of `matching_blocks`.

    As in FTS5, lower is better. The statistics are those of the projects that the member may read.
    """
    phrases = [phrase(term) for terms in query.term_groups for term in terms]
    parts, values = ["0"], []
    for each in phrases:
        # With one phrase, its rarity would scale every score alike.
        weight = _idf(tier, each) if len(phrases) > 1 else Condition("1")
        parts.append(f"{weight.sql} * {_K1 + 1} * (1 - damping / ({_COUNT} + damping))")
        values += [*weight.values, each.substring, len(each.substring.encode())]
    return Condition(
        "WITH totals AS MATERIALIZED (SELECT sum(blocks)::float8 AS total_blocks,"
        " sum(words)::float8 / sum(blocks)::float8 AS mean_length"
        " FROM text_totals WHERE tier = %s)"
        f" SELECT ({' - '.join(parts)})::float8 AS score, key FROM (SELECT key, text,"
        f" {_K1} * (1 - {_B} + {_B}::float8 * length / (SELECT mean_length FROM totals)) AS damping"
        f" FROM ({blocks.sql}) blocks) blocks",
        [tier, *values, *blocks.values],
    )


def _idf(tier: Tier, wanted: Phrase) -> Condition:
    """How rare a phrase is. The blocks of a common one are estimated from some of its segments."""
    return Condition(
        "(WITH segments AS (SELECT * FROM sampled_segments(%s, %s::tsquery)),"
        " sample AS (SELECT * FROM segments ORDER BY hashint8(slot + first_position)"
        f" LIMIT {_SAMPLED_SEGMENTS}),"
        " estimate AS (SELECT count(*)::float8"
        f" * greatest(1, (SELECT sum(weight) FROM segments) / {_SAMPLED_SEGMENTS}::float8)"
        f" AS found FROM sample segment, {BLOCKS_OF_SEGMENT} WHERE strpos(block.text, %s) > 0)"
        " SELECT greatest(ln((greatest(total_blocks - found, 0) + 0.5) / (found + 0.5)),"
        f" {_MIN_IDF}) FROM totals, estimate)",
        [tier, wanted.tsquery, wanted.substring],
    )


def _tag_phrase(name: str) -> Phrase:
    return phrase(Term(name))


def _tsquery(groups: Sequence[Sequence[Phrase]]) -> str:
    alternatives = (" | ".join(f"({each.lexemes})" for each in group) for group in groups)
    required = " & ".join(f"({group})" for group in alternatives)
    return f"({required}) | '{TOO_MANY_WORDS}'"


def _has_any(phrases: Sequence[Phrase]) -> Condition:
    tests = " OR ".join(["strpos(block.text, %s) > 0"] * len(phrases))
    return Condition(tests, [each.substring for each in phrases])


def _is_in_chats(chats: ChatFilter) -> Condition:
    allowed = chat_condition(chats)
    return Condition(
        "slot IN (SELECT slot FROM chunks"
        f" WHERE chat IN (SELECT id FROM chats WHERE {allowed.sql}))",
        allowed.values,
    )
