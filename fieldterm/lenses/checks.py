"""Checking a lens against its chat. A problem refuses it; an ungrounded detail is a warning."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.markup import split_markup
from fieldterm.chatlog.model import Block
from fieldterm.lenses.citations import ResolvedSources, resolve_sources
from fieldterm.lenses.evidence import Evidence
from fieldterm.lenses.markup import HEADER_LINE, LensBlock, normalize_markup, parse_lens

_OPENINGS = ("<<you>>", "<<ai>>", "<<summary>>")


class Ungrounded(Struct, frozen=True):
    block: int
    text: str


class CheckReport(Struct, frozen=True):
    ok: bool
    problems: list[str]
    ungrounded: list[Ungrounded]
    stats: dict[str, str]


def check_lens(chat: Chat, markup: str) -> CheckReport:
    blocks = parse_lens(markup)
    citations = [resolve_sources(chat, block.sources) for block in blocks]
    problems = list(dict.fromkeys(_problems(normalize_markup(markup), citations)))
    ungrounded = [
        Ungrounded(index, text)
        for index, texts in enumerate(ungrounded_details(blocks, citations))
        for text in texts
    ]
    return CheckReport(not problems, problems, ungrounded, _stats(chat, blocks, citations))


def ungrounded_details(
    blocks: Sequence[LensBlock], citations: Sequence[ResolvedSources]
) -> Iterator[list[str]]:
    """For each block. One that cites nothing has a problem already, and gets no warnings."""
    folds: dict[str, str] = {}
    for block, citation in zip(blocks, citations, strict=True):
        yield Evidence(citation.blocks, folds).ungrounded(block.text) if citation.blocks else []


def counted_blocks(chat: Chat) -> list[Block]:
    """What `chatBlocks` counts, as in Field: all branches, but only the current one of a series."""
    return chat.branch() if chat.info.source == "series" else list(chat.blocks())


def _problems(markup: str, citations: Sequence[ResolvedSources]) -> Iterator[str]:
    if not citations:
        yield "the lens has no blocks"
    elif not markup.startswith(_OPENINGS):
        yield "the lens must begin with <<you>>, <<ai>> or <<summary>>"
    elif not markup.partition(">>")[2].strip():
        yield "the lens has no blocks"
        return
    # Still quoted here, so that a header which is only being talked about passes.
    for index, (block, citation) in enumerate(zip(split_markup(markup), citations, strict=True)):
        if not block.sources:
            yield f"block {index} has no sources: put <<source:FIRST..LAST>> under its marker"
        for line in HEADER_LINE.findall(block.text):
            yield (
                f"block {index} has {line} in its text: a header goes straight under "
                "the marker, with nothing after its >>"
            )
        for item, reason in citation.unresolved.items():
            why = reason.removeprefix(f"{item}: ")
            yield f"block {index} cites {item}, which does not resolve: {why}"


def _stats(
    chat: Chat, blocks: Sequence[LensBlock], citations: Sequence[ResolvedSources]
) -> dict[str, str]:
    cited: dict[str, Block] = {b.address: b for citation in citations for b in citation.blocks}
    lens_chars = sum(_utf16_length(block.text) for block in blocks)
    cited_chars = sum(_utf16_length(block.text) for block in cited.values())
    # In whole numbers, since halves round up and a float's may not.
    tenths = (20 * cited_chars + lens_chars) // (2 * lens_chars) if lens_chars else 0
    return {
        "blocks": str(len(blocks)),
        "citedBlocks": str(len(cited)),
        "chatBlocks": str(len(counted_blocks(chat))),
        "lensChars": str(lens_chars),
        "citedChars": str(cited_chars),
        "compression": f"{tenths // 10}.{tenths % 10}",
    }


def _utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2
