"""Merging a node's blocks, so that one which the source drops keeps its text and its address."""

from collections.abc import Iterator

from msgspec.structs import replace

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.tool_text import RESULT_MARK

# All that Claude Code's log has of a long output, once the file that held it is gone.
_PREVIEW = f"{RESULT_MARK}<persisted-output>"


def merged_blocks(old: list[Block], new: list[Block]) -> list[Block]:
    had, has = [_identity(block) for block in old], [_identity(block) for block in new]
    if had == has[: len(had)]:
        return [*map(_fuller, old, new), *new[len(old) :]]

    from difflib import SequenceMatcher

    merged: list[Block] = []
    for verdict, start, end, new_start, new_end in SequenceMatcher(None, had, has).get_opcodes():
        before, now = old[start:end], new[new_start:new_end]
        merged += map(_fuller, before, now) if verdict == "equal" else _replaced(before, now)
    return merged


def _identity(block: Block) -> tuple[str, str]:
    """A call is the same block with or without its result."""
    return block.kind, block.body.partition(RESULT_MARK)[0] if block.tool else block.body


def _replaced(old: list[Block], new: list[Block]) -> Iterator[Block]:
    """Where the source has fewer blocks than it had, some were removed. Otherwise, edited."""
    edited = len(new) >= sum(not block.dropped for block in old)
    waiting = new[::-1]
    for before in old:
        now = waiting[-1] if waiting and waiting[-1].kind == before.kind else None
        if now and (now.body.startswith(before.body) or (edited and not before.dropped)):
            yield _fuller(before, waiting.pop())
        else:
            yield replace(before, dropped=True)
    yield from reversed(waiting)


def _fuller(before: Block, now: Block) -> Block:
    """The block as it is now, unless it has lost a result or a picture that we have."""
    if before.tool and before.body != now.body:
        only_preview = _PREVIEW in now.body and _PREVIEW not in before.body
        if only_preview or before.body.startswith(now.body):
            return replace(before, dropped=True)
    if len(before.images) != len(now.images):
        return now
    pairs = zip(before.images, now.images, strict=True)
    return replace(now, images=tuple(had if had.key and not has.key else has for had, has in pairs))
