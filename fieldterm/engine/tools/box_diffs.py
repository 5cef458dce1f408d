"""The agent's edits to boxes as diffs: those that a call made, and those that have not yet run."""

import asyncio
import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from fieldterm.agent.tools.definition import Preview, ToolCancelledError, ToolResult
from fieldterm.chatlog.sources.own.diffs import Diff, diff_between
from fieldterm.engine.operations import Operations
from fieldterm.notebook.documents.agent_edits import restore_boxes
from fieldterm.notebook.documents.document import Changes, Document
from fieldterm.notebook.documents.storage import BoxRecord


async def finish_edit(operations: Operations, history_length: int) -> ToolResult:
    """Announce the edits made since the history had this length. Returns a result that has them."""
    document = operations.document
    lines = document.history[history_length:]
    diffs = [
        _box_diff(document, line.before.get(box), after)
        for line in lines
        for box, after in line.after.items()
        if _digest(line.before.get(box)) != _digest(after)
    ]
    result = ToolResult({}, edits=[line.number for line in lines], diffs=diffs)
    try:
        await operations.after_edit()
    except asyncio.CancelledError as error:
        raise ToolCancelledError(result) from error
    return result


def preview_run(operations: Operations, author: str, boxes: Sequence[str]) -> Preview:
    """Show the code of some boxes, and what the author has changed in it since it was last run."""
    document = operations.document
    shown = {box: document.boxes[box] for box in boxes}
    code = "\n\n".join(f"# {box.name}\n{document.code(box).rstrip()}" for box in shown.values())
    last_run = {box: operations.outputs[box].digest for box in boxes}
    earlier = _before_unrun_edits(document, author, last_run)
    if not earlier:
        return Preview(code)
    diffs = [_box_diff(document, record, shown[box]) for box, record in earlier.items()]
    return Preview(code, diffs, undo=partial(_undo, operations, earlier, shown))


async def _undo(
    operations: Operations, earlier: Changes, shown: Mapping[str, BoxRecord]
) -> ToolResult:
    """Return boxes to earlier records, except those that have changed since they were shown."""
    await operations.sync_from_disk()
    document = operations.document
    history_length = len(document.history)
    keep = {box for box in earlier if document.boxes.get(box) != shown[box]}
    keep |= operations.unreadable_boxes()
    what = "revert the edits of a refused run"
    undone, _ = restore_boxes(document, earlier, keep, apply=True, what=what)
    # The boxes go unnamed, since a name may quote the archive.
    message = (
        f"They undid your edits to {len(undone)} of the {len(earlier)} edited boxes that it would"
        " have run. Read those boxes again before you change them."
    )
    result = await finish_edit(operations, history_length)
    return dataclasses.replace(result, data={"message": message}, changed=undone)


def _box_diff(document: Document, old: BoxRecord | None, new: BoxRecord | None) -> Diff:
    box = new or old
    assert box is not None
    old_code = document.code(old) if old else None
    new_code = document.code(new) if new else None
    return diff_between(box.name, old_code, new_code, is_box=True)


def _before_unrun_edits(document: Document, author: str, last_run: Mapping[str, str]) -> Changes:
    """Return each box as it was before the author's latest edits, if those have not been run.

    `last_run` has the boxes to look at, each with the digest of the code that it last ran. Code
    that ran, or that someone else wrote, is taken as known to the person.
    """
    earlier: Changes = {}
    unsettled = set(last_run)
    for line in reversed(document.history):
        for box in unsettled & line.after.keys():
            before, after = line.before.get(box), line.after[box]
            if _digest(before) == _digest(after):
                continue
            if line.who != author or _digest(after) == last_run[box]:
                unsettled.remove(box)
            elif before is None:
                earlier[box] = None
            else:
                earlier[box] = replace(document.boxes[box], digest=before.digest)
    return {
        box: earlier[box]
        for box in last_run
        if box in earlier and _digest(earlier[box]) != document.boxes[box].digest
    }


def _digest(box: BoxRecord | None) -> str | None:
    return box.digest if box else None
