"""Plain-text views of a chat, for commands and models. Every block is headed by its address."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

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
from fieldterm.chatlog.rounds import failure_word, fold_rounds, format_duration, format_round
from fieldterm.chatlog.sources.dialogue import DialogueFinder, awaits_person
from fieldterm.chatlog.sources.work import may_edit, work_of
from fieldterm.chatlog.text import (
    display_text,
    escape_controls,
    format_count,
    one_line,
    without_colour_codes,
)
from fieldterm.chatlog.work.model import Work
from fieldterm.chatlog.work_text import work_gist, work_lines

PAGE_CHARS = 24_000
_CLIP_LENGTH = 400
_CLIPPED_KINDS = ("tool", "thinking", "context")
_OUTLINE_WIDTH = 110
_LOOKS_LIKE_A_HEADING = re.compile(r"^(?=\[[^\]\n]+\.b\d+\])", re.MULTILINE)
FindChat = Callable[[str], ChatInfo | None]


class Page(Struct, frozen=True):
    """As much of a chat's text as fits in one page."""

    text: str
    next: str | None
    """The range that is left to read, if any."""


def local_time(time: float, form: str = "%Y-%m-%d") -> str:
    try:
        return datetime.fromtimestamp(time).strftime(form) if time else ""
    except (ValueError, OverflowError, OSError):
        return ""


def format_chat_counts(info: ChatInfo) -> str:
    parts = [format_count(info.user_turns, "turn")]
    if info.tool_calls:
        parts.append(format_count(info.tool_calls, "tool call"))
    if info.branches > 1:
        parts.append(format_count(info.branches, "branch", "branches"))
    if info.person:
        parts.append(f"by {one_line(info.person, 63)}")
    if info.source_gone:
        parts.append("source deleted, kept in the archive")
    return " · ".join(parts)


def block_label(block: Block, dialogue: Dialogue | None = None) -> str:
    """Return a block's heading, such as `tool · Bash · 2.4 s · failed`."""
    parts: list[str] = [block.kind]
    if dialogue:
        parts = [*dialogue_label(dialogue)]
    elif tool := block.tool:
        parts.append(one_line(tool.name, 60))
        if tool.ms:
            parts.append(format_duration(tool.ms))
        if block.failed:
            parts.append(failure_word(tool))
    if block.dropped:
        parts.append("no longer in the source")
    return " · ".join(parts)


def image_label(image: Image) -> str:
    return f"image: {one_line(image.caption or image.media_type or 'not available', 100)}"


def address_range(blocks: Sequence[Block]) -> str:
    return join_range(blocks[0].address, blocks[-1].address)


def outline(chat: Chat, find_chat: FindChat) -> str:
    """Return a line for each block or round, for the current branch and then for the others."""
    lines = [_title(chat), "", *_branch_outline(chat.branch(), find_chat)]
    for fork, blocks in side_branches(chat):
        while fork and not chat.nodes[fork].blocks:
            fork = chat.nodes[fork].parent
        origin = f"after {chat.nodes[fork].blocks[-1].address}" if fork else "from the start"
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
    """Return a page of a range, or of the current branch. With `full`, nothing is shortened."""
    blocks = chat.resolve(span) if span else chat.branch()
    if span is not None and len(blocks) == 1:
        full = True
    sections = [_title(chat)]
    if not blocks:
        sections.append("The current branch is empty. `outline` shows the other branches.")
    elif node_of(blocks[-1].address) not in chat.on_head:
        sections.append("This is on an abandoned branch.")

    # What a call says can depend on blocks outside the range, such as a to-do item's name.
    branch = chat.branch(chat.tip_through(node_of(blocks[-1].address))) if span else blocks
    dialogues = DialogueFinder(branch)
    index_in_branch = {block.address: index for index, block in enumerate(branch)}
    unfolded = ((index, index + 1) for index in range(len(blocks)))
    size = 0
    for start, stop in unfolded if full else fold_rounds(blocks):
        group = blocks[start:stop]
        index = index_in_branch.get(group[0].address)
        dialogue = None if index is None else dialogues.at(index, index + len(group))
        text = _format_section(group, dialogue, find_chat, full)
        if page_chars and size and size + len(text) > page_chars:
            return Page("\n\n".join(sections), address_range(blocks[start:]))
        sections.append(text)
        size += len(text)
    return Page("\n\n".join(sections), None)


def format_section(group: Sequence[Block], find_chat: FindChat, full: bool) -> str:
    """Format one block, or one round as a summary line, without the blocks around it."""
    return _format_section(group, _dialogue_without_context(group), find_chat, full)


def outline_lines(blocks: list[Block], find_chat: FindChat) -> Iterator[str]:
    """Yield the outline of some blocks, without the blocks around them."""
    for start, stop in fold_rounds(blocks):
        group = blocks[start:stop]
        yield from _outline_entry(group, _dialogue_without_context(group), find_chat)


def _dialogue_without_context(group: Sequence[Block]) -> Dialogue | None:
    """Return a plan or a question. A to-do list cannot be rebuilt without the earlier calls."""
    if len(group) == 1 and awaits_person(group[0]):
        return DialogueFinder(group).at(0, 1)
    return None


def _format_section(
    group: Sequence[Block], dialogue: Dialogue | None, find_chat: FindChat, full: bool
) -> str:
    if len(group) == 1:
        lines = _block_lines(group[0], dialogue, full)
    else:
        lines = [_round_heading(group)]
        if isinstance(dialogue, TodoList) and dialogue.is_new:
            lines += [
                " · ".join(dialogue_label(dialogue)),
                _escape_chat_text(dialogue_text(dialogue)),
            ]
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


def _escape_chat_text(text: str) -> str:
    """Escape control characters, and indent any line that could pass for a block's heading."""
    return _LOOKS_LIKE_A_HEADING.sub(" ", escape_controls(text))


def _block_lines(block: Block, dialogue: Dialogue | None, full: bool) -> list[str]:
    heading = f"[{block.address}] {block_label(block, dialogue)}"
    if isinstance(dialogue, TodoList) and not (full or dialogue.is_new):
        return [_with_gist(heading, dialogue)]
    if dialogue:
        text = dialogue_text(dialogue)
    elif work := work_of(block):
        text = _work_text(block, work, full)
    else:
        text = display_text(block)
        if not full and block.kind in _CLIPPED_KINDS:
            text = _clipped(text)
    lines = [heading]
    if text:
        lines.append(_escape_chat_text(text))
    return lines + [f"({image_label(image)})" for image in block.images]


def _work_text(block: Block, work: Work, full: bool) -> str:
    """Return a block's diffs and commands. When they are clipped, the last status is kept."""
    lines = list(work_lines(block, work))
    status = [lines.pop().text] if lines[-1].kind == "status" else []
    text = "\n".join(line.text for line in lines)
    return "\n".join([text if full else _clipped(text), *status])


def _clipped(text: str) -> str:
    if len(text) <= _CLIP_LENGTH:
        return text
    return f"{text[:_CLIP_LENGTH]}… ({len(text) - _CLIP_LENGTH:,} more characters)"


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
        if may_edit(block):
            gist = work_gist(work_of(block)) or gist
        yield f"[{block.address}] {block_label(block)}: {one_line(gist, _OUTLINE_WIDTH)}"
    yield from _sub_agent_lines(group, find_chat)


def _sub_agent_lines(blocks: Sequence[Block], find_chat: FindChat) -> Iterator[str]:
    for block in blocks:
        if block.tool and block.tool.child:
            child = find_chat(block.tool.child)
            about = f"{child.name}: {child.title}" if child else "(its log was not found)"
            yield f"  ↳ [{block.address}] sub-agent {about}"
