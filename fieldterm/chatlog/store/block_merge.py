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


def is_earlier_state(old: list[Block], new: list[Block]) -> bool:
    """Whether `new` is how `old` was before some of its blocks or results were written."""
    if len(new) > len(old):
        return False
    lacks_something = len(new) < len(old)
    for before, now in zip(old, new, strict=False):
        if _has_lost_result(before, now):
            lacks_something = True
        elif (before.kind, before.body) != (now.kind, now.body):
            return False
    return lacks_something


def _identity(block: Block) -> str:
    """A call is the same block with or without its result. A later reader may correct a kind."""
    return block.body.partition(RESULT_MARK)[0] if block.tool else block.body


def _has_lost_result(before: Block, now: Block) -> bool:
    if not before.tool or before.body == now.body:
        return False
    call, has_preview, _ = now.body.partition(_PREVIEW)
    if has_preview and _PREVIEW not in before.body:
        return before.body.startswith(f"{call}{RESULT_MARK}")
    return before.body.startswith(now.body)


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
    if _has_lost_result(before, now):
        return replace(before, dropped=True)
    if len(before.images) != len(now.images):
        return now
    pairs = zip(before.images, now.images, strict=True)
    return replace(now, images=tuple(had if had.key and not has.key else has for had, has in pairs))
