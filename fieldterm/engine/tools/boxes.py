"""The agent's tools for reading and editing boxes. The model reads their docstrings."""

from typing import Any
from weakref import WeakKeyDictionary

from fieldterm.agent.provenance import mark, read_marks
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, tool
from fieldterm.chatlog.redaction import REDACTED
from fieldterm.engine import protocol as p
from fieldterm.engine.format import format_box_status
from fieldterm.engine.operations import Operations
from fieldterm.errors import FieldtermError

WHO = "agent"


class BoxTools:
    def __init__(self, operations: Operations) -> None:
        self._operations, self._document = operations, operations.document
        self._seen: WeakKeyDictionary[object, dict[str, int]] = WeakKeyDictionary()
        """For each turn, the revision of each box that it has read or written."""

    def tools(self) -> list[Tool]:
        editing = (self.new_box, self.set_box, self.patch_box, self.delete_box)
        wiring = (self.connect_boxes, self.disconnect_boxes)
        return [
            tool(self.list_boxes, "boxes", "READ_DOCUMENT", family="reading"),
            tool(self.read_box, "boxes", "READ_DOCUMENT", family="reading"),
            *(tool(f, "boxes", "MUTATE_DOCUMENT", family="editing") for f in (*editing, *wiring)),
        ]

    async def list_boxes(self, use: ToolContext) -> JsonObject:
        """List the document's boxes, parents first."""
        await self._operations.sync_from_disk()
        return {"boxes": [self._about(use, box) for box in self._operations.workspace().boxes]}

    async def read_box(self, use: ToolContext, box: str) -> JsonObject:
        """Read a box's code and its revision. `box` is always a name or an id."""
        found = self._note(use, await self._read(box))
        return self._about(use, found) | {"code": found.code}

    async def new_box(
        self, use: ToolContext, name: str, code: str = "", parent: str = ""
    ) -> JsonObject:
        """Make a box, under a parent if you name one. It is not run."""
        return await self._edit(use, p.NewBox(name, code, [parent] if parent else []))

    async def set_box(
        self, use: ToolContext, box: str, code: str, revision: int | None = None
    ) -> JsonObject:
        """Replace all of a box's code. Quote the revision that you read."""
        found = await self._unchanged(use, box, revision)
        if code.count(REDACTED) > found.code.count(
            REDACTED
        ) and REDACTED in use.turn.redactor().text(found.code):
            raise FieldtermError(
                f"The box holds a secret where you were shown {REDACTED}, and this would erase it."
                " Nothing was written. Change the other lines with patch_box."
            )
        return await self._edit(use, p.SetCode(found.id, code, found.revision))

    async def patch_box(
        self, use: ToolContext, box: str, old: str, new: str, revision: int | None = None
    ) -> JsonObject:
        """Replace `old`, which must occur exactly once. Quote the revision that you read."""
        found = await self._unchanged(use, box, revision)
        if (count := found.code.count(old) if old else 0) != 1:
            raise FieldtermError(f"`old` occurs {count} times in the box. Nothing was written.")
        return await self._edit(
            use, p.SetCode(found.id, found.code.replace(old, new), found.revision)
        )

    async def delete_box(
        self, use: ToolContext, box: str, revision: int | None = None
    ) -> JsonObject:
        """Delete a box. Its children stay."""
        found = await self._unchanged(use, box, revision)
        await self._edit(use, p.DeleteBox(found.id))
        use.changed.append(found.name)
        return {"success": True, "deleted": found.name}

    async def connect_boxes(self, use: ToolContext, parent: str, child: str) -> JsonObject:
        """Make one box a parent of another, which then sees its names."""
        return await self._edit(use, p.Connect(parent, child))

    async def disconnect_boxes(self, use: ToolContext, parent: str, child: str) -> JsonObject:
        """Part a child from one of its parents."""
        return await self._edit(use, p.Disconnect(parent, child))

    async def _read(self, box: str) -> p.Box:
        found = await self._operations.perform(p.ReadBox(box), WHO)
        assert isinstance(found, p.Box)
        return found

    async def _unchanged(self, use: ToolContext, box: str, revision: int | None) -> p.Box:
        """With no revision quoted, the one that this turn last saw stands in."""
        found = await self._read(box)
        self._note_shown(use, found)
        read = self._seen.get(use.turn, {}).get(found.id) if revision is None else revision
        if read not in (None, found.revision):
            raise p.EditConflictError(
                f"Conflict: '{found.name}' is at revision {found.revision}, not {read}. Nothing was"
                " written. Read it again."
            )
        return found

    async def _edit(self, use: ToolContext, request: p.Request[Any]) -> JsonObject:
        await self._operations.sync_from_disk()
        edits = len(self._document.history)
        box = self._operations.edit(request, WHO)
        use.edits += [line.number for line in self._document.history[edits:]]
        if use.from_archive and isinstance(request, p.NewBox | p.SetCode):
            assert isinstance(box, p.Box)
            mark(self._document.folder, box=box.id)
        await self._operations.after_edit()
        if not isinstance(box, p.Box):
            return {}
        use.changed.append(box.name)
        if isinstance(request, p.NewBox | p.SetCode):
            self._note(use, box)
        return {"success": True} | self._about(use, box)

    def _note(self, use: ToolContext, box: p.Box) -> p.Box:
        self._seen.setdefault(use.turn, {})[box.id] = box.revision
        return box

    def _note_shown(self, use: ToolContext, box: p.Box) -> None:
        marked = read_marks(self._document.folder).boxes
        use.from_archive |= not marked.isdisjoint([box.id, *box.parents])

    def _about(self, use: ToolContext, box: p.Box) -> JsonObject:
        self._note_shown(use, box)
        boxes = self._document.boxes
        parents = [boxes[parent].name for parent in box.parents if parent in boxes]
        about = {"id": box.id, "name": box.name, "revision": box.revision}
        return about | {"parents": parents, "state": format_box_status(box)}
