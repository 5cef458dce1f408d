"""Finding text in a lens that comes from a chat which the lens's readers may not read.

Citations do not settle this. A series may have lost a member, and whoever wrote a lens, person or
model, could look through the whole archive.
"""

import re
from collections.abc import Iterator, Sequence

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import TIERS
from fieldterm.chatlog.store.queries import ChatFilter, Term, TextQuery
from fieldterm.lenses import names, staleness
from fieldterm.lenses.citations import resolve_each
from fieldterm.lenses.details import details_in
from fieldterm.lenses.drafts import DRAFTED
from fieldterm.lenses.drafts.redaction import with_ellipses
from fieldterm.lenses.evidence import Evidence
from fieldterm.lenses.record import Lens

_PHRASE_WORDS = 8
_PHRASE_STEP = 3
_PHRASES_PER_QUERY = 100


def reason_to_hold_back(
    archive: Archive, chat: Chat, lens: Lens, members: list[str], saved: float
) -> str | None:
    """Why a lens, which was last changed at the time `saved`, must not be pushed.

    Text from any chat but its `members` counts, even from a pushed one, which may yet be withdrawn.
    """
    if chat.info.id.startswith(names.SERIES) and _may_have_lost_a_member(chat, lens):
        return "what it cites has changed or gone, so update it first"
    if (index := _block_with_foreign_detail(archive, chat, lens, members)) is not None:
        return f"block {index} has a quotation, code or a path that its chat does not"
    if (index := _block_with_foreign_phrase(archive, lens, members, saved)) is not None:
        return f"block {index} repeats the words of another chat"
    return None


def _may_have_lost_a_member(chat: Chat, lens: Lens) -> bool:
    """A range still resolves when a chat within it has gone, and only its digest shows that."""
    sealed = {fingerprint.sources for fingerprint in lens.record.fingerprints}
    if any(block.sources not in sealed for block in lens.blocks):
        return True
    review = staleness.review(chat, lens, grounding=False)
    return any(block.changed for block in review.blocks) or staleness.has_lost_blocks(chat, lens)


def _block_with_foreign_detail(
    archive: Archive, chat: Chat, lens: Lens, members: Sequence[str]
) -> int | None:
    """This needs no copy of the other chat, so it also finds what a forgotten one said."""
    blocks = list(map(with_ellipses, lens.blocks))
    normalized_texts: dict[str, str] = {}
    missing = {}
    for index, (block, sources) in enumerate(zip(blocks, resolve_each(chat, blocks), strict=True)):
        numbers = {detail.text for detail in details_in(block.text) if detail.kind == "number"}
        ungrounded = Evidence(sources.blocks, normalized_texts).ungrounded(block.text)
        missing[index] = set(ungrounded) - numbers
    for member in members:
        if not any(missing.values()):
            break
        evidence = Evidence(list(archive.load(member).blocks()), {})
        for index, details in missing.items():
            details &= set(evidence.ungrounded(blocks[index].text))
    return next((index for index, details in missing.items() if details), None)


def _block_with_foreign_phrase(
    archive: Archive, lens: Lens, members: list[str], saved: float
) -> int | None:
    text_index = archive.store.text

    def keys(phrases: Sequence[Term], chats: ChatFilter) -> Iterator[int]:
        query = TextQuery(term_groups=[list(phrases)])
        for tier in TIERS:
            yield from (key for _, key in text_index.matches(tier, query, chats, scored=False))

    def is_in_members(phrase: Term) -> bool:
        return next(keys([phrase], ChatFilter(ids=members)), None) is not None

    def is_elsewhere(phrases: Sequence[Term]) -> bool:
        for key in keys(phrases, ChatFilter(excluded_ids=members)):
            [found] = text_index.blocks([key])
            # A chat in which the lens was written, or later read, has its words from the lens.
            if found and found.time <= saved and "<<source:" not in found.block.text:
                return True
        return False

    authors = staleness.authors_of(lens)
    for index, block in enumerate(lens.blocks):
        if authors[index] == DRAFTED:  # A draft reads nothing but the chat under it.
            continue
        phrases = list(_phrases(block.text))
        for start in range(0, len(phrases), _PHRASES_PER_QUERY):
            batch = phrases[start : start + _PHRASES_PER_QUERY]
            if is_elsewhere(batch) and any(
                not is_in_members(phrase) and is_elsewhere([phrase]) for phrase in batch
            ):
                return index
    return None


def _phrases(text: str) -> Iterator[Term]:
    """Overlapping runs of words, such that any run of ten words contains one."""
    words = re.findall(r"\w+", text)
    for start in range(0, len(words) - _PHRASE_WORDS + 1, _PHRASE_STEP):
        yield Term(" ".join(words[start : start + _PHRASE_WORDS]))
