"""The copy of a lens that goes to a team."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.redaction.values import looks_random
from fieldterm.chatlog.store import Archive
from fieldterm.lenses import staleness
from fieldterm.lenses.markup import LensBlock, parse_lens, write_lens
from fieldterm.lenses.record import Lens, Record

_WORD = re.compile(r"[\w+/=-]{6,}")


def redacted_lens(
    archive: Archive, chat: Chat, lens: Lens, members: Sequence[str], team_chat: Chat
) -> Lens:
    """Redact a lens over `chat`, so that it is as fresh over `team_chat` as it is here.

    The digests are made again: those of unredacted text would differ, and could confirm a guess
    at a secret. The brief and the cost stay behind.
    """
    redactor = _redactor_for(archive, lens, members)
    markup = write_lens(
        LensBlock(block.role, _text(redactor, block.text), _sources(redactor, block))
        for block in lens.blocks
    )
    blocks = parse_lens(markup)
    fingerprints, _ = staleness.fingerprint_lens(team_chat, blocks, "", None)
    reviews = staleness.review(chat, lens, grounding=False).blocks
    record = Record(
        chat=team_chat.info.name,
        chat_id=chat.info.id,
        name=lens.name,
        written=lens.record.written,
        model=redactor.text(lens.record.model),
        stats=redactor.value(lens.record.stats),
        extent=lens.record.extent,
        fingerprints=[
            replace(
                fingerprint,
                author=redactor.text(author),
                cited_digest="" if review.changed else fingerprint.cited_digest,
            )
            for fingerprint, author, review in zip(
                fingerprints, staleness.authors_of(lens), reviews, strict=True
            )
        ],
    )
    return Lens(lens.name, markup, blocks, record)


def _text(redactor: Redactor, text: str) -> str:
    # A block with no text might be dropped, which would move the addresses of the others.
    return redactor.text(text).replace("\0", "\ufffd").strip() or "…"


def _sources(redactor: Redactor, block: LensBlock) -> tuple[str, ...]:
    return tuple(_text(redactor, source) for source in block.sources)


def _with_relatives(archive: Archive, chat_ids: Sequence[str]) -> set[str]:
    """The chats, with their parents and sub-agents, any of which may show what a secret is."""
    found = set(chat_ids)
    waiting = list(chat_ids)
    for chat in filter(None, map(archive.get, waiting)):  # The list grows as relatives are found.
        children = (child.id for child in archive.children_of(chat.id))
        for other in {chat.parent, *children} - found:
            if archive.get(other):
                found.add(other)
                waiting.append(other)
    return found


def _redactor_for(archive: Archive, lens: Lens, members: Sequence[str]) -> Redactor:
    """A lens may repeat a secret without the context by which the chat's copy is recognised."""
    redactor = Redactor()
    words = {word for block in lens.blocks for word in _WORD.findall(block.text)}
    suspects = list(filter(looks_random, words))
    if not suspects:
        return redactor
    for chat_id in _with_relatives(archive, members):
        for block in archive.load(chat_id).blocks():
            text = block.text
            if any(word in text for word in suspects):
                redactor.block(block)
    return redactor
