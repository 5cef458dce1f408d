"""Plain-text views of a chat, for commands and models. Every block is headed by its address."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from fieldterm.chatlog.addresses import join_range, node_of
from fieldterm.chatlog.branches import side_branches
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo, Image
from fieldterm.chatlog.rounds import duration, fold_rounds, round_line
from fieldterm.chatlog.text import counted, one_line, shown_text, without_colour_codes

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


def facts(info: ChatInfo) -> str:
    parts = [counted(info.user_turns, "turn")]
    parts += [counted(info.tool_calls, "tool call")] if info.tool_calls else []
    parts += [counted(info.branches, "branch", "branches")] if info.branches > 1 else []
    parts += ["source deleted, kept in the archive"] if info.source_gone else []
    return " · ".join(parts)


def block_label(block: Block) -> str:
    parts: list[str] = [block.kind]
    if tool := block.tool:
        parts += [one_line(tool.name, 60), *([duration(tool.ms)] if tool.ms else [])]
        parts += ["failed"] if block.failed else []
    return " · ".join([*parts, *(["no longer in the source"] if block.dropped else [])])


def image_label(image: Image) -> str:
    return f"image: {one_line(image.caption or image.media_type or 'not available', 100)}"


def span_of(blocks: Sequence[Block]) -> str:
    return join_range(blocks[0].address, blocks[-1].address)


def outline(chat: Chat, find_chat: FindChat) -> str:
    """A line for each block or round: the current branch, and then the others."""
    lines = [_title(chat), "", *outline_lines(chat.branch(), find_chat)]
    for start, blocks in side_branches(chat):
        above = chat.branch(start)[-1:] if start and not chat.nodes[start].blocks else []
        above = above or (chat.nodes[start].blocks[-1:] if start else [])
        origin = f"after {above[0].address}" if above else "from the start"
        lines += ["", f"Abandoned branch, {origin}:", *outline_lines(blocks, find_chat)]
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
    for start, stop in ((i, i + 1) for i in range(len(blocks))) if full else fold_rounds(blocks):
        text = section(blocks[start:stop], find_chat, full)
        if page_chars and size and size + len(text) > page_chars:
            return Page("\n\n".join(sections), span_of(blocks[start:]))
        sections.append(text)
        size += len(text)
    return Page("\n\n".join(sections), None)


def section(group: Sequence[Block], find_chat: FindChat, full: bool) -> str:
    """One block, or one folded round."""
    lines = _block_lines(group[0], full) if len(group) == 1 else [_round_heading(group)]
    return "\n".join([*lines, *_sub_agent_lines(group, find_chat)])


def _title(chat: Chat) -> str:
    info = chat.info
    return f"# {info.title}\n{one_line(info.name, 200)} · {info.source} · {facts(info)}"


def _round_heading(blocks: Sequence[Block]) -> str:
    return f"[{span_of(blocks)}] {round_line(blocks)}"


def _block_lines(block: Block, full: bool) -> list[str]:
    text = shown_text(block)
    if not full and block.kind in _CLIPPED_KINDS and len(text) > _CLIPPED_AT:
        text = f"{text[:_CLIPPED_AT]}… ({len(text) - _CLIPPED_AT:,} more characters)"
    # Indented, a line of chat text cannot pass for the heading of another block.
    text = _LOOKS_LIKE_A_HEADING.sub(" ", text)
    images = [f"({image_label(image)})" for image in block.images]
    return [f"[{block.address}] {block_label(block)}", *([text] if text else []), *images]


def outline_lines(blocks: list[Block], find_chat: FindChat) -> Iterator[str]:
    for start, stop in fold_rounds(blocks):
        group, block = blocks[start:stop], blocks[start]
        if len(group) > 1:
            yield _round_heading(group)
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
