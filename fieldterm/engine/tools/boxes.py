"""The agent's tools for reading and editing boxes. The model reads their docstrings."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from fieldterm.agent.provenance import mark_box, read_marks
from fieldterm.agent.tools.definition import (
    JsonObject,
    Tool,
    ToolContext,
    ToolResult,
    tool,
)
from fieldterm.chatlog.redaction import REDACTED
from fieldterm.engine import protocol as p
from fieldterm.engine.format import format_box_status
from fieldterm.engine.operations import Operations
from fieldterm.engine.tools.box_diffs import finish_edit
from fieldterm.engine.tools.box_previews import edit_previews
from fieldterm.errors import FieldtermError

AUTHOR = "agent"
"""The name under which the agent's edits, runs and builds are recorded."""


class BoxTools:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._document = operations.document

    def tools(self) -> list[Tool]:
        readers = (self.list_boxes, self.read_box)
        editors: tuple[Callable[..., Awaitable[ToolResult]], ...] = (
            self.new_box,
            self.set_box,
            self.patch_box,
            self.delete_box,
            self.connect_boxes,
            self.disconnect_boxes,
        )
        previews = edit_previews(self._document)

        def edit_tool(editor: Callable[..., Awaitable[ToolResult]]) -> Tool:
            preview = previews.get(editor.__name__)
            return tool(editor, "boxes", "MUTATE_DOCUMENT", family="editing", preview=preview)

        return [
            *(tool(reader, "boxes", "READ_DOCUMENT", family="reading") for reader in readers),
            *map(edit_tool, editors),
            replace(edit_tool(self.rename_box), exposure="on_demand"),
        ]

    async def list_boxes(self, context: ToolContext) -> ToolResult:
        """List the document's boxes, parents first."""
        await self._operations.sync_from_disk()
        boxes = self._operations.workspace().boxes
        return ToolResult({"boxes": [self._describe(context, box) for box in boxes]})

    async def read_box(self, context: ToolContext, box: str) -> ToolResult:
        """Read a box's code and its revision. `box` is always a name or an id."""
        found = await self._read(box)
        context.seen_revisions[found.id] = found.revision
        return ToolResult(self._describe(context, found) | {"code": found.code})

    async def new_box(
        self, context: ToolContext, name: str, code: str = "", parent: str = ""
    ) -> ToolResult:
        """Make a box, under a parent if you name one. It is not run."""
        return await self._edit(context, p.NewBox(name, code, [parent] if parent else []))

    async def set_box(
        self, context: ToolContext, box: str, code: str, revision: int | None = None
    ) -> ToolResult:
        """Replace all of a box's code. Quote the revision that you read."""
        found = await self._read_at_revision(context, box, revision)
        adds_redaction_mark = code.count(REDACTED) > found.code.count(REDACTED)
        if adds_redaction_mark and REDACTED in await context.redact(found.code):
            raise FieldtermError(
                f"The box holds a secret where you were shown {REDACTED}, and this would erase it."
                " Nothing was written. Change the other lines with patch_box."
            )
        return await self._edit(context, p.SetCode(found.id, code, found.revision))

    async def patch_box(
        self, context: ToolContext, box: str, old: str, new: str, revision: int | None = None
    ) -> ToolResult:
        """Replace `old`, which must occur exactly once. Quote the revision that you read."""
        found = await self._read_at_revision(context, box, revision)
        count = found.code.count(old) if old else 0
        if count != 1:
            raise FieldtermError(f"`old` occurs {count} times in the box. Nothing was written.")
        code = found.code.replace(old, new)
        return await self._edit(context, p.SetCode(found.id, code, found.revision))

    async def delete_box(
        self, context: ToolContext, box: str, revision: int | None = None
    ) -> ToolResult:
        """Delete a box. Its children stay."""
        found = await self._read_at_revision(context, box, revision)
        _, result = await self._apply(context, p.DeleteBox(found.id))
        return replace(result, data={"success": True, "deleted": found.name}, changed=[found.name])

    async def rename_box(self, context: ToolContext, box: str, name: str) -> ToolResult:
        """Give a box another name. Its id, code and connections stay."""
        return await self._edit(context, p.RenameBox(box, name))

    async def connect_boxes(self, context: ToolContext, parent: str, child: str) -> ToolResult:
        """Make one box a parent of another, which then sees its names."""
        return await self._edit(context, p.Connect(parent, child))

    async def disconnect_boxes(self, context: ToolContext, parent: str, child: str) -> ToolResult:
        """Part a child from one of its parents."""
        return await self._edit(context, p.Disconnect(parent, child))

    async def _read(self, box: str) -> p.Box:
        found = await self._operations.perform(p.ReadBox(box), AUTHOR)
        assert isinstance(found, p.Box)
        return found

    async def _read_at_revision(
        self, context: ToolContext, box: str, revision: int | None
    ) -> p.Box:
        """Read a box that must be at this revision, or else at the one that the turn last saw."""
        found = await self._read(box)
        self._track_provenance(context, found)
        if revision is None:
            revision = context.seen_revisions.get(found.id)
        if revision is not None and revision != found.revision:
            raise p.EditConflictError(
                f"Conflict: '{found.name}' is at revision {found.revision}, not {revision}. Nothing"
                " was written. Read it again."
            )
        return found

    async def _edit(self, context: ToolContext, request: p.Request[Any]) -> ToolResult:
        """Make an edit that leaves a box, and describe that box."""
        box, result = await self._apply(context, request)
        assert isinstance(box, p.Box)
        if _writes_code(request):
            context.seen_revisions[box.id] = box.revision
        data = {"success": True} | self._describe(context, box)
        return replace(result, data=data, changed=[box.name])

    async def _apply(
        self, context: ToolContext, request: p.Request[Any]
    ) -> tuple[object, ToolResult]:
        """Make an edit. Returns its answer, and a result that records it."""
        await self._operations.sync_from_disk()
        history_length = len(self._document.history)
        answer = self._operations.edit(request, AUTHOR)
        if context.from_archive and (_writes_code(request) or isinstance(request, p.RenameBox)):
            assert isinstance(answer, p.Box)
            mark_box(self._document.folder, answer.id)
        return answer, await finish_edit(self._operations, history_length)

    def _describe(self, context: ToolContext, box: p.Box) -> JsonObject:
        self._track_provenance(context, box)
        boxes = self._document.boxes
        return {
            "id": box.id,
            "name": box.name,
            "revision": box.revision,
            "parents": [boxes[parent].name for parent in box.parents if parent in boxes],
            "state": format_box_status(box),
        }

    def _track_provenance(self, context: ToolContext, shown: p.Box) -> None:
        marked_boxes = read_marks(self._document.folder).boxes
        context.from_archive |= not marked_boxes.isdisjoint([shown.id, *shown.parents])


def _writes_code(request: p.Request[Any]) -> bool:
    return isinstance(request, p.NewBox | p.SetCode)
