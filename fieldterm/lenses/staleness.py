"""Noticing that what a lens cites has changed, or that the chat has grown past it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b

from fieldterm.chatlog.addresses import AddressError, node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import format_count
from fieldterm.lenses.checks import counted_blocks, ungrounded_details
from fieldterm.lenses.citations import ResolvedSources, resolve_sources
from fieldterm.lenses.markup import LensBlock
from fieldterm.lenses.record import HAND_WRITTEN, BlockFingerprint, Extent, Lens, Record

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
    citations = [resolve_sources(chat, block.sources) for block in lens.blocks]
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
        reasons.append(
            f"the chat has {format_count(grown, 'new block')} since the lens was written"
        )
    return Review(bool(reasons), reasons, blocks)


def seal_lens(
    chat: Chat,
    blocks: Sequence[LensBlock],
    by: str,
    earlier: Lens | None,
    rewritten: Iterable[LensBlock] = (),
) -> tuple[list[BlockFingerprint], Extent]:
    """What to record. Whatever is kept from `earlier` stays as stale as it was."""
    citations = [resolve_sources(chat, block.sources) for block in blocks]
    kept = dict(zip(earlier.blocks, _seals_of(earlier), strict=True)) if earlier else {}
    for block in rewritten:
        kept.pop(block, None)
    seals = []
    for block, citation in zip(blocks, citations, strict=True):
        seal = kept.get(block)
        if seal is None:
            author = (earlier.record.model or by) if earlier and block in kept else by
            seal = BlockFingerprint(
                _digest([block.text]), block.sources, _cited_digest(citation), author
            )
        seals.append(seal)
    if earlier and not kept.keys().isdisjoint(blocks):
        extent = _recorded_extent(chat, earlier.record)
        if extent and _growth(chat, extent, citations):
            return seals, extent
    return seals, extent_of(chat)


def extent_of(chat: Chat) -> Extent:
    branch = _substance(chat.branch())
    abandoned = len(_abandoned(chat)) if chat.info.source == "series" else None
    return Extent(branch[-1].address if branch else "", len(branch), abandoned)


def authors_of(lens: Lens) -> list[str]:
    """Who wrote each block. One that was added on disk is a person's."""
    unknown = HAND_WRITTEN if lens.record.seals else lens.record.model or HAND_WRITTEN
    return [seal.by if seal else unknown for seal in _seals_of(lens)]


def uncovered(chat: Chat, lens: Lens) -> set[str]:
    """The addresses on the current branch that are new since the lens, and not cited."""
    citations = [resolve_sources(chat, block.sources) for block in lens.blocks]
    cited = {block.address for citation in citations for block in citation.blocks}
    extent, branch = _recorded_extent(chat, lens.record), _substance(chat.branch())
    if extent is None:
        last = max((at for at, block in enumerate(branch) if block.address in cited), default=-1)
        return {block.address for block in branch[last + 1 :]}
    older = _older(chat, extent, branch)
    new = {block.address for block in branch} - {block.address for block in older}
    # A loss in one place can hide growth in another, and leaves a citation's other end uncovered.
    has_lost = any(citation.unresolved for citation in citations)
    growth = _growth_within(chat, extent, older, cited)
    if has_lost or growth > 0 or (growth < 0 and chat.info.source == "series"):
        return {block.address for block in branch} - cited
    return new - cited


def has_lost_blocks(chat: Chat, lens: Lens) -> bool:
    """Whether the chat no longer has all that it had, as when a member of a series is forgotten."""
    citations = [resolve_sources(chat, block.sources) for block in lens.blocks]
    if any(citation.unresolved for citation in citations):
        return True
    extent = _recorded_extent(chat, lens.record)
    if extent is None:
        return False
    cited = {block.address for citation in citations for block in citation.blocks}
    return _growth_within(chat, extent, _older(chat, extent, _substance(chat.branch())), cited) < 0


def _growth_within(chat: Chat, extent: Extent, older: list[Block], cited: set[str]) -> int:
    """How many blocks have come before the extent's end, as they can in a series or a lens."""
    growth = len(older) - extent.blocks
    if chat.info.source != "series":
        return growth
    # After a member's rewind, the new turn may be no longer than the one that it replaced.
    abandoned = _abandoned(chat).difference(block.address for block in older)
    if extent.abandoned is None:  # Whoever wrote this record could cite only the current branch.
        return growth + len(abandoned & cited)
    return growth + len(abandoned) - extent.abandoned


def _abandoned(chat: Chat) -> set[str]:
    nodes = (node for node in chat.nodes.values() if node.id not in chat.on_head)
    return {block.address for node in nodes for block in _substance(node.blocks)}


def _older(chat: Chat, extent: Extent, branch: list[Block]) -> list[Block]:
    try:
        node, index = chat.locate(extent.end)
    except AddressError:
        return branch[: extent.blocks]
    above = chat.branch(node.parent) if node.parent else []
    return _substance([*above, *node.blocks[: index + 1]])


def _seals_of(lens: Lens) -> list[BlockFingerprint | None]:
    """Each block's seal. One reworded on disk is known by its sources, and is now a person's."""
    exact = {(seal.text, seal.sources): seal for seal in lens.record.seals}
    cited = {seal.sources: seal.cited for seal in lens.record.seals}
    seals = []
    for block in lens.blocks:
        text = _digest([block.text])
        seal = exact.get((text, block.sources))
        if seal is None and block.sources in cited:
            seal = BlockFingerprint(text, block.sources, cited[block.sources], HAND_WRITTEN)
        seals.append(seal)
    return seals


def _has_changed(chat: Chat, citation: ResolvedSources, seal: BlockFingerprint | None) -> bool:
    # The archive keeps text that had only a temporary address, but that text has moved on.
    if any(b.dropped and chat.nodes[node_of(b.address)].provisional for b in citation.blocks):
        return True
    return seal is not None and seal.cited != _cited_digest(citation)


def _recorded_extent(chat: Chat, record: Record) -> Extent | None:
    """Field's records have no extent, but they count the chat's blocks."""
    then = record.stats.get("chatBlocks", "")
    if record.extent or not (then.isdecimal() and len(then) < 18):
        return record.extent
    older = counted_blocks(chat)[: int(then)]
    older = _substance(block for block in older if node_of(block.address) in chat.on_head)
    return Extent(older[-1].address if older else "", len(older))


def _growth(chat: Chat, extent: Extent | None, citations: Sequence[ResolvedSources]) -> int:
    """How many blocks of the current branch are new and not yet covered."""
    if extent is None:
        return 0
    branch = _substance(chat.branch())
    cited = {block.address for citation in citations for block in citation.blocks}
    older = _older(chat, extent, branch)
    seen = cited.union(block.address for block in older)
    after = next((n for n, block in enumerate(reversed(branch)) if block.address in seen), None)
    uncited = sum(block.address not in cited for block in older)
    within = min(_growth_within(chat, extent, older, cited), uncited)
    return (len(branch) if after is None else after) + max(within, 0)


def _substance(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if block.kind not in INCIDENTAL]


def _cited_digest(citation: ResolvedSources) -> str:
    # Of the text alone, so that the same text can be recognised at another address.
    return _digest(block.text for block in citation.blocks)


def _digest(texts: Iterable[str]) -> str:
    digest = blake2b(digest_size=8)
    for text in texts:
        digest.update(text.encode("utf-8", "surrogatepass") + b"\xff")
    return digest.hexdigest()
