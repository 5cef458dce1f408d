"""Checking a lens against its chat.

A problem, such as a source that does not resolve, stops the lens from being saved. An ungrounded
detail, which is one that the cited text does not contain, is only a warning.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.markup import split_markup
from fieldterm.chatlog.model import Block
from fieldterm.lenses.citations import ResolvedSources, resolve_each
from fieldterm.lenses.evidence import Evidence
from fieldterm.lenses.markup import HEADER_LINE, LensBlock, normalize_markup, parse_lens

_OPENING_MARKERS = ("<<you>>", "<<ai>>", "<<summary>>")


class Ungrounded(Struct, frozen=True):
    """A detail of a lens block that is not in the text which that block cites."""

    block: int
    text: str


class CheckReport(Struct, frozen=True):
    ok: bool
    problems: list[str]
    ungrounded: list[Ungrounded]
    stats: dict[str, str]


def check_lens(chat: Chat, markup: str) -> CheckReport:
    blocks = parse_lens(markup)
    resolved = resolve_each(chat, blocks)
    problems = list(dict.fromkeys(_problems(normalize_markup(markup), resolved)))
    ungrounded = [
        Ungrounded(index, text)
        for index, texts in enumerate(ungrounded_details(blocks, resolved))
        for text in texts
    ]
    return CheckReport(not problems, problems, ungrounded, _stats(chat, blocks, resolved))


def ungrounded_details(
    blocks: Sequence[LensBlock], resolved: Sequence[ResolvedSources]
) -> Iterator[list[str]]:
    """Yield the ungrounded details of each block."""
    normalized_texts: dict[str, str] = {}
    for block, sources in zip(blocks, resolved, strict=True):
        if sources.blocks:
            yield Evidence(sources.blocks, normalized_texts).ungrounded(block.text)
        else:  # Citing nothing is already reported as a problem.
            yield []


def counted_blocks(chat: Chat) -> list[Block]:
    """Return the blocks that the statistic `chatBlocks` counts, by the same rule as Field."""
    if chat.info.source == "series":
        return chat.branch()
    return list(chat.blocks())


def _problems(markup: str, resolved: Sequence[ResolvedSources]) -> Iterator[str]:
    if not resolved:
        yield "the lens has no blocks"
    elif not markup.startswith(_OPENING_MARKERS):
        yield "the lens must begin with <<you>>, <<ai>> or <<summary>>"
    elif not markup.partition(">>")[2].strip():
        yield "the lens has no blocks"
        return
    # These blocks are not unquoted, so a header that the text only mentions is no problem.
    for index, (block, sources) in enumerate(zip(split_markup(markup), resolved, strict=True)):
        if not block.sources:
            yield f"block {index} has no sources: put <<source:FIRST..LAST>> under its marker"
        for line in HEADER_LINE.findall(block.text):
            yield (
                f"block {index} has {line} in its text: a header goes straight under "
                "the marker, with nothing after its >>"
            )
        for source, reason in sources.unresolved.items():
            cause = reason.removeprefix(f"{source}: ")
            yield f"block {index} cites {source}, which does not resolve: {cause}"


def _stats(
    chat: Chat, blocks: Sequence[LensBlock], resolved: Sequence[ResolvedSources]
) -> dict[str, str]:
    """Compute the statistics that Field's records have, with the same keys and as strings."""
    cited = {block.address: block for sources in resolved for block in sources.blocks}
    lens_chars = sum(_utf16_length(block.text) for block in blocks)
    cited_chars = sum(_utf16_length(block.text) for block in cited.values())
    return {
        "blocks": str(len(blocks)),
        "citedBlocks": str(len(cited)),
        "chatBlocks": str(len(counted_blocks(chat))),
        "lensChars": str(lens_chars),
        "citedChars": str(cited_chars),
        "compression": _format_ratio(cited_chars, lens_chars),
    }


def _format_ratio(numerator: int, denominator: int) -> str:
    """Format to one decimal place. Integers are used because halves must round up."""
    if denominator == 0:
        return "0.0"
    tenths = (20 * numerator + denominator) // (2 * denominator)
    return f"{tenths // 10}.{tenths % 10}"


def _utf16_length(text: str) -> int:
    if text.isascii():
        return len(text)
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
