"""The workspace's three panes, kept in step with the document in the engine."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.timer import Timer
from textual.widget import Widget

from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.widgets.bars import Bar, KeyBar
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.workspace import format
from fieldterm.screens.workspace.box_tree import BoxTree
from fieldterm.screens.workspace.code_editor import CodeEditor
from fieldterm.screens.workspace.editor_sync import BoxEditing
from fieldterm.screens.workspace.output_view import OutputView

_SAVE_AFTER_SECONDS = 3
_NOT_RUN = "What it prints, and its last value, show here."


class WorkspacePanes(BaseScreen[None]):
    IN_WORKSPACE = True

    def __init__(self) -> None:
        super().__init__()
        self.workspace: p.Workspace | None = None
        self.boxes = BoxTree(id="boxes")
        self.editor = CodeEditor(self._suggest, id="code")
        self.output = OutputView(id="output")
        self._save_timer: Timer | None = None

    @property
    def box(self) -> p.Box | None:
        return self.boxes.selected.box if self.boxes.selected else None

    def compose(self) -> ComposeResult:
        self.editing = BoxEditing(self.app, self.editor)
        self.editor.read_only = self.app.engine.read_only
        yield Bar(partial(format.title, self), id="title")
        with Horizontal(id="panes"):
            yield Vertical(self.boxes, id="side")
            with Vertical(id="box"):
                with Vertical(id="source"):
                    yield Bar(partial(format.code_heading, self), id="code-heading", raised=False)
                    yield self.editor
                    yield Bar(self.editor.hint, id="hint", raised=False)
                yield Bar(partial(format.output_heading, self), id="output-heading")
                yield self.output
        yield Bar(partial(format.jobs, self), id="jobs", raised=False)
        yield KeyBar()

    def on_mount(self) -> None:
        self.app.engine_event.subscribe(self, self._hear)
        self.boxes.when_empty = Text("Starting the engine…")
        self._arrange()

    def on_screen_resume(self) -> None:
        if self.workspace is None:
            self.attempt(self._open_document, group="attach")

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self) -> None:
        self._arrange()

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        if event.widget is self.boxes:
            self._follow_selection()

    def on_text_area_changed(self) -> None:
        if self._save_timer:
            self._save_timer.stop()
        if self.editing.is_dirty:
            self._save_timer = self.set_timer(_SAVE_AFTER_SECONDS, self.action_save)
        self.redraw_bars()

    def on_code_editor_hinted(self) -> None:
        self.redraw_bars()

    def action_save(self) -> None:
        if self.editing.is_dirty:
            self.change(lambda: asyncio.sleep(0))

    def change(self, work: Callable[[], Awaitable[object]]) -> None:
        """After saving what is in the editor, and followed by a look at the result."""

        async def change() -> None:
            await self.editing.save()
            await work()
            if self.app.engine.is_attached:
                self.show(await self.app.engine.call(p.ListBoxes()))

        self.attempt(change)

    async def _open_document(self) -> None:
        try:
            workspace = await self.app.engine.call(p.ListBoxes())
        except (FieldtermError, OSError) as error:
            self.boxes.when_empty = self.boxes.failure(error)
            self.boxes.redraw()
            return
        if self.app.demo and not (workspace.boxes or workspace.undo or self.app.engine.read_only):
            from fieldterm.demo import example_boxes

            for request in example_boxes():
                await self.app.engine.call(request)
            workspace = await self.app.engine.call(p.ListBoxes())
        self.boxes.when_empty = self.boxes.welcome(
            self.app.key_for("box.new", "n"), self.app.key_for("box.chat", "a")
        )
        self.show(workspace, select=workspace.boxes[0].id if workspace.boxes else "")

    def _hear(self, event: p.Event | None) -> None:
        if isinstance(event, p.BoxesChanged):
            self.show(event.workspace)
        elif isinstance(event, p.OutputChanged) and self.output.box in event.boxes:
            self.output.catch_up()
        self._show_jobs()
        self.redraw_bars()

    def _show_jobs(self) -> None:
        studies = self.app.engine.studies
        self.set_shown(self.query_one("#jobs"), bool(studies.running or studies.reviews))

    def show(self, workspace: p.Workspace, select: str = "") -> None:
        self.workspace = workspace
        self.boxes.show_boxes(workspace.boxes, select)
        if self.box is None and self.focused is not self.boxes and not self.editing.is_dirty:
            self.focus_pane(self.boxes)
        self._follow_selection()
        self._arrange()

    def _follow_selection(self) -> None:
        box, editing = self.box, self.editing
        if editing.is_dirty and editing.box and (box is None or box.id != editing.box.id):
            self.action_save()
        editing.follow(box)
        if self.output.box != (box.id if box else ""):
            self.output.begin(box.id if box else "")
        self.output.when_empty = _NOT_RUN if box and box.state == "idle" else ""
        self.output.redraw()
        self.output.catch_up()
        self.refresh_bindings()
        self.redraw_bars()

    async def _suggest(self, code: str, line: int, column: int) -> p.Suggestions:
        if self.editing.box is None:
            return p.Suggestions()
        return await self.app.engine.call(p.Suggest(self.editing.box.id, code, line, column))

    def focus_pane(self, pane: Widget) -> None:
        for part in self.query("#side, #box, #source"):
            part.display = True
        self.set_focus(pane)
        self._arrange()

    def _arrange(self) -> None:
        """On a narrow screen, the code and the output each take the room that the boxes leave."""
        narrow, focused = self.is_narrow, self.focused
        self.hints = {
            "workspace.undo": "undo" * bool(self.workspace and self.workspace.undo),
            "workspace.switch_pane": "" if focused is self.output else "output",
        }
        self._show_jobs()
        self.set_class(narrow, "-narrow")
        self.set_class(self.editing.box is None, "-empty")
        self.set_shown(
            self.query_one("#side"), not (narrow and focused in (self.editor, self.output))
        )
        self.set_shown(self.query_one("#box"), self.editing.box is not None)
        self.set_shown(self.query_one("#source"), not (narrow and focused is self.output))
        self.refresh_bindings()
        self.redraw_bars()
