"""Noticing that what a lens cites has changed, or that the chat has grown past it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b

from fieldterm.chatlog.addresses import AddressError, node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import counted
from fieldterm.lenses.checking import ungrounded_details
from fieldterm.lenses.citations import Citation, follow
from fieldterm.lenses.markup import LensBlock
from fieldterm.lenses.record import HAND_WRITTEN, Extent, Lens, Record, Seal

# More of these is no news: a chat gains them just by being opened again.
INCIDENTAL = frozenset({"context", "status", "thinking"})


@dataclass(frozen=True, slots=True)
class BlockReview:
    cited: list[str]
    """The addresses that its sources stand for."""
    unresolved: list[str]
    ungrounded: list[str]
    changed: bool
    """The cited text is not what it was when the block was written."""


@dataclass(frozen=True, slots=True)
class Review:
    stale: bool
    reasons: list[str]
    blocks: list[BlockReview]


def review(chat: Chat, lens: Lens, *, grounding: bool = True) -> Review:
    citations = [follow(chat, block.sources) for block in lens.blocks]
    warnings = ungrounded_details(lens.blocks, citations) if grounding else ([] for _ in citations)
    blocks = [
        BlockReview(
            [block.address for block in citation.blocks],
            list(citation.unresolved),
            ungrounded,
            _has_changed(chat, citation, seal),
        )
        for citation, ungrounded, seal in zip(citations, warnings, _seals_of(lens), strict=True)
    ]
    reasons = []
    for index, block in enumerate(blocks):
        if block.unresolved:
            reasons.append(f"block {index} cites {', '.join(block.unresolved)}, which is not there")
        elif block.changed:
            reasons.append(f"the text that block {index} cites has changed")
    if grown := _growth(chat, _recorded_extent(chat, lens.record), citations):
        reasons.append(f"the chat has {counted(grown, 'new block')} since the lens was written")
    return Review(bool(reasons), reasons, blocks)


def seal_lens(
    chat: Chat, blocks: Sequence[LensBlock], by: str, earlier: Lens | None
) -> tuple[list[Seal], Extent]:
    """What to record. Whatever is kept from `earlier` stays as stale as it was."""
    citations = [follow(chat, block.sources) for block in blocks]
    kept = dict(zip(earlier.blocks, _seals_of(earlier), strict=True)) if earlier else {}
    seals = []
    for block, citation in zip(blocks, citations, strict=True):
        seal = kept.get(block)
        if seal is None:
            author = (earlier.record.model or by) if earlier and block in kept else by
            seal = Seal(_digest([block.text]), block.sources, _cited_digest(citation), author)
        seals.append(seal)
    if earlier and not kept.keys().isdisjoint(blocks):
        extent = _recorded_extent(chat, earlier.record)
        if extent and _growth(chat, extent, citations):
            return seals, extent
    return seals, extent_of(chat)


def extent_of(chat: Chat) -> Extent:
    branch = _substance(chat.branch())
    return Extent(branch[-1].address if branch else "", len(branch))


def authors_of(lens: Lens) -> list[str]:
    """Who wrote each block. One that was added on disk is a person's."""
    unknown = HAND_WRITTEN if lens.record.seals else lens.record.model or HAND_WRITTEN
    return [seal.by if seal else unknown for seal in _seals_of(lens)]


def uncovered(chat: Chat, lens: Lens) -> set[str]:
    """The addresses on the current branch that are new since the lens, and not cited."""
    citations = [follow(chat, block.sources) for block in lens.blocks]
    cited = {block.address for citation in citations for block in citation.blocks}
    extent, branch = _recorded_extent(chat, lens.record), _substance(chat.branch())
    if extent is None:
        last = max((at for at, block in enumerate(branch) if block.address in cited), default=-1)
        return {block.address for block in branch[last + 1 :]}
    older = _older(chat, extent, branch)
    new = {block.address for block in branch} - {block.address for block in older}
    if len(older) > extent.blocks:  # It has grown in the middle, as a series or a lens can.
        new |= {block.address for block in older}
    return new - cited


def _older(chat: Chat, extent: Extent, branch: list[Block]) -> list[Block]:
    try:
        node, index = chat.locate(extent.end)
    except AddressError:
        return branch[: extent.blocks]
    above = chat.branch(node.parent) if node.parent else []
    return _substance([*above, *node.blocks[: index + 1]])


def _seals_of(lens: Lens) -> list[Seal | None]:
    """Each block's seal. One reworded on disk is known by its sources, and is now a person's."""
    exact = {(seal.text, seal.sources): seal for seal in lens.record.seals}
    cited = {seal.sources: seal.cited for seal in lens.record.seals}
    seals = []
    for block in lens.blocks:
        text = _digest([block.text])
        seal = exact.get((text, block.sources))
        if seal is None and block.sources in cited:
            seal = Seal(text, block.sources, cited[block.sources], HAND_WRITTEN)
        seals.append(seal)
    return seals


def _has_changed(chat: Chat, citation: Citation, seal: Seal | None) -> bool:
    # The archive keeps text that had only a temporary address, but that text has moved on.
    if any(b.dropped and chat.nodes[node_of(b.address)].provisional for b in citation.blocks):
        return True
    return seal is not None and seal.cited != _cited_digest(citation)


def _recorded_extent(chat: Chat, record: Record) -> Extent | None:
    """Field's records have no extent, but they count the chat's blocks."""
    then = record.stats.get("chatBlocks", "")
    if record.extent or not (then.isdecimal() and len(then) < 18):
        return record.extent
    older = list(chat.blocks())[: int(then)]
    older = _substance(block for block in older if node_of(block.address) in chat.on_head)
    return Extent(older[-1].address if older else "", len(older))


def _growth(chat: Chat, extent: Extent | None, citations: Sequence[Citation]) -> int:
    """How many blocks of the current branch are new and not yet covered."""
    if extent is None:
        return 0
    branch = _substance(chat.branch())
    cited = {block.address for citation in citations for block in citation.blocks}
    older = _older(chat, extent, branch)
    seen = cited.union(block.address for block in older)
    after = next((n for n, block in enumerate(reversed(branch)) if block.address in seen), None)
    # A series also grows in the middle.
    within = min(len(older) - extent.blocks, sum(block.address not in cited for block in older))
    return (len(branch) if after is None else after) + max(within, 0)


def _substance(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if block.kind not in INCIDENTAL]


def _cited_digest(citation: Citation) -> str:
    # Of the text alone, so that the same text can be recognised at another address.
    return _digest(block.text for block in citation.blocks)


def _digest(texts: Iterable[str]) -> str:
    digest = blake2b(digest_size=8)
    for text in texts:
        digest.update(text.encode("utf-8", "surrogatepass") + b"\xff")
    return digest.hexdigest()
