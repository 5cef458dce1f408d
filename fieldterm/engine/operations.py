"""Carries out requests on a document. Clients and the agent's tools both go through here."""

import asyncio
import os
from collections.abc import Callable
from typing import Any

import msgspec

from fieldterm.engine import protocol as p
from fieldterm.engine.interchange import export_boxes, import_boxes
from fieldterm.engine.kernel_requests import handle_kernel_request
from fieldterm.engine.notes.service import NoteService
from fieldterm.engine.slides import Slides
from fieldterm.engine.state_trees import StateTrees
from fieldterm.engine.study_requests import handle_study_request
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.external_edits import ExternalEdits
from fieldterm.notebook.documents.graph import ancestors, parents_first
from fieldterm.notebook.documents.storage import BoxRecord
from fieldterm.notebook.runs.interpreter import python_setting
from fieldterm.notebook.runs.output_store import OutputStore
from fieldterm.notebook.runs.runner import Runner
from fieldterm.studies.service import StudyService


class Operations:
    """Joins a document to its runner, its output and its studies.

    The callbacks report changes, and `announce` shows the user a message.
    """

    def __init__(
        self,
        document: Document,
        boxes_changed: Callable[[], None],
        output_changed: Callable[[str], None],
        announce: Callable[[str], None],
        studies_changed: Callable[[], None] = lambda: None,
    ) -> None:
        self.document = document
        self._boxes_changed = boxes_changed
        self._announce = announce
        self.outputs = OutputStore(document.folder, output_changed)
        self.runner = Runner(document, self.outputs, boxes_changed, announce, self._on_box_ran)
        self.studies = StudyService(document, self.runner, self.outputs, studies_changed, announce)
        self.state_trees = StateTrees(self.runner, self.outputs)
        self.slides = Slides(document, self.runner)
        self.notes = NoteService(document, self.outputs, self.studies, announce)
        self._external_edits = ExternalEdits(document, announce)
        self.boxes_in_editor_turns: set[str] = set()
        """The agent may not edit these, since its reply would overwrite the edit."""

    async def perform(self, request: p.Request[Any], who: str, by_a_person: bool = False) -> object:
        """Carry out a request about boxes or studies, and return its result."""
        # These do not read the document's files, so they work even if the manifest is broken.
        if isinstance(request, p.KernelRequest):
            return await handle_kernel_request(self.document, self.runner, request)
        match request:
            case p.ReadOutput():
                return self.outputs[self.document.find(request.box).id].read(request.after)
            case p.ReadTable():
                bounds = request.row, request.column, request.row_count, request.column_count
                page = await self.runner.kernel.read_table(request.table, bounds)
                self.outputs.hide_secrets(page)
                return page
            case p.Stop():
                await self.runner.stop(self.document.find(request.box).id)
                return None
            case p.RestartKernel():
                await self.runner.stop_kernel()
                return None
            case p.Suggest():
                return msgspec.convert(await self._ask_jedi("suggest", request), p.Suggestions)
            case p.ReadDocumentation():
                found = await self._ask_jedi("documentation", request)
                return msgspec.convert(found, p.Documentation)

        await self.sync_from_disk()
        if isinstance(request, p.StateTreeRequest):
            return await self.state_trees.perform(request)
        if isinstance(request, p.SlideRequest):
            return await self.slides.perform(
                request, lambda box: self._run(p.Run(box), by_a_person)
            )
        if isinstance(request, p.NoteRequest):
            return await self.notes.perform(request, who)
        if isinstance(request, p.StudyRequest):
            return await handle_study_request(self.studies, request, who)
        match request:
            case p.Hello() | p.ListBoxes():
                return self.workspace()
            case p.ReadBox():
                return self.describe_box(self.document.find(request.box))
            case p.ImportBoxes():
                imported = await import_boxes(self.document, self.outputs, request, who)
                await self.after_edit()
                return imported
            case p.InstallKit() | p.InspectKit() | p.ExportKit():
                from fieldterm.engine.kit_requests import handle_kit_request  # Slow to import.

                self._require_readable(*self.document.boxes)
                secrets = self.outputs.secrets.values
                answer = await handle_kit_request(self.document, request, who, secrets)
                await self.after_edit()
                return answer
            case p.ExportBoxes():
                self._require_readable(*self.document.boxes)
                return await export_boxes(self.document, self.outputs, request)
            case p.ReadHistory():
                return self._read_history(request)
            case p.Run():
                return await self._run(request, by_a_person)
            case p.RunBoxes():
                return await self._run_boxes(request, by_a_person)

        result = self.edit(request, who)
        await self.after_edit()
        if isinstance(request, p.SetPython | p.SetWorkingFolder):
            return self.workspace()
        return result

    # Reading.

    def workspace(self) -> p.Workspace:
        boxes = self.document.boxes
        return p.Workspace(
            folder=str(self.document.folder),
            python=self.document.python,
            boxes=[self.describe_box(boxes[box_id]) for box_id in parents_first(boxes, boxes)],
            pid=os.getpid(),
            undo=self.document.next_undo,
            redo=self.document.next_redo,
            cwd=str(self.document.working_folder),
        )

    def describe_box(self, box: BoxRecord) -> p.Box:
        return p.Box(
            id=box.id,
            name=box.name,
            parents=list(box.parents),
            code=self.document.code(box),
            revision=box.revision,
            file=str(self.document.files.boxes / box.file),
            state=self.runner.state(box.id),
            stale=self.runner.stale(box) if box.id in self.document.boxes else "",
            seconds=self.outputs[box.id].seconds,
            question=self.runner.questions.asked_by(box.id),
        )

    def busy(self) -> list[str]:
        """Name the boxes and builds that are at work."""
        boxes = [
            box.name
            for box in self.document.boxes.values()
            if self.runner.state(box.id) in p.BUSY_STATES
        ]
        builds = [f"the build {attempt.id}" for attempt in self.studies.builds.running]
        return boxes + builds

    def _read_history(self, request: p.ReadHistory) -> list[p.Edit]:
        lines = self.document.history
        if request.box:
            box_id = self.document.find(request.box).id
            lines = [line for line in lines if box_id in line.after]
        return [
            p.Edit(line.number, line.time, line.who, line.what, list(line.after)) for line in lines
        ]

    async def _ask_jedi(self, query: str, request: p.Suggest | p.ReadDocumentation) -> object:
        boxes = self.document.boxes
        box_id = self.document.find(request.box).id
        sources = {other: self.document.code(boxes[other]) for other in ancestors(boxes, box_id)}
        return await self.runner.kernel.ask_jedi(
            query, box_id, sources, request.code, request.line, request.column
        )

    # Running.

    async def _run(self, request: p.Run, by_a_person: bool) -> p.Outcome:
        box_id = self.document.find(request.box).id
        self._require_readable(*ancestors(self.document.boxes, box_id), box_id)
        return await self.runner.run(
            box_id,
            launch=request.launch,
            timeout=request.timeout,
            width=request.width,
            by_a_person=by_a_person,
            answered_by=request.answered_by,
            install=request.install,
        )

    async def _run_boxes(self, request: p.RunBoxes, by_a_person: bool) -> list[p.Outcome]:
        box_ids = [self.document.find(box).id for box in request.boxes]
        for box_id in box_ids:
            self._require_readable(*ancestors(self.document.boxes, box_id), box_id)
        return await self.runner.run_batch(
            box_ids, width=request.width, by_a_person=by_a_person, answered_by=request.answered_by
        )

    def _on_box_ran(self, box: str, by_a_person: bool) -> None:
        self.studies.record_declarations(box, by_a_person)

    async def close(self) -> None:
        """Stop every build and run, and end the kernel."""
        await asyncio.gather(self.studies.builds.close(), self.runner.stop_kernel())

    # Editing.

    def edit(self, request: p.Request[Any], who: str) -> p.Box | str | None:
        """Apply an editing request without yielding. The caller must then await `after_edit`."""
        if who == "agent" and isinstance(request, p.SetCode | p.DeleteBox):
            self._require_no_editor_turn(request.box)
        result = self._apply_edit(request, who)
        return self.describe_box(result) if isinstance(result, BoxRecord) else result

    async def after_edit(self) -> None:
        """Tell the clients of an edit, and stop whatever it has made obsolete."""
        self._boxes_changed()
        await asyncio.shield(self.runner.on_document_changed())

    async def sync_from_disk(self) -> None:
        """Record any edits that other programs have made to the document's files."""
        if self._external_edits.sync():
            await self.after_edit()

    def unreadable_boxes(self) -> set[str]:
        """Return the ids of the boxes whose files could not be read when last synced."""
        files = self._external_edits.unreadable
        return {box.id for box in self.document.boxes.values() if box.file in files}

    def require_all_readable(self) -> None:
        self._require_readable(*self.document.boxes)

    def allow_writing(self) -> None:
        """Make a read-only document writable, when the first client that may write connects."""
        if self.document.read_only:
            # The external edits found so far were never saved, so they must be found again.
            self.document.load()
            self.document.read_only = False
            self._external_edits = ExternalEdits(self.document, self._announce)

    def _apply_edit(self, request: p.Request[Any], who: str) -> BoxRecord | str | None:
        document = self.document
        match request:
            case p.NewBox():
                return document.new_box(who, request.name, request.code, request.parents)
            case p.SetCode():
                self._require_readable(request.box)
                return document.set_code(who, request.box, request.code, request.revision)
            case p.RenameBox():
                return document.rename(who, request.box, request.name)
            case p.Connect():
                return document.connect(who, request.parent, request.child)
            case p.Disconnect():
                return document.disconnect(who, request.parent, request.child)
            case p.DeleteBox():
                self._require_readable(request.box)
                document.delete(who, request.box)
            case p.Undo():
                self._require_readable(*document.boxes)
                return document.undo(who)
            case p.Redo():
                self._require_readable(*document.boxes)
                return document.redo(who)
            case p.SetPython():
                python = python_setting(request.python, document.folder, document.working_folder)
                document.set_python(python)
            case p.SetWorkingFolder():
                document.set_cwd(request.cwd)
        return None

    def _require_no_editor_turn(self, box: str) -> None:
        if self.document.find(box).id in self.boxes_in_editor_turns:
            raise FieldtermError(
                "The editor has asked for new code for this box, so it cannot be edited now."
                " If the request was made to you, put the whole new code in your reply."
            )

    def _require_readable(self, *boxes: str) -> None:
        """Refuse a box with an unreadable file: a run would use old code, and a write lose text."""
        errors = self._external_edits.unreadable
        if not errors:
            return
        for box in boxes:
            if error := errors.get(self.document.find(box).file):
                raise FieldtermError(error)
