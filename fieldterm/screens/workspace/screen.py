"""The workspace: a document's boxes, with one box's code and its output."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.timer import Timer
from textual.widget import Widget

from fieldterm.engine import protocol as p
from fieldterm.screens.base import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.links import outside
from fieldterm.screens.widgets.bars import Bar, KeyBar
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.workspace import headings, questions
from fieldterm.screens.workspace.box_tree import BoxTree
from fieldterm.screens.workspace.code_editor import CodeEditor
from fieldterm.screens.workspace.editing import BoxEditing
from fieldterm.screens.workspace.output_view import OutputView

_SAVE_AFTER_SECONDS = 3
_NEED_A_BOX = {"run", "launch", "stop", "child", "rename", "parents", "delete", "outside", "edit"}
_CHANGE = _NEED_A_BOX - {"edit"} | {"new", "undo", "redo", "python", "restart", "save"}


class WorkspaceScreen(BaseScreen[None]):
    ABOUT = (
        "A box is a piece of Python that sees the names of its ancestors. Run executes it once;"
        " launch keeps its tasks and timers alive. Marks: ○ not run, ✓ ran, ✗ failed, ▶ running,"
        " ◉ live, ■ stopped, and * if its code, an ancestor or the kernel has changed since. Boxes"
        " have archive, display, chart, markdown, every, on_stop, embed, onnx_session, ai_tool,"
        " agent_extension, build_runner and qualified_source."
    )
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "#boxes"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("r,ctrl+r", "box.run", "Run the box, after any ancestor that has not run", "run"),
        key("x,ctrl+g", "box.stop", "Interrupt the box, or stop it if it is live", "stop"),
        key("enter,i,right,l", "box.edit", "Edit its code", "edit"),
        key("n", "box.new", "Make a box", "new"),
        key("a", "box.chat", "Talk to the agent about this box", "agent"),
        key("A", "workspace.document_chat", "Talk to the agent about the whole document"),
        key("M", "workspace.outside_chat", "See, and approve, what other agents call over MCP"),
        key("b", "workspace.builds", "See the builds, and what waits for your approval", "builds"),
        key("L,ctrl+l", "box.launch", "Launch the box: keep it alive until stopped", "launch"),
        key("N", "box.child", "Make a box under this one", "child"),
        key("c", "box.parents", "Connect it to a parent, or disconnect it", "connect"),
        key("e", "box.outside", "Edit it in $EDITOR"),
        key("R", "box.rename", "Rename it"),
        key("d", "box.delete", "Delete it"),
        key("ctrl+s", "box.save", "Save now; it is also saved as you pause or leave"),
        key("u", "workspace.undo", "Undo the last edit, whoever made it", "undo"),
        key("U", "workspace.redo", "Redo"),
        key("H", "workspace.history", "List the edits and who made them"),
        key("P", "workspace.python", "Choose the Python that runs the boxes"),
        key("K", "workspace.restart", "Restart the kernel"),
        key(
            "tab,o,shift+tab", "workspace.switch_pane", "Switch between boxes and output", "output"
        ),
        key("escape,left,h", "workspace.leave", "Go back to the boxes", "boxes"),
        key("q", "workspace.quit", "Quit"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.hints = {"app.switch_room": "archive"}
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
        yield Bar(partial(headings.title, self), id="title")
        with Horizontal(id="panes"):
            yield Vertical(self.boxes, id="side")
            with Vertical(id="box"):
                with Vertical(id="source"):
                    yield Bar(partial(headings.code_heading, self), id="code-heading", raised=False)
                    yield self.editor
                    yield Bar(self.editor.hint, id="hint", raised=False)
                yield Bar(partial(headings.output_heading, self), id="output-heading")
                yield self.output
        yield Bar(partial(headings.jobs, self), id="jobs", raised=False)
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

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in _CHANGE and self.app.engine.read_only:
            return False
        if action == "stop":
            return bool(self._to_stop())
        if action in ("leave", "edit"):
            return self.box is not None and self.focused is not (
                self.boxes if action == "leave" else self.editor
            )
        return self.box is not None or action not in {*_NEED_A_BOX, "switch_pane"}

    def action_run(self, launch: bool = False) -> None:
        async def run(box: p.Box) -> None:
            width = max(20, (self.output.size.width or self.size.width) - 8)
            outcome = await self.app.engine.call(p.Run(box.id, launch, width=width))
            if outcome.blamed not in ("", box.id):
                self.app.tell(f"'{box.name}' {outcome.reason}", "warning")

        self._with_box(run)

    def action_launch(self) -> None:
        self.action_run(launch=True)

    def action_stop(self) -> None:
        if box := self._to_stop():
            self.attempt(lambda: self.app.engine.call(p.Stop(box.id)))

    def action_chat(self) -> None:
        self._open_chat(self.box.id if self.box else "")

    def action_document_chat(self) -> None:
        self._open_chat("")

    def action_outside_chat(self) -> None:
        self._open_chat(p.OUTSIDE_CHAT)

    def action_builds(self) -> None:
        from fieldterm.screens.builds.screen import BuildsScreen

        self.action_save()
        self.app.push_screen(BuildsScreen())

    def action_edit(self) -> None:
        self._focus(self.editor)

    def action_leave(self) -> None:
        self._focus(self.boxes)
        self.action_save()

    def action_switch_pane(self) -> None:
        self._focus(self.boxes if self.focused is self.output else self.output)
        self.action_save()

    def action_save(self) -> None:
        if self.editing.is_dirty:
            self._change(lambda: asyncio.sleep(0))

    def action_new(self, under: bool = False) -> None:
        async def create() -> None:
            if box := await questions.new_box(self.app, self.box if under else None):
                self._show(await self.app.engine.call(p.ListBoxes()), select=box.id)
                self._focus(self.editor)

        self._change(create)

    def action_child(self) -> None:
        self.action_new(under=True)

    def action_rename(self) -> None:
        self._with_box(lambda box: questions.rename(self.app, box))

    def action_parents(self) -> None:
        self._with_box(lambda box: questions.choose_parent(self.app, box, self.boxes.by_id))

    def action_delete(self) -> None:
        async def delete(box: p.Box) -> None:
            await self.app.engine.call(p.DeleteBox(box.id))
            self.app.tell(
                f"Deleted '{box.name}'. {self.app.key_for('workspace.undo', 'u')} undoes it."
            )

        self._with_box(delete)

    def action_outside(self) -> None:
        async def edit(box: p.Box) -> None:
            self.editor.text = outside.edit(self.app, self.editor.text, Path(box.file).name)
            await self.editing.save()

        self._with_box(edit)

    def action_undo(self, redo: bool = False) -> None:
        async def reverse() -> None:
            what = await self.app.engine.call(p.Redo() if redo else p.Undo())
            self.app.tell(f"{'Redid' if redo else 'Undid'}: {what}")

        self._change(reverse)

    def action_redo(self) -> None:
        self.action_undo(redo=True)

    def action_history(self) -> None:
        async def choose() -> None:
            if (box := await questions.show_history(self.app)) and self.workspace:
                self._show(self.workspace, select=box)

        self._change(choose)

    def action_python(self) -> None:
        current = self.workspace.python if self.workspace else ""
        self._change(lambda: questions.choose_python(self.app, current))

    def action_restart(self) -> None:
        self._change(lambda: self.app.engine.call(p.RestartKernel()))

    async def action_quit(self) -> None:
        await self.app.action_quit()

    def _change(self, work: Callable[[], Awaitable[object]]) -> None:
        """After saving what is in the editor, and followed by a look at the result."""

        async def change() -> None:
            await self.editing.save()
            await work()
            if self.app.engine.is_attached:
                self._show(await self.app.engine.call(p.ListBoxes()))

        self.attempt(change)

    def _open_chat(self, box: str) -> None:
        self.action_save()
        self.app.open_agent_chat(box)

    def _with_box(self, work: Callable[[p.Box], Awaitable[object]]) -> None:
        if box := self.box:
            self._change(lambda: work(box))

    def _to_stop(self) -> p.Box | None:
        """The selected box if it is busy, or else the one that holds the kernel."""
        running = (box for box in self.boxes.by_id.values() if box.state == "running")
        return self.box if self.box and self.box.state in p.BUSY else next(running, None)

    async def _open_document(self) -> None:
        self.boxes.when_empty = Text("The document could not be opened.")
        workspace = await self.app.engine.call(p.ListBoxes())
        if self.app.demo and not (workspace.boxes or workspace.undo or self.app.engine.read_only):
            from fieldterm.demo import example_boxes

            for request in example_boxes():
                await self.app.engine.call(request)
            workspace = await self.app.engine.call(p.ListBoxes())
        self.boxes.when_empty = self.boxes.welcome(
            self.app.key_for("box.new", "n"), self.app.key_for("box.chat", "a")
        )
        self._show(workspace, select=workspace.boxes[0].id if workspace.boxes else "")

    def _hear(self, event: p.Event | None) -> None:
        if isinstance(event, p.BoxesChanged):
            self._show(event.workspace)
        elif isinstance(event, p.OutputChanged) and self.output.box in event.boxes:
            self.output.catch_up()
        self._show_jobs()
        self.redraw_bars()

    def _show_jobs(self) -> None:
        studies = self.app.engine.studies
        self.set_shown(self.query_one("#jobs"), bool(studies.running or studies.reviews))

    def _show(self, workspace: p.Workspace, select: str = "") -> None:
        self.workspace = workspace
        self.boxes.show_boxes(workspace.boxes, select)
        if self.box is None and self.focused is not self.boxes and not self.editing.is_dirty:
            self._focus(self.boxes)
        self._follow_selection()
        self._arrange()

    def _follow_selection(self) -> None:
        box, editing = self.box, self.editing
        if editing.is_dirty and editing.box and (box is None or box.id != editing.box.id):
            self.action_save()
        editing.follow(box)
        if self.output.box != (box.id if box else ""):
            self.output.begin(box.id if box else "")
        self.output.catch_up()
        self.refresh_bindings()
        self.redraw_bars()

    async def _suggest(self, code: str, line: int, column: int) -> p.Suggestions:
        if self.editing.box is None:
            return p.Suggestions()
        return await self.app.engine.call(p.Suggest(self.editing.box.id, code, line, column))

    def _focus(self, pane: Widget) -> None:
        for part in self.query("#side, #box, #source"):
            part.display = True
        self.set_focus(pane)
        self._arrange()

    def _arrange(self) -> None:
        """On a narrow screen, the code and the output each take the room that the boxes leave."""
        narrow, focused = self.is_narrow, self.focused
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
