"""Plain-text views of a chat, for commands and models. Every block is headed by its address."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from fieldterm.chatlog.addresses import join_range, node_of
from fieldterm.chatlog.branches import side_branches
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.dialogue import (
    Dialogue,
    TodoList,
    dialogue_gist,
    dialogue_label,
    dialogue_text,
)
from fieldterm.chatlog.model import Block, ChatInfo, Image
from fieldterm.chatlog.rounds import fold_rounds, format_duration, format_round
from fieldterm.chatlog.sources.dialogue import DialogueFinder, awaits_person
from fieldterm.chatlog.text import (
    display_text,
    escape_controls,
    format_count,
    one_line,
    without_colour_codes,
)

PAGE_CHARS = 24_000
_CLIPPED_AT = 400
_CLIPPED_KINDS = ("tool", "thinking", "context")
_OUTLINE_WIDTH = 110
_LOOKS_LIKE_A_HEADING = re.compile(r"^(?=\[[^\]\n]+\.b\d+\])", re.MULTILINE)
FindChat = Callable[[str], ChatInfo | None]


class Page(Struct, frozen=True):
    text: str
    next: str | None
    """The range that is left to read."""


def iso_time(time: float) -> str | None:
    try:
        return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if time else None
    except (ValueError, OverflowError, OSError):
        return None


def local_time(time: float, form: str = "%Y-%m-%d") -> str:
    try:
        return datetime.fromtimestamp(time).strftime(form) if time else ""
    except (ValueError, OverflowError, OSError):
        return ""


def format_chat_counts(info: ChatInfo) -> str:
    parts = [format_count(info.user_turns, "turn")]
    parts += [format_count(info.tool_calls, "tool call")] if info.tool_calls else []
    parts += [format_count(info.branches, "branch", "branches")] if info.branches > 1 else []
    parts += ["source deleted, kept in the archive"] if info.source_gone else []
    return " · ".join(parts)


def block_label(block: Block, dialogue: Dialogue | None = None) -> str:
    parts: list[str] = [block.kind]
    if dialogue:
        parts = [*dialogue_label(dialogue)]
    elif tool := block.tool:
        parts += [one_line(tool.name, 60), *([format_duration(tool.ms)] if tool.ms else [])]
        parts += ["failed"] if block.failed else []
    return " · ".join([*parts, *(["no longer in the source"] if block.dropped else [])])


def image_label(image: Image) -> str:
    return f"image: {one_line(image.caption or image.media_type or 'not available', 100)}"


def address_range(blocks: Sequence[Block]) -> str:
    return join_range(blocks[0].address, blocks[-1].address)


def outline(chat: Chat, find_chat: FindChat) -> str:
    """A line for each block or round: the current branch, and then the others."""
    lines = [_title(chat), "", *_branch_outline(chat.branch(), find_chat)]
    for start, blocks in side_branches(chat):
        while start and not chat.nodes[start].blocks:
            start = chat.nodes[start].parent
        origin = f"after {chat.nodes[start].blocks[-1].address}" if start else "from the start"
        lines += ["", f"Abandoned branch, {origin}:", *_branch_outline(blocks, find_chat)]
    return "\n".join(lines)


def read(
    chat: Chat,
    find_chat: FindChat,
    span: str | None = None,
    *,
    full: bool = False,
    page_chars: int | None = PAGE_CHARS,
) -> Page:
    """A range, or the current branch. `full` unfolds rounds and clips nothing."""
    blocks = chat.resolve(span) if span else chat.branch()
    full = full or (span is not None and len(blocks) == 1)
    sections, size = [_title(chat)], 0
    if blocks and node_of(blocks[-1].address) not in chat.on_head:
        sections.append("This is on an abandoned branch.")
    elif not blocks:
        sections.append("The current branch is empty. `outline` shows the other branches.")
    # What a call says can depend on blocks outside the range, such as a to-do item's name.
    branch = chat.branch(chat.tip_through(node_of(blocks[-1].address))) if span else blocks
    dialogues, places = DialogueFinder(branch), {b.address: place for place, b in enumerate(branch)}
    for start, stop in ((i, i + 1) for i in range(len(blocks))) if full else fold_rounds(blocks):
        place = places.get(blocks[start].address)
        dialogue = None if place is None else dialogues.at(place, place + stop - start)
        text = _section(blocks[start:stop], dialogue, find_chat, full)
        if page_chars and size and size + len(text) > page_chars:
            return Page("\n\n".join(sections), address_range(blocks[start:]))
        sections.append(text)
        size += len(text)
    return Page("\n\n".join(sections), None)


def format_section(group: Sequence[Block], find_chat: FindChat, full: bool) -> str:
    """One block, or one folded round, out of its context. A round shows none of its text."""
    return _section(group, _lone_dialogue(group), find_chat, full)


def outline_lines(blocks: list[Block], find_chat: FindChat) -> Iterator[str]:
    """Out of their context, like `section`."""
    for start, stop in fold_rounds(blocks):
        group = blocks[start:stop]
        yield from _outline_entry(group, _lone_dialogue(group), find_chat)


def _lone_dialogue(group: Sequence[Block]) -> Dialogue | None:
    return DialogueFinder(group).at(0, 1) if len(group) == 1 and awaits_person(group[0]) else None


def _section(
    group: Sequence[Block], dialogue: Dialogue | None, find_chat: FindChat, full: bool
) -> str:
    if len(group) == 1:
        lines = _block_lines(group[0], dialogue, full)
    else:
        lines = [_round_heading(group)]
        if isinstance(dialogue, TodoList) and dialogue.is_new:
            lines += [" · ".join(dialogue_label(dialogue)), _quoted(dialogue_text(dialogue))]
        elif dialogue:
            lines.append(_with_gist(" · ".join(dialogue_label(dialogue)), dialogue))
    return "\n".join([*lines, *_sub_agent_lines(group, find_chat)])


def _title(chat: Chat) -> str:
    info = chat.info
    return (
        f"# {info.title}\n{one_line(info.name, 200)} · {info.source} · {format_chat_counts(info)}"
    )


def _round_heading(blocks: Sequence[Block]) -> str:
    return f"[{address_range(blocks)}] {format_round(blocks)}"


def _with_gist(label: str, dialogue: Dialogue) -> str:
    gist = one_line(dialogue_gist(dialogue), _OUTLINE_WIDTH)
    return f"{label}: {gist}" if gist else label


def _quoted(text: str) -> str:
    """Indented, a line of chat text cannot pass for the heading of another block."""
    return _LOOKS_LIKE_A_HEADING.sub(" ", escape_controls(text))


def _block_lines(block: Block, dialogue: Dialogue | None, full: bool) -> list[str]:
    heading = f"[{block.address}] {block_label(block, dialogue)}"
    if isinstance(dialogue, TodoList) and not (full or dialogue.is_new):
        return [_with_gist(heading, dialogue)]
    text = dialogue_text(dialogue) if dialogue else display_text(block)
    if not (full or dialogue) and block.kind in _CLIPPED_KINDS and len(text) > _CLIPPED_AT:
        text = f"{text[:_CLIPPED_AT]}… ({len(text) - _CLIPPED_AT:,} more characters)"
    images = [f"({image_label(image)})" for image in block.images]
    return [heading, *([_quoted(text)] if text else []), *images]


def _branch_outline(blocks: list[Block], find_chat: FindChat) -> Iterator[str]:
    dialogues = DialogueFinder(blocks)
    for start, stop in fold_rounds(blocks):
        yield from _outline_entry(blocks[start:stop], dialogues.at(start, stop), find_chat)


def _outline_entry(
    group: Sequence[Block], dialogue: Dialogue | None, find_chat: FindChat
) -> Iterator[str]:
    block = group[0]
    if len(group) > 1 and dialogue:
        yield _with_gist(" · ".join([_round_heading(group), *dialogue_label(dialogue)]), dialogue)
    elif len(group) > 1:
        yield _round_heading(group)
    elif dialogue:
        yield _with_gist(f"[{block.address}] {block_label(block, dialogue)}", dialogue)
    else:
        gist = block.tool.gist if block.tool else without_colour_codes(block.text[:2000])
        yield f"[{block.address}] {block_label(block)}: {one_line(gist, _OUTLINE_WIDTH)}"
    yield from _sub_agent_lines(group, find_chat)


def _sub_agent_lines(blocks: Sequence[Block], find_chat: FindChat) -> Iterator[str]:
    for block in blocks:
        if block.tool and block.tool.child:
            child = find_chat(block.tool.child)
            about = f"{child.name}: {child.title}" if child else "(its log was not found)"
            yield f"  ↳ [{block.address}] sub-agent {about}"
