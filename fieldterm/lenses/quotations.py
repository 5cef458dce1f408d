"""Choosing a short quotation for each citation of a lens, for an export's footnotes."""

import re
from collections.abc import Sequence

from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.export.excerpt import Excerpt, Quotation
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.text import one_line
from fieldterm.lenses.citations import resolve_sources

_MAX_QUOTATION_CHARS = 160
_MAX_BLOCKS_COMPARED = 40
_WORD = re.compile(r"\w{3,}")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|\n+")


def quotations_for(
    lens: Excerpt, below: Chat, redactor: Redactor | None
) -> dict[tuple[str, str], Quotation]:
    """Return a quotation for each citation that resolves, keyed as in `Excerpt.quotations`."""
    quotations = {}
    for node in lens.nodes.values():
        for block in node.blocks:
            for source in lens.sources.get(block.address, ()):
                if cited := resolve_sources(below, [source]).blocks:
                    quotations[block.address, source] = _quote(block.text, cited, below, redactor)
    return quotations


def _quote(
    summary: str, cited: Sequence[Block], below: Chat, redactor: Redactor | None
) -> Quotation:
    """Quote the cited sentence that shares the most words with the summary."""
    words = _words(summary)
    spoken = [block for block in cited if block.kind in ("user", "reply", "summary", "queued")]
    candidates = (spoken or cited)[:_MAX_BLOCKS_COMPARED]
    block = max(candidates, key=lambda candidate: len(words & _words(candidate.text)))
    if redactor:  # Before cutting, since half a secret cannot be recognised.
        block = redactor.block(block)
    if block.tool:
        sentence = f"{block.tool.name} {block.tool.gist}"
    else:
        sentence = max(_SENTENCE_BREAK.split(block.text), key=lambda s: len(words & _words(s)))
    time = below.nodes[node_of(block.address)].time
    return Quotation(one_line(sentence, _MAX_QUOTATION_CHARS), block.kind, time, len(cited))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
