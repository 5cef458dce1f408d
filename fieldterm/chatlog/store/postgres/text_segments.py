"""Makes the rows of the full-text index. `migrations/001_40_text.sql` explains segments.

A block is stored as its words, each with a space on both sides. A word, a phrase or a prefix is
then a substring, and needs none of PostgreSQL's parsing, which splits text differently from FTS5.
"""

from collections.abc import Iterable, Iterator, Sequence

from fieldterm.chatlog.store import chunks
from fieldterm.chatlog.store.index_entries import TIERS, IndexEntry, Tier, index_entries
from fieldterm.chatlog.store.postgres.connection import Connection, Row
from fieldterm.chatlog.store.postgres.words import indexed_words
from fieldterm.chatlog.store.records import PackedChunk

WORDS_PER_SEGMENT: dict[Tier, int] = {"prose": 400, "detail": 2000}
"""A segment takes no more blocks once it has this many words. Short ones are quicker to search and
slower to write. Prose is searched first, and is a small part of the text."""
TOO_MANY_WORDS = "*"
"""The only lexeme of a segment whose words do not fit in a tsvector. Every query matches it."""
_MAX_TSVECTOR_BYTES = 500_000
_MAX_LEXEME_BYTES = 64
_SEGMENTS_PER_STATEMENT = 32
_INSERT = (
    "INSERT INTO text_segments (slot, project, tier, first_position, block_count, word_count,"
    " positions, lengths, blocks, words) VALUES "
)
# The words are sent as UTF-8 bytes, which spares the client from decoding and encoding them.
_ROW = (
    "(%s, %s, %s, %s, %s, %s, %s::integer[], %s::integer[],"
    " string_to_array(convert_from(%s, 'UTF8'), '/'),"
    " array_to_tsvector(string_to_array(convert_from(%s, 'UTF8'), ' ')))"
)


def spaced(words: Sequence[bytes]) -> bytes:
    return b" " + b"  ".join(words) + b" "


def lexeme(word: bytes) -> bytes:
    """What stands for a word in the GIN index, which cannot hold very long ones."""
    return word[:_MAX_LEXEME_BYTES].decode(errors="ignore").encode()


def add_chunk(db: Connection, slot: int, project: str, chunk: PackedChunk) -> None:
    """Index both tiers of a chunk. This takes no round trip, as its statements are deferred."""
    nodes = chunks.unpack_for_reading(chunk)
    for tier in TIERS:
        _add_entries(db, slot, project, tier, index_entries(nodes, tier))


def _add_entries(
    db: Connection, slot: int, project: str, tier: Tier, entries: Iterable[IndexEntry]
) -> None:
    segments = _segments(entries, WORDS_PER_SEGMENT[tier])
    rows = [(slot, project, tier, *_columns(blocks)) for blocks in segments]
    for start in range(0, len(rows), _SEGMENTS_PER_STATEMENT):
        batch = rows[start : start + _SEGMENTS_PER_STATEMENT]
        values = [value for row in batch for value in row]
        db.defer(_INSERT + ", ".join([_ROW] * len(batch)), values)


def _segments(entries: Iterable[IndexEntry], max_words: int) -> Iterator[dict[int, list[bytes]]]:
    """For each segment, the words and tags of its blocks by their positions."""
    blocks = {}
    word_count = 0
    for position, text, tags in entries:
        blocks[position] = indexed_words(text) + tags.encode().split()
        word_count += len(blocks[position])
        if word_count >= max_words:
            yield blocks
            blocks, word_count = {}, 0
    if blocks:
        yield blocks


def _columns(blocks: dict[int, list[bytes]]) -> Row:
    positions = list(blocks)
    lengths = [len(words) for words in blocks.values()]
    texts = b"/".join(spaced(words) for words in blocks.values())
    counts = len(positions), sum(lengths)
    return positions[0], *counts, _array(positions), _array(lengths), texts, _lexemes(blocks)


def _array(numbers: list[int]) -> str:
    """An array as text, which is much quicker to make than psycopg's form of a list."""
    return f"{{{','.join(map(str, numbers))}}}"


def _lexemes(blocks: dict[int, list[bytes]]) -> bytes:
    words: set[bytes] = set().union(*blocks.values())
    if max(map(len, words)) > _MAX_LEXEME_BYTES:
        words = {word if len(word) <= _MAX_LEXEME_BYTES else lexeme(word) for word in words}
    lexemes = b" ".join(words)
    return lexemes if len(lexemes) <= _MAX_TSVECTOR_BYTES else TOO_MANY_WORDS.encode()
