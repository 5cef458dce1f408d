"""The full-text indexes. They hold no text, and can be rebuilt from the chunks.

A row id is a chunk's *slot* and the block's place in that chunk. Slots fall as time rises, so a
match is met newest first and a search for a common word can stop early.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal

from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.text import without_colour_codes

Tier = Literal["prose", "detail"]
"""Prose is what people and models said. Detail is the rest, and is indexed afterwards."""

TIERS: tuple[Tier, ...] = ("prose", "detail")
PROSE_KINDS = frozenset({"user", "reply", "summary", "queued"})
PLACE_BITS = 20
TOKENIZER = "unicode61 remove_diacritics 2"
Row = tuple[int, str, str]

# Scripts written without spaces: each character is indexed as a word, and found as a phrase.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
UNSPACED += "\uff66-\uff9f\U00020000-\U0002ffff"
TAG_MARK = "\uf8f0"
"""A private-use character begins each tag, so that no typed word matches one."""


def create_text_indexes(db: sqlite3.Connection) -> None:
    for tier in TIERS:
        db.execute(
            f"CREATE VIRTUAL TABLE {tier}"
            f" USING fts5(text, tags, content='', tokenize='{TOKENIZER}')"
        )
        # Fewer, larger segments while indexing: much less merging than with the 1 MB default.
        db.execute(f"INSERT INTO {tier} ({tier}, rank) VALUES ('hashsize', {32 << 20})")
        db.execute(f"INSERT INTO {tier} ({tier}, rank) VALUES ('automerge', 8)")


def slot_near(time: float) -> int:
    return (2**33 - int(min(max(time, 0), 2**33))) // 16


def searchable(text: str) -> str:
    """The text as it is indexed. Rows are deleted by their text: a change here needs a rebuild."""
    text = without_colour_codes(text)
    if text.isascii():
        return text
    return re.sub(f"[{UNSPACED}]+", lambda run: f" {' '.join(run[0])} ", text)


@lru_cache(maxsize=1024)
def tag(key: str, value: str = "") -> str:
    return f"{TAG_MARK}{key}{value.lower().encode().hex()}"


def _tags(block: Block) -> str:
    tags = tag("kind", block.kind)
    if block.tool:
        for name in (block.tool.name, *(call.name for call in block.tool.calls)):
            tags += f" {tag('tool', name)}"
    return f"{tags} {tag('failed')}" if block.failed else tags


def entries(nodes: Iterable[Node], tier: Tier) -> Iterator[Row]:
    """`(place in the chunk, text, tags)` for each block of this tier."""
    prose = tier == "prose"
    for place, block in enumerate(block for node in nodes for block in node.blocks):
        if (block.kind in PROSE_KINDS) == prose and not place >> PLACE_BITS:
            yield place, searchable(block.text), _tags(block)


def add(db: sqlite3.Connection, tier: Tier, slot: int, rows: Iterable[Row]) -> None:
    db.executemany(
        f"INSERT INTO {tier} (rowid, text, tags) VALUES (?, ?, ?)",
        (((slot << PLACE_BITS) + place, text, tags) for place, text, tags in rows),
    )


def remove(db: sqlite3.Connection, tier: Tier, slot: int, rows: Iterable[Row]) -> None:
    db.executemany(
        f"INSERT INTO {tier} ({tier}, rowid, text, tags) VALUES ('delete', ?, ?, ?)",
        (((slot << PLACE_BITS) + place, text, tags) for place, text, tags in rows),
    )


def remove_chunk(db: sqlite3.Connection, slot: int, nodes: list[Node]) -> None:
    remove(db, "prose", slot, entries(nodes, "prose"))
    if not db.execute("DELETE FROM unindexed WHERE slot = ?", (slot,)).rowcount:
        remove(db, "detail", slot, entries(nodes, "detail"))
