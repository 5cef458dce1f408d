"""Writes the seed of `/continue`: what a new branch is told of the archived chat before it."""

from fieldterm.agent.archive.view import ArchiveView, Section
from fieldterm.agent.templates import prompt
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.errors import FieldtermError
from fieldterm.lenses import drafts
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.markup import LensBlock


def seed_text(view: ArchiveView, chat: Chat, address: str, max_chars: int) -> str:
    """Return the chat up to a block. If that is too long, its earlier part is given as a lens."""
    node, index = chat.locate(address)
    ancestors = chat.branch(node.parent) if node.parent else []
    sections = list(view.sections([*ancestors, *node.blocks[: index + 1]]))
    if sum(len(section.text) for section in sections) <= max_chars:
        text = _join(sections)
    else:
        split = len(sections) - _count_last_that_fit(sections, max_chars // 2)
        summary = _summarise(view, chat, sections[:split], max_chars // 2)
        ending = _join(sections[split:])[-max_chars // 2 :]
        text = f"{prompt('seed_lens', text=summary)}\n\n{ending}"
    return prompt("seed", **view.describe_chat(chat.info), address=address, text=text)


def _join(sections: list[Section]) -> str:
    return "\n\n".join(section.text for section in sections)


def _count_last_that_fit(sections: list[Section], max_chars: int) -> int:
    """Return how many sections at the end fit, but at least one."""
    count = size = 0
    for section in reversed(sections):
        size += len(section.text)
        if size > max_chars:
            break
        count += 1
    return max(1, count)


def _summarise(view: ArchiveView, chat: Chat, sections: list[Section], max_chars: int) -> str:
    blocks = [block for section in sections for block in section.blocks]
    lens = _find_or_draft_lens(view, chat, blocks)
    text = "\n\n".join(f"[{', '.join(block.sources)}] {block.text}" for block in lens)
    text = view.redactor.text(text)
    if len(text) > max_chars:
        text = f"{text[: max_chars // 3]}\n…\n{text[-max_chars * 2 // 3 :]}"
    return text


def _find_or_draft_lens(view: ArchiveView, chat: Chat, blocks: list[Block]) -> list[LensBlock]:
    """Use a saved lens if it covers half of these blocks, but none of it that cites later ones."""
    addresses = {block.address for block in blocks}
    for entry in view.library.lenses(chat.info):
        try:
            lens = view.library.read(chat, entry.name)
        except FieldtermError:
            continue
        usable = []
        covered: set[str] = set()
        for lens_block in dict.fromkeys(lens.blocks):
            cited = {block.address for block in resolve_sources(chat, lens_block.sources).blocks}
            if cited and cited <= addresses:
                usable.append(lens_block)
                covered |= cited
        if 2 * len(covered) >= len(addresses):
            return usable
    return drafts.draft_over(chat, [view.redactor.block(block) for block in blocks], "")
