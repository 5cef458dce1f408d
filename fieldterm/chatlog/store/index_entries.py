"""The text and the tags under which each block is entered in the full-text indexes.

The indexes hold no text of their own, and can be rebuilt from the chunks.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal

from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.text import without_colour_codes

Tier = Literal["prose", "detail"]
"""Each tier has an index of its own. Prose is what people and models said, and is indexed first.
Detail is the rest, such as tool calls and thinking."""

IndexEntry = tuple[int, str, str]
"""A block's position in its chunk, its searchable text, and its tags."""

TIERS: tuple[Tier, ...] = ("prose", "detail")
PROSE_KINDS = frozenset({"user", "reply", "summary", "queued"})
BLOCKS_PER_CHUNK = 1 << 20
"""No more blocks of one chunk than this are indexed."""
TAG_MARK = "\uf8f0"
"""This private-use character begins each tag, so that no typed word matches one."""

# In scripts written without spaces, each character is indexed as a word, and found as a phrase.
_UNSPACED_TEXT = (
    "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U0002ffff]+"
)
# In UTF-8, each of those characters starts with 0xE0, or with a byte from 0xE3 on.
_OTHER_BYTES = bytes([*range(0xE0), 0xE1, 0xE2])


def index_entries(nodes: Iterable[Node], tier: Tier) -> Iterator[IndexEntry]:
    """An entry for each block of a chunk that belongs to this tier."""
    wants_prose = tier == "prose"
    blocks = (block for node in nodes for block in node.blocks)
    for position, block in enumerate(blocks):
        is_prose = block.kind in PROSE_KINDS
        if is_prose == wants_prose and position < BLOCKS_PER_CHUNK:
            yield position, searchable(block.text), _tags(block)


def searchable(text: str) -> str:
    """The text as it is indexed.

    Entries are deleted by their text, so a change to this function needs the indexes rebuilt.
    """
    text = without_colour_codes(text)
    # Deleting bytes is much quicker than the pattern, and most text has only arrows or dashes.
    if text.isascii() or not text.encode(errors="replace").translate(None, _OTHER_BYTES):
        return text
    return re.sub(_UNSPACED_TEXT, lambda run: f" {' '.join(run[0])} ", text)


@lru_cache(maxsize=1024)
def tag(key: str, value: str = "") -> str:
    """The single word that stands in the index for a property such as `kind:user`."""
    return f"{TAG_MARK}{key}{value.lower().encode().hex()}"


def _tags(block: Block) -> str:
    tags = tag("kind", block.kind)
    if block.tool:
        tags += f" {tag('tool', block.tool.name)}"
        for call in block.tool.calls:
            tags += f" {tag('tool', call.name)}"
    if block.failed:
        tags += f" {tag('failed')}"
    return tags
