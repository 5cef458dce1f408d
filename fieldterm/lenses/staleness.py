"""Finding out whether a lens is stale: the text that it cites has changed, or the chat has grown.

A lens's record makes this possible. It has a fingerprint of each block's cited text, and the
extent of the chat when the lens was written.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b

from fieldterm.chatlog.addresses import AddressError, node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import format_count
from fieldterm.lenses.checks import counted_blocks, ungrounded_details
from fieldterm.lenses.citations import ResolvedSources, resolve_each
from fieldterm.lenses.markup import LensBlock
from fieldterm.lenses.record import HAND_WRITTEN, BlockFingerprint, Extent, Lens, Record

INCIDENTAL_KINDS = frozenset({"context", "status", "thinking"})
"""Blocks of these kinds never make a lens stale. A chat gains them just by being opened again."""
_MAX_COUNT_DIGITS = 17


@dataclass(frozen=True, slots=True)
class BlockReview:
    cited: list[str]
    """The addresses of the blocks that it cites."""
    unresolved: list[str]
    ungrounded: list[str]
    changed: bool
    """Whether the cited text has changed since the block was written."""


@dataclass(frozen=True, slots=True)
class Review:
    stale: bool
    reasons: list[str]
    blocks: list[BlockReview]


def review(chat: Chat, lens: Lens, *, grounding: bool = True) -> Review:
    """Compare a lens with its chat as it is now. `grounding=False` skips the slowest check."""
    resolved = resolve_each(chat, lens.blocks)
    ungrounded: Iterable[list[str]] = [[] for _ in resolved]
    if grounding:
        ungrounded = ungrounded_details(lens.blocks, resolved)
    blocks = []
    for sources, details, fingerprint in zip(
        resolved, ungrounded, _recorded_fingerprints(lens), strict=True
    ):
        cited = [block.address for block in sources.blocks]
        changed = _has_changed(chat, sources, fingerprint)
        blocks.append(BlockReview(cited, list(sources.unresolved), details, changed))

    reasons = []
    for index, block in enumerate(blocks):
        if block.unresolved:
            reasons.append(f"block {index} cites {', '.join(block.unresolved)}, which is not there")
        elif block.changed:
            reasons.append(f"the text that block {index} cites has changed")
    if count := _count_new_blocks(chat, _recorded_extent(chat, lens.record), resolved):
        new_blocks = format_count(count, "new block")
        reasons.append(f"the chat has {new_blocks} since the lens was written")
    return Review(bool(reasons), reasons, blocks)


def fingerprint_lens(
    chat: Chat,
    blocks: Sequence[LensBlock],
    author: str,
    earlier: Lens | None,
    rewritten: Iterable[LensBlock] = (),
) -> tuple[list[BlockFingerprint], Extent]:
    """Return the fingerprints and the extent to record for a new version of a lens.

    A block kept from `earlier` keeps its fingerprint, so saving does not make a stale block fresh.
    """
    resolved = resolve_each(chat, blocks)
    kept = {}
    if earlier:
        kept = dict(zip(earlier.blocks, _recorded_fingerprints(earlier), strict=True))
    for block in rewritten:
        kept.pop(block, None)

    fingerprints = []
    for block, sources in zip(blocks, resolved, strict=True):
        fingerprint = kept.get(block)
        if fingerprint is None:
            block_author = author
            if earlier and block in kept:
                block_author = earlier.record.model or author
            fingerprint = BlockFingerprint(
                _digest([block.text]), block.sources, _cited_digest(sources), block_author
            )
        fingerprints.append(fingerprint)

    if earlier and any(block in kept for block in blocks):
        earlier_extent = _recorded_extent(chat, earlier.record)
        if earlier_extent and _count_new_blocks(chat, earlier_extent, resolved):
            return fingerprints, earlier_extent
    return fingerprints, extent_of(chat)


def extent_of(chat: Chat) -> Extent:
    """Measure how far the chat's current branch goes now."""
    branch = _without_incidental(chat.branch())
    abandoned = len(_abandoned_addresses(chat)) if chat.info.source == "series" else None
    return Extent(_last_address(branch), len(branch), abandoned)


def authors_of(lens: Lens) -> list[str]:
    """Return the author of each block. A block that was added to the file is hand-written."""
    default = HAND_WRITTEN
    if not lens.record.fingerprints and lens.record.model:  # Field records one author for all.
        default = lens.record.model
    return [
        fingerprint.author if fingerprint else default
        for fingerprint in _recorded_fingerprints(lens)
    ]


def uncovered(chat: Chat, lens: Lens) -> set[str]:
    """Return the addresses on the current branch that are new since the lens, and not cited."""
    resolved = resolve_each(chat, lens.blocks)
    cited = _cited_addresses(resolved)
    branch = _without_incidental(chat.branch())
    extent = _recorded_extent(chat, lens.record)
    if extent is None:
        return _addresses(_blocks_after(branch, cited))

    older = _blocks_within(chat, extent, branch)
    growth = _growth_within(chat, extent, older, cited)
    has_unresolved = any(sources.unresolved for sources in resolved)
    # A loss in one place can hide growth in another, so then everything uncited counts as new.
    if has_unresolved or growth > 0 or (growth < 0 and chat.info.source == "series"):
        return _addresses(branch) - cited
    return _addresses(branch) - _addresses(older) - cited


def has_lost_blocks(chat: Chat, lens: Lens) -> bool:
    """Whether blocks have gone since the lens was written, as when a series loses a member."""
    resolved = resolve_each(chat, lens.blocks)
    if any(sources.unresolved for sources in resolved):
        return True
    extent = _recorded_extent(chat, lens.record)
    if extent is None:
        return False
    older = _blocks_within(chat, extent, _without_incidental(chat.branch()))
    return _growth_within(chat, extent, older, _cited_addresses(resolved)) < 0


def _count_new_blocks(
    chat: Chat, extent: Extent | None, resolved: Sequence[ResolvedSources]
) -> int:
    """Count the blocks of the current branch that are new and not yet cited."""
    if extent is None:
        return 0
    branch = _without_incidental(chat.branch())
    cited = _cited_addresses(resolved)
    older = _blocks_within(chat, extent, branch)
    appended = len(_blocks_after(branch, cited | _addresses(older)))
    uncited = len(_addresses(older) - cited)
    inserted = min(_growth_within(chat, extent, older, cited), uncited)
    return appended + max(inserted, 0)


def _growth_within(chat: Chat, extent: Extent, older: list[Block], cited: set[str]) -> int:
    """Count the blocks inserted before the extent's end, less those removed.

    Only a series or a lens can change in the middle like this.
    """
    growth = len(older) - extent.blocks
    if chat.info.source != "series":
        return growth
    # After a member's rewind, the new turn may be no longer than the one that it replaced.
    abandoned = _abandoned_addresses(chat) - _addresses(older)
    if extent.abandoned is None:  # Whoever wrote this record could cite only the current branch.
        return growth + len(abandoned & cited)
    return growth + len(abandoned) - extent.abandoned


def _blocks_within(chat: Chat, extent: Extent, branch: list[Block]) -> list[Block]:
    """Return the blocks that now lead up to the extent's end."""
    try:
        node, index = chat.locate(extent.end)
    except AddressError:
        return branch[: extent.blocks]
    before_node = chat.branch(node.parent) if node.parent else []
    return _without_incidental([*before_node, *node.blocks[: index + 1]])


def _blocks_after(branch: list[Block], addresses: set[str]) -> list[Block]:
    """Return the blocks that follow the last one with any of these addresses."""
    start = len(branch)
    while start > 0 and branch[start - 1].address not in addresses:
        start -= 1
    return branch[start:]


def _recorded_extent(chat: Chat, record: Record) -> Extent | None:
    if record.extent:
        return record.extent
    # Field's records have no extent, but they say how many blocks the chat had.
    count = record.stats.get("chatBlocks", "")
    if not count.isdecimal() or len(count) > _MAX_COUNT_DIGITS:
        return None
    older = counted_blocks(chat)[: int(count)]
    older = _without_incidental(block for block in older if node_of(block.address) in chat.on_head)
    return Extent(_last_address(older), len(older))


def _recorded_fingerprints(lens: Lens) -> list[BlockFingerprint | None]:
    """Find each block's fingerprint in the record.

    A block that was reworded in the file is recognised by its sources, and becomes hand-written.
    """
    recorded = lens.record.fingerprints
    by_content = {(entry.text_digest, entry.sources): entry for entry in recorded}
    cited_digests = {entry.sources: entry.cited_digest for entry in recorded}
    fingerprints = []
    for block in lens.blocks:
        text_digest = _digest([block.text])
        fingerprint = by_content.get((text_digest, block.sources))
        if fingerprint is None and block.sources in cited_digests:
            cited_digest = cited_digests[block.sources]
            fingerprint = BlockFingerprint(text_digest, block.sources, cited_digest, HAND_WRITTEN)
        fingerprints.append(fingerprint)
    return fingerprints


def _has_changed(
    chat: Chat, sources: ResolvedSources, fingerprint: BlockFingerprint | None
) -> bool:
    for block in sources.blocks:
        # The text had only a temporary address. It is still stored there, but has moved.
        if block.dropped and chat.nodes[node_of(block.address)].provisional:
            return True
    return fingerprint is not None and fingerprint.cited_digest != _cited_digest(sources)


def _abandoned_addresses(chat: Chat) -> set[str]:
    nodes = (node for node in chat.nodes.values() if node.id not in chat.on_head)
    return {block.address for node in nodes for block in _without_incidental(node.blocks)}


def _cited_addresses(resolved: Iterable[ResolvedSources]) -> set[str]:
    return {block.address for sources in resolved for block in sources.blocks}


def _addresses(blocks: Iterable[Block]) -> set[str]:
    return {block.address for block in blocks}


def _last_address(blocks: list[Block]) -> str:
    return blocks[-1].address if blocks else ""


def _without_incidental(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if block.kind not in INCIDENTAL_KINDS]


def _cited_digest(sources: ResolvedSources) -> str:
    # Addresses are left out, so that the same text is recognised after it has moved.
    return _digest(block.text for block in sources.blocks)


def _digest(texts: Iterable[str]) -> str:
    digest = blake2b(digest_size=8)
    for text in texts:
        digest.update(text.encode("utf-8", "surrogatepass") + b"\xff")
    return digest.hexdigest()
