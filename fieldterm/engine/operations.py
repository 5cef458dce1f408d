"""What the engine does for each request."""

import asyncio
import os
from collections.abc import Callable
from typing import Any

import msgspec

from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.external_edits import OutsideEdits
from fieldterm.notebook.documents.graph import ancestors, parents_first
from fieldterm.notebook.documents.storage import BoxRecord
from fieldterm.notebook.runs.interpreter import find_python
from fieldterm.notebook.runs.output_store import OutputStore
from fieldterm.notebook.runs.runner import Runner
from fieldterm.studies.service import StudyService


class Operations:
    def __init__(
        self,
        document: Document,
        boxes_changed: Callable[[], None],
        output_changed: Callable[[str], None],
        announce: Callable[[str], None],
        studies_changed: Callable[[], None] = lambda: None,
    ) -> None:
        self.document, self._boxes_changed, self._announce = document, boxes_changed, announce
        self.outputs = OutputStore(document.folder, output_changed)
        self.runner = Runner(document, self.outputs, boxes_changed, announce, self._box_has_run)
        self.studies = StudyService(document, self.runner, self.outputs, studies_changed, announce)
        self._outside = OutsideEdits(document, announce)

    def allow_writing(self) -> None:
        """An engine that a read-only client started has not recorded the outside edits."""
        if self.document.read_only:
            self.document.load()
            self.document.read_only = False
            self._outside = OutsideEdits(self.document, self._announce)

    async def sync_from_disk(self) -> None:
        if self._outside.take_up():
            await self.after_edit()

    def busy(self) -> list[str]:
        boxes = (
            b.name for b in self.document.boxes.values() if self.runner.state(b.id) in p.BUSY_STATES
        )
        return [*boxes, *(f"the build {attempt.id}" for attempt in self.studies.builds.running)]

    async def close(self) -> None:
        await asyncio.gather(self.studies.builds.close(), self.runner.restart())

    def workspace(self) -> p.Workspace:
        document = self.document
        boxes = [
            self.describe_box(document.boxes[b])
            for b in parents_first(document.boxes, document.boxes)
        ]
        undo, redo = (
            stack[-1].what.removeprefix("undo ").removeprefix("redo ") if stack else ""
            for stack in (document.undoable, document.redoable)
        )
        return p.Workspace(str(document.folder), document.python, boxes, os.getpid(), undo, redo)

    async def perform(self, request: p.Request[Any], who: str, by_a_person: bool = False) -> object:
        document = self.document
        match request:
            case p.ReadOutput():
                return self.outputs[document.find(request.box).id].read(request.after)
            case p.Stop():
                await self.runner.stop(document.find(request.box).id)
                return None
            case p.RestartKernel():
                await self.runner.restart()
                return None
            case p.Suggest():
                above = ancestors(document.boxes, box := document.find(request.box).id)
                sources = {a: document.code(document.boxes[a]) for a in above}
                place = request.code, request.line, request.column
                found = await self.runner.kernel.ask_jedi("suggest", box, sources, *place)
                return msgspec.convert(found, p.Suggestions)
        await self.sync_from_disk()
        if isinstance(request, p.StudyRequest):
            return await self.studies.perform(request, who)
        match request:
            case p.Hello() | p.ListBoxes():
                return self.workspace()
            case p.ReadBox():
                return self.describe_box(document.find(request.box))
            case p.ReadHistory():
                box = request.box and document.find(request.box).id
                lines = (h for h in document.history if not box or box in h.after)
                return [p.Edit(h.number, h.time, h.who, h.what, list(h.after)) for h in lines]
            case p.Run():
                box = document.find(request.box).id
                self._refuse_unreadable(*ancestors(document.boxes, box), box)
                return await self.runner.run(
                    box,
                    launch=request.launch,
                    timeout=request.timeout,
                    width=request.width,
                    by_a_person=by_a_person,
                )
        result = self.edit(request, who)
        await self.after_edit()
        return self.workspace() if isinstance(request, p.SetPython) else result

    def edit(self, request: p.Request[Any], who: str) -> p.Box | str | None:
        """To be followed by `after_edit`."""
        result = self._edit(request, who)
        return self.describe_box(result) if isinstance(result, BoxRecord) else result

    async def after_edit(self) -> None:
        self._boxes_changed()
        await asyncio.shield(self.runner.follow_document())

    def _box_has_run(self, box: str, by_a_person: bool) -> None:
        self.studies.record_declarations(box, by_a_person)

    def _edit(self, request: p.Request[Any], who: str) -> BoxRecord | str | None:
        document = self.document
        match request:
            case p.NewBox():
                return document.new_box(who, request.name, request.code, request.parents)
            case p.SetCode():
                self._refuse_unreadable(request.box)
                return document.set_code(who, request.box, request.code, request.revision)
            case p.RenameBox():
                return document.rename(who, request.box, request.name)
            case p.Connect():
                return document.connect(who, request.parent, request.child)
            case p.Disconnect():
                return document.disconnect(who, request.parent, request.child)
            case p.DeleteBox():
                self._refuse_unreadable(request.box)
                document.delete(who, request.box)
            case p.Undo() | p.Redo():
                self._refuse_unreadable(*document.boxes)
                return document.undo(who) if isinstance(request, p.Undo) else document.redo(who)
            case p.SetPython():
                find_python(request.python, document.folder)
                document.set_python(request.python)
        return None

    def _refuse_unreadable(self, *boxes: str) -> None:
        """We hold no copy of such a file's text: running would mislead, and writing lose it."""
        for box in boxes if self._outside.unreadable else ():
            if why := self._outside.unreadable.get(self.document.find(box).file):
                raise FieldtermError(why)

    def describe_box(self, box: BoxRecord) -> p.Box:
        return p.Box(
            box.id,
            box.name,
            list(box.parents),
            self.document.code(box),
            box.revision,
            str(self.document.files.boxes / box.file),
            self.runner.state(box.id),
            self.runner.stale(box) if box.id in self.document.boxes else "",
            self.outputs[box.id].seconds,
        )
