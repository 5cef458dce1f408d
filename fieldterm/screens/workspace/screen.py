"""The workspace screen: its keys, and the actions that change a document or open other screens."""

from pathlib import Path
from typing import ClassVar

from textual.binding import BindingType

from fieldterm.agent.search.model import Match
from fieldterm.engine import protocol
from fieldterm.engine.protocol import Box, Workspace
from fieldterm.screens.external_programs import edit_in_editor
from fieldterm.screens.keys import key
from fieldterm.screens.workspace import documents, prompts
from fieldterm.screens.workspace.kits import choose_kit
from fieldterm.screens.workspace.model_screen import ModelScreen

_BOX_ACTIONS = {"note", "run", "launch", "stop", "child", "rename", "parents", "delete", "outside"}
_KERNEL_ACTIONS = {"states", "variables", "resolve"}
_BATCH_ACTIONS = {"run_all", "run_descendants", "run_stale"}
_VIEW_ACTIONS = {"switch_pane", "enlarge", "overview", "find", "copy_output", "copy_code"}
_MODEL_ACTIONS = {"rewrite", "change_here", "fix_error", "continue_code"}
_WRITE_ACTIONS = (
    _BOX_ACTIONS
    | _MODEL_ACTIONS
    | _BATCH_ACTIONS
    | _KERNEL_ACTIONS
    | {"new", "undo", "redo", "python", "working_folder", "import_file", "kits", "restart", "save"}
)


class WorkspaceScreen(ModelScreen):
    ABOUT = (
        "A box is a piece of Python that can use the names defined by its ancestors. Running"
        " executes it once, and launching also keeps its tasks and timers alive. Marks: ○ not run,"
        " ✓ ran, ✗ failed, ▶ running, ◉ live, ■ stopped, and * if its code, an ancestor or the"
        " kernel has changed since it ran. Every box can use archive, display, chart, markdown,"
        " every, on_stop, embed, onnx_session, ai_tool, agent_extension, build_runner and"
        " qualified_source. asset gives the path of a file that a kit brought."
    )
    CSS_PATH = "screen.tcss"
    IN_WORKSPACE = True
    AUTO_FOCUS = "#boxes"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("r,ctrl+r", "box.run", "Run the box, after any ancestor that has not run", "run"),
        key("x,ctrl+g", "box.stop", "Interrupt the box, or stop it if it is live", "stop"),
        key("f3", "box.resolve", "Answer input(), or supply the missing package or name"),
        key("f8", "box.error_line", "Go to the line of the error"),
        key("enter,i,right,l", "box.edit", "Edit the box's code", "edit"),
        key("n", "box.new", "Make a box", "new"),
        key("a", "box.chat", "Talk to the agent about this box", "agent"),
        key("A", "workspace.document_chat", "Talk to the agent about the whole document"),
        key("M", "workspace.outside_chat", "See and approve the calls of other agents over MCP"),
        key("S", "workspace.run_stale", "Run the stale boxes, which are marked *"),
        key("b", "workspace.builds", "See the builds, and what waits for your approval", "builds"),
        key("L,ctrl+l", "box.launch", "Launch the box: keep it alive until stopped", "launch"),
        key("T", "workspace.run_all", "Run all the boxes, from top to bottom"),
        key("D", "box.run_descendants", "Run the box and its descendants"),
        key("N", "box.child", "Make a box under this one", "child"),
        key("c", "box.parents", "Connect the box to a parent, or disconnect it", "connect"),
        key("e", "box.outside", "Edit the box in $EDITOR"),
        key("E,f11", "box.rewrite", "Have the agent rewrite the box, and show a diff"),
        key("J,f5", "box.change_here", "Have the agent change the box at the cursor"),
        key("exclamation_mark,f10", "box.fix_error", "Have the agent fix the box's error"),
        key("ctrl+n", "box.continue_code", "Ask the fast model how the code could go on"),
        key("R", "box.rename", "Rename the box"),
        key("d", "box.delete", "Delete the box"),
        key("ctrl+s", "box.save", "Save now; the box is also saved when you pause or leave"),
        key("u", "workspace.undo", "Undo the last edit, whoever made it", "undo"),
        key("U", "workspace.redo", "Redo"),
        key("v", "workspace.variables", "List the variables"),
        key("H", "workspace.history", "List the edits and who made them"),
        key("p", "workspace.slides", "Present a deck of slides"),
        key("Z", "workspace.states", "Browse the states of a history that a box offers"),
        key("m", "box.note", "Leave a review note on the box, its lines or its picture"),
        key("at", "workspace.notes", "Open the inbox of review notes"),
        key("P", "workspace.python", "Choose the Python that runs the boxes"),
        key("F", "workspace.working_folder", "Choose the folder in which the boxes run"),
        key("O", "workspace.open_document", "Open another document, or a folder's workspace"),
        key("less_than_sign", "workspace.import_file", "Import a Jupyter notebook or a script"),
        key("greater_than_sign", "workspace.export_file", "Export as a Jupyter notebook or script"),
        key("I", "workspace.kits", "Add a kit of ready boxes, compare with one, or export one"),
        key("K", "workspace.restart", "Restart the kernel"),
        key(
            "tab,o,shift+tab", "workspace.switch_pane", "Switch between boxes and output", "output"
        ),
        key("ctrl+f", "box.find", "Find text in the box's code"),
        key("slash", "workspace.search", "Search the boxes, their history and the guides"),
        key("ctrl+o", "box.documentation", "Show the docstring of the name at the cursor", "docs"),
        key("z,f4", "workspace.enlarge", "Enlarge the code or the output, or restore it"),
        key("B", "workspace.overview", "Show the code and output of all boxes, or of one"),
        key("y", "box.copy_output", "Copy the box's output"),
        key("Y", "box.copy_code", "Copy the box's code"),
        key("escape,left,h", "workspace.leave", "Go back to the boxes", "boxes"),
        key("q", "workspace.quit", "Quit"),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        has_box = self.box is not None
        if action in _WRITE_ACTIONS and self._engine.read_only:
            return False
        if action == "open_document":
            return not self.services.is_demo
        if action == "resolve":
            return bool(self._resolve_label())
        if action == "error_line":
            return bool(self._failure and self._failure.frames)
        if action == "stop":
            return self._box_to_stop() is not None
        if action == "leave":
            return has_box and self.focused is not self.boxes
        if action == "edit":
            return has_box and self.focused is not self.editor
        if action == "fix_error":
            return self._failure is not None
        if action in ("documentation", "continue_code"):
            return has_box and self.focused is self.editor
        if action in _BOX_ACTIONS | _MODEL_ACTIONS | _BATCH_ACTIONS | _VIEW_ACTIONS:
            return has_box
        return True

    def action_chat(self) -> None:
        self._open_agent_chat(self.box.id if self.box else "")

    def converse(self) -> None:
        self.action_chat()
        self.app.screen.call_after_refresh(self.app.run_action, "converse")

    def handle_talk_key(self) -> bool:
        """In the list of boxes there is no field to dictate into, so the words go to the agent."""
        if self.focused not in (self.boxes, None) or self.app.is_dictating:
            return False
        self.action_chat()
        self.app.screen.call_after_refresh(self.app.run_action, "talk")
        return True

    def action_document_chat(self) -> None:
        self._open_agent_chat("")

    def action_outside_chat(self) -> None:
        self._open_agent_chat(protocol.OUTSIDE_CHAT)

    def action_builds(self) -> None:
        from fieldterm.screens.builds.screen import BuildsScreen

        self.action_save()
        self.app.push_screen(BuildsScreen())

    def action_slides(self) -> None:
        from fieldterm.screens.workspace.slides import present_deck

        self._change_document(lambda: present_deck(self.app))

    def action_states(self) -> None:
        from fieldterm.screens.workspace.states import browse_states

        self._change_document(lambda: browse_states(self.app))

    def action_note(self) -> None:
        from fieldterm.screens.notes.prompts import note_on_box

        self._change_selected_box(
            lambda box: note_on_box(self.app, box.id, self.editor.selection, self.output.entries)
        )

    def action_notes(self) -> None:
        from fieldterm.screens.notes.inbox import NotesScreen

        self.action_save()
        self.app.push_screen(NotesScreen())

    def action_search(self) -> None:
        from fieldterm.screens.search.screen import WorkspaceSearchScreen

        def open_match(match: Match | None) -> None:
            if match:
                self.go_to_line(match.box, match.line)

        self.action_save()
        self.app.push_screen(WorkspaceSearchScreen(), open_match)

    def action_new(self) -> None:
        self._change_document(lambda: self._create_box(parent=None))

    def action_child(self) -> None:
        self._change_document(lambda: self._create_box(parent=self.box))

    def action_rename(self) -> None:
        self._change_selected_box(lambda box: prompts.rename_box(self.app, box))

    def action_parents(self) -> None:
        self._change_selected_box(
            lambda box: prompts.toggle_parent(self.app, box, self.boxes.by_id)
        )

    def action_delete(self) -> None:
        async def delete(box: Box) -> None:
            await self._engine.call(protocol.DeleteBox(box.id))
            undo_key = self.app.key_label("workspace.undo", "u")
            self.app.show_message(f"Deleted '{box.name}'. Press {undo_key} to undo.")

        self._change_selected_box(delete)

    def action_outside(self) -> None:
        async def edit(box: Box) -> None:
            self.editor.text = edit_in_editor(self.app, self.editor.text, Path(box.file).name)
            await self.editor_sync.save()

        self._change_selected_box(edit)

    def action_undo(self) -> None:
        async def undo() -> None:
            description = await self._engine.call(protocol.Undo())
            self.app.show_message(f"Undid: {description}")

        self._change_document(undo)

    def action_redo(self) -> None:
        async def redo() -> None:
            description = await self._engine.call(protocol.Redo())
            self.app.show_message(f"Redid: {description}")

        self._change_document(redo)

    def action_history(self) -> None:
        async def choose() -> None:
            box_id = await prompts.choose_from_history(self.app)
            if box_id:
                self._select_box(box_id)

        self._change_document(choose)

    def action_python(self) -> None:
        current = self.workspace.python if self.workspace else ""
        self._change_document(lambda: prompts.choose_python(self.app, current))

    def action_working_folder(self) -> None:
        if workspace := self.workspace:
            self._change_document(lambda: documents.choose_working_folder(self.app, workspace))

    def action_open_document(self) -> None:
        self._change_document(lambda: documents.open_other_document(self.app))

    def action_import_file(self) -> None:
        async def import_file(workspace: Workspace) -> None:
            if first_box := await documents.import_file(self.app, workspace):
                self._show_workspace(await self._engine.call(protocol.ListBoxes()), first_box)

        if workspace := self.workspace:
            self._change_document(lambda: import_file(workspace))

    def action_kits(self) -> None:
        async def choose(workspace: Workspace) -> None:
            if first_box := await choose_kit(self.app, workspace):
                self._show_workspace(await self._engine.call(protocol.ListBoxes()), first_box)

        if workspace := self.workspace:
            self._change_document(lambda: choose(workspace))

    def action_export_file(self) -> None:
        if workspace := self.workspace:
            self._change_document(lambda: documents.export_file(self.app, workspace))

    def action_quit(self) -> None:
        self.app.navigator.quit()

    async def _create_box(self, parent: Box | None) -> None:
        if box := await prompts.create_box(self.app, parent):
            self._show_workspace(await self._engine.call(protocol.ListBoxes()), select_id=box.id)
            self._focus_pane(self.editor)

    def _open_agent_chat(self, box_id: str) -> None:
        self.action_save()
        self.app.navigator.open_agent_chat(box_id)
