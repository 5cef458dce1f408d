"""The workspace: what can be done to a document and its boxes."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ClassVar

from textual.binding import BindingType

from fieldterm.engine import protocol as p
from fieldterm.screens import external_programs
from fieldterm.screens.keys import key
from fieldterm.screens.workspace import prompts
from fieldterm.screens.workspace.panes import WorkspacePanes

_NEED_A_BOX = {"run", "launch", "stop", "child", "rename", "parents", "delete", "outside", "edit"}
_CHANGE = _NEED_A_BOX - {"edit"} | {"new", "undo", "redo", "python", "restart", "save"}


class WorkspaceScreen(WorkspacePanes):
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
        self.focus_pane(self.editor)

    def action_leave(self) -> None:
        self.focus_pane(self.boxes)
        self.action_save()

    def action_switch_pane(self) -> None:
        self.focus_pane(self.boxes if self.focused is self.output else self.output)
        self.action_save()

    def action_new(self, under: bool = False) -> None:
        async def create() -> None:
            if box := await prompts.new_box(self.app, self.box if under else None):
                self.show(await self.app.engine.call(p.ListBoxes()), select=box.id)
                self.focus_pane(self.editor)

        self.change(create)

    def action_child(self) -> None:
        self.action_new(under=True)

    def action_rename(self) -> None:
        self._with_box(lambda box: prompts.rename(self.app, box))

    def action_parents(self) -> None:
        self._with_box(lambda box: prompts.choose_parent(self.app, box, self.boxes.by_id))

    def action_delete(self) -> None:
        async def delete(box: p.Box) -> None:
            await self.app.engine.call(p.DeleteBox(box.id))
            self.app.tell(
                f"Deleted '{box.name}'. {self.app.key_for('workspace.undo', 'u')} undoes it."
            )

        self._with_box(delete)

    def action_outside(self) -> None:
        async def edit(box: p.Box) -> None:
            self.editor.text = external_programs.edit(
                self.app, self.editor.text, Path(box.file).name
            )
            await self.editing.save()

        self._with_box(edit)

    def action_undo(self, redo: bool = False) -> None:
        async def reverse() -> None:
            what = await self.app.engine.call(p.Redo() if redo else p.Undo())
            self.app.tell(f"{'Redid' if redo else 'Undid'}: {what}")

        self.change(reverse)

    def action_redo(self) -> None:
        self.action_undo(redo=True)

    def action_history(self) -> None:
        async def choose() -> None:
            if (box := await prompts.show_history(self.app)) and self.workspace:
                self.show(self.workspace, select=box)

        self.change(choose)

    def action_python(self) -> None:
        current = self.workspace.python if self.workspace else ""
        self.change(lambda: prompts.choose_python(self.app, current))

    def action_restart(self) -> None:
        self.change(lambda: self.app.engine.call(p.RestartKernel()))

    async def action_quit(self) -> None:
        await self.app.action_quit()

    def _open_chat(self, box: str) -> None:
        self.action_save()
        self.app.rooms.open_agent_chat(box)

    def _with_box(self, work: Callable[[p.Box], Awaitable[object]]) -> None:
        if box := self.box:
            self.change(lambda: work(box))

    def _to_stop(self) -> p.Box | None:
        """The selected box if it is busy, or else the one that holds the kernel."""
        running = (box for box in self.boxes.by_id.values() if box.state == "running")
        return self.box if self.box and self.box.state in p.BUSY_STATES else next(running, None)
