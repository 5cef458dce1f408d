"""Merges a node's blocks, so that a block which the source drops keeps its text and address."""

from collections.abc import Iterator

from msgspec.structs import replace

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.tool_text import RESULT_MARK

# Claude Code's log has only this preview of a long output, once the file that held it is gone.
_PREVIEW = f"{RESULT_MARK}<persisted-output>"


def merge_blocks(stored: list[Block], incoming: list[Block]) -> list[Block]:
    """The incoming blocks, with the stored ones that they lack kept in place as dropped."""
    stored_keys = [_match_key(block) for block in stored]
    incoming_keys = [_match_key(block) for block in incoming]
    if stored_keys == incoming_keys[: len(stored)]:  # The usual case: blocks were only added.
        return [*map(_merge_block, stored, incoming), *incoming[len(stored) :]]

    from difflib import SequenceMatcher

    merged: list[Block] = []
    differences = SequenceMatcher(None, stored_keys, incoming_keys).get_opcodes()
    for operation, old_start, old_end, new_start, new_end in differences:
        old, new = stored[old_start:old_end], incoming[new_start:new_end]
        if operation == "equal":
            merged += map(_merge_block, old, new)
        else:
            merged += _merge_changed_run(old, new)
    return merged


def is_earlier_state(stored: list[Block], incoming: list[Block]) -> bool:
    """Whether `incoming` is `stored` as it was before some blocks or results were written."""
    if len(incoming) > len(stored):
        return False
    lacks_something = len(incoming) < len(stored)
    for old, new in zip(stored, incoming, strict=False):
        if _has_lost_result(old, new):
            lacks_something = True
        elif (old.kind, old.body) != (new.kind, new.body):
            return False
    return lacks_something


def _match_key(block: Block) -> str:
    """The text by which a block is recognised.

    It leaves out a call's result, which arrives later, and the kind, which a newer reader may
    correct.
    """
    if block.tool:
        return block.body.partition(RESULT_MARK)[0]
    return block.body


def _has_lost_result(old: Block, new: Block) -> bool:
    """Whether `new` is the same call as `old`, with less of its result."""
    if not old.tool or old.body == new.body:
        return False
    call, has_preview, _ = new.body.partition(_PREVIEW)
    if has_preview and _PREVIEW not in old.body:
        return old.body.startswith(f"{call}{RESULT_MARK}")
    return old.body.startswith(new.body)


def _merge_changed_run(stored: list[Block], incoming: list[Block]) -> Iterator[Block]:
    """Merge runs that differ. If the source has fewer blocks, some were removed, not edited."""
    in_source_before = [block for block in stored if not block.dropped]
    were_edited = len(incoming) >= len(in_source_before)

    def is_same_block(old: Block, new: Block) -> bool:
        if new.kind != old.kind:
            return False
        return new.body.startswith(old.body) or (were_edited and not old.dropped)

    used = 0
    for old in stored:
        if used < len(incoming) and is_same_block(old, incoming[used]):
            yield _merge_block(old, incoming[used])
            used += 1
        else:
            yield replace(old, dropped=True)
    yield from incoming[used:]


def _merge_block(old: Block, new: Block) -> Block:
    """The new block, except that a result or an image which only we still have is kept."""
    if _has_lost_result(old, new):
        return replace(old, dropped=True)
    if len(old.images) != len(new.images):
        return new
    images = tuple(
        old_image if old_image.key and not new_image.key else new_image
        for old_image, new_image in zip(old.images, new.images, strict=True)
    )
    return replace(new, images=images)
