"""What a live branch is told of the archived chat that it continues."""

from itertools import accumulate

from fieldterm.agent.archive.view import ArchiveReading
from fieldterm.agent.templates import prompt
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.errors import FieldtermError
from fieldterm.lenses import drafts
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.markup import LensBlock


def seed_text(reading: ArchiveReading, chat: Chat, address: str, room: int) -> str:
    """The path to that block; or if that is over `room` characters, a lens of it and its end."""
    node, index = chat.locate(address)
    path = [*(chat.branch(node.parent) if node.parent else ()), *node.blocks[: index + 1]]
    sections = list(reading.sections(path))
    texts = [text for _, text in sections]
    if sum(map(len, texts)) > room:
        sizes = accumulate(map(len, reversed(texts)))
        start = len(texts) - max(1, sum(size <= room // 2 for size in sizes))
        earlier = [block for group, _ in sections[:start] for block in group]
        lens = (f"[{', '.join(b.sources)}] {b.text}" for b in _lens_of(reading, chat, earlier))
        told = reading.redactor.text("\n\n".join(lens))
        if len(told) > room // 2:
            told = f"{told[: room // 6]}\n…\n{told[-room // 3 :]}"
        texts = [prompt("seed_lens", text=told), "\n\n".join(texts[start:])[-room // 2 :]]
    about = reading.about(chat.info)
    return prompt("seed", **about, address=address, text="\n\n".join(texts))


def _lens_of(reading: ArchiveReading, chat: Chat, blocks: list[Block]) -> list[LensBlock]:
    """One that is there and covers half of these; or else a draft. Nothing later is given away."""
    addresses = {block.address for block in blocks}
    for entry in reading.library.lenses(chat.info):
        try:
            lens = reading.library.read(chat, entry.name)
        except FieldtermError:
            continue
        cited = {
            b: {c.address for c in resolve_sources(chat, b.sources).blocks} for b in lens.blocks
        }
        within = {block: found for block, found in cited.items() if found and found <= addresses}
        if 2 * len(set().union(*within.values())) >= len(addresses):
            return list(within)
    return drafts.draft_over(chat, list(map(reading.redactor.block, blocks)), "")
