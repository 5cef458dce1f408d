"""Shows a document in the workspace's panes, and keeps them in step with the engine."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.timer import Timer
from textual.widget import Widget

from fieldterm.chatlog.text import format_count, one_line, without_colour_codes
from fieldterm.engine import protocol
from fieldterm.engine.protocol import Box, Workspace
from fieldterm.errors import FieldtermError
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.saved_state.model import AppState, Location
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar, document_title, tabs
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.workspace import documents, saved_view
from fieldterm.screens.workspace.box_panes import BoxPanes
from fieldterm.screens.workspace.box_tree import BoxTree
from fieldterm.screens.workspace.code_editor import CodeEditor
from fieldterm.screens.workspace.documentation import show_documentation
from fieldterm.screens.workspace.editor_sync import EditorSync
from fieldterm.screens.workspace.find_bar import FindBar
from fieldterm.screens.workspace.format import (
    builds_bar,
    code_heading,
    no_boxes_message,
    open_failed_message,
    output_heading,
)
from fieldterm.screens.workspace.input_bar import ANSWERED_BY_APP, InputBar
from fieldterm.screens.workspace.kits import kits_offer
from fieldterm.screens.workspace.output_view import OutputView
from fieldterm.screens.workspace.overview import Overview

_AUTOSAVE_SECONDS = 3
_FLOOD_PAUSE_SECONDS = 0.05
_NOT_RUN_YET = "What it prints, and its last value, show here."


class DocumentScreen(BaseScreen[None]):
    """The base class of the workspace. Its subclasses add the keys that run and change boxes."""

    def __init__(self) -> None:
        super().__init__()
        self.workspace: Workspace | None = None
        """The engine's latest description of the document. It is None until the first arrives."""
        self.boxes = BoxTree(id="boxes")
        self.editor = CodeEditor(self._get_suggestions, id="code")
        self.editor_sync = EditorSync(self.app, self.editor)
        self.output = OutputView(show_pictures=self.services.settings.images, id="output")
        self.panes = BoxPanes(self.editor, self.output)
        self.find_bar = FindBar(self.editor)
        self.input_bar = InputBar()
        self._before_question: tuple[str, Widget] = ("", self.boxes)
        """The box and the pane to return to when a box has finished asking for input."""
        self.overview = Overview(self._select_box)
        self._shows_overview = False
        self._is_enlarged = False
        self._engine = self.services.engine
        self._output_refresher = Refresher(self, self._load_output)
        self._autosave_timer: Timer | None = None
        self.is_restoring = True
        self._has_restored_view = False

    @property
    def box(self) -> Box | None:
        """The selected box."""
        return self.boxes.selected.box if self.boxes.selected else None

    def go_to_line(self, box_id: str, line: int) -> None:
        """Open a box in the editor, with the cursor on this line. Lines count from 1."""

        async def go() -> None:
            self._show_workspace(await self._engine.call(protocol.ListBoxes()), select_id=box_id)
            if self.box and self.box.id == box_id:
                self._focus_pane(self.editor)
                self.call_after_refresh(self.editor.go_to_line, line)

        self._change_document(go)

    def location(self) -> Location:
        return Location("workspace")

    def remember(self, state: AppState) -> None:
        if self._has_restored_view:
            pane = self.focused.id if self.focused else None
            state.workspace = saved_view.describe_view(self.editor_sync, self.editor, pane or "")

    def compose(self) -> ComposeResult:
        self.editor.read_only = self._engine.read_only
        yield Bar(self._title_bar, id="title")
        with Horizontal(id="panes"):
            yield Vertical(self.boxes, id="side")
            with self.panes:
                with Vertical(id="source"):
                    yield Bar(self._code_heading, id="code-heading", shaded=False)
                    yield self.editor
                    yield Bar(self.editor.hint_bar, id="hint", shaded=False)
                    yield self.find_bar
                yield Bar(lambda theme: output_heading(self.box, theme), id="output-heading")
                yield self.output
            yield self.overview
        yield self.input_bar
        yield Bar(self._builds_bar, id="builds", shaded=False)
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.services.engine_events.subscribe(self, self._on_engine_event)
        self.boxes.empty_text = Text("Starting the engine…")
        self._update_layout()

    def on_screen_resume(self) -> None:
        if not self._has_restored_view:
            self.start_worker(self._open_document, group="open")

    def on_resize(self) -> None:
        self._update_layout()

    def on_descendant_focus(self) -> None:
        self._update_layout()

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        if event.widget is self.boxes:
            self._show_selected_box()

    def on_text_area_changed(self) -> None:
        if self._autosave_timer:
            self._autosave_timer.stop()
        if self.editor_sync.is_dirty:
            self._autosave_timer = self.set_timer(_AUTOSAVE_SECONDS, self.action_save)
        self.redraw_bars()

    def on_code_editor_hint_changed(self) -> None:
        self.redraw_bars()

    def _on_engine_event(self, event: protocol.Event | None) -> None:
        if isinstance(event, protocol.BoxesChanged):
            self._show_workspace(event.workspace)
        elif isinstance(event, protocol.OutputChanged) and self.output.box_id in event.boxes:
            self._request_output()
        if isinstance(event, protocol.OutputChanged):
            self.overview.output_changed(event.boxes)
        self._show_or_hide_builds_bar()
        self.redraw_bars()

    def action_find(self) -> None:
        self._focus_pane(self.find_bar.input)

    def action_documentation(self) -> None:
        if box := self.editor_sync.box:
            show = partial(show_documentation, self.app, box.id, self.editor, self.editor_sync)
            self.start_worker(show, "docs")

    def action_enlarge(self) -> None:
        self._is_enlarged = not self._is_enlarged
        if self.focused is self.boxes:
            self._focus_pane(self.output)
        self._update_layout()

    def action_overview(self) -> None:
        self._shows_overview = not self.overview.display
        self._focus_pane(self.boxes)

    def action_copy_output(self) -> None:
        texts = [entry.image or entry.text.removesuffix("\n") for entry in self.output.entries]
        if texts:
            self.app.copy_to_clipboard(without_colour_codes("\n".join(texts)), "the output.")
        else:
            self.app.show_message("This box has no output to copy.")

    def action_copy_code(self) -> None:
        self.app.copy_to_clipboard(self.editor.text, "the code.")

    def action_edit(self) -> None:
        self._focus_pane(self.editor)

    def action_leave(self) -> None:
        self._focus_pane(self.boxes)
        self.action_save()

    def action_switch_pane(self) -> None:
        self._focus_pane(self.boxes if self.focused is self.output else self.output)
        self.action_save()

    def action_save(self) -> None:
        if self.editor_sync.is_dirty:
            self._change_document()

    def _change_document(self, change: Callable[[], Awaitable[object]] | None = None) -> None:
        """In a worker, save the editor's text, run `change`, and then show the result."""

        async def run() -> None:
            await self.editor_sync.save()
            if change:
                await change()
            if self._engine.is_connected:
                self._show_workspace(await self._engine.call(protocol.ListBoxes()))

        self.start_worker(run)

    def _change_selected_box(self, change: Callable[[Box], Awaitable[object]]) -> None:
        if box := self.box:
            self._change_document(lambda: change(box))

    async def _open_document(self) -> None:
        app = self.app
        try:
            workspace = await self._engine.call(protocol.ListBoxes())
            workspace = await saved_view.rescue_unsaved_code(app, workspace)
        except (FieldtermError, OSError) as error:
            self.is_restoring = False
            self.boxes.empty_text = open_failed_message(error, app.theme_styles)
            self.boxes.redraw()
            return
        is_new = not workspace.boxes and not workspace.undo
        if self.services.is_demo and is_new and not self._engine.read_only:
            from fieldterm.demo import example_boxes

            for request in example_boxes():
                await self._engine.call(request)
            workspace = await self._engine.call(protocol.ListBoxes())
        self.boxes.empty_text = no_boxes_message(
            app.key_label("box.new", "n"), app.key_label("box.chat", "a"), app.theme_styles
        ) + await kits_offer(app)
        self._restore_view(workspace)
        self.start_worker(lambda: documents.welcome(app, workspace))

    def _restore_view(self, workspace: Workspace) -> None:
        """Show the document as it was in the app's last run, or else at its first box."""
        view = self.services.app_state.workspace
        box_ids = [box.id for box in workspace.boxes]
        if view.box in box_ids:
            self._show_workspace(workspace, select_id=view.box)
            saved_view.restore_editor(view, self.editor_sync, self.editor)
            for pane in (self.editor, self.output):
                if pane.id == view.pane:
                    self._focus_pane(pane)
            self.call_after_refresh(self.editor.scroll_cursor_visible)
        else:
            self._show_workspace(workspace, select_id=box_ids[0] if box_ids else "")
        self.is_restoring = False
        self._has_restored_view = True

    def _request_output(self) -> None:
        if self._engine.is_connected:
            self._output_refresher.request()

    async def _load_output(self) -> None:
        """Fetch the output that is newer than what the output pane shows."""
        box_id = self.output.box_id
        version = self.output.version
        if not box_id:
            return
        try:
            output = await self._engine.call(protocol.ReadOutput(box_id, version))
        except protocol.EngineError:
            return  # The box has just been deleted.
        if box_id == self.output.box_id and version == self.output.version:
            self.output.apply_update(output)
            self.panes.fit()
            self.refresh_bindings()
        # A box that floods its output must not keep the UI busy with reading it.
        await asyncio.sleep(_FLOOD_PAUSE_SECONDS if output.dropped_chars else 0)

    async def _get_suggestions(self, code: str, line: int, column: int) -> protocol.Suggestions:
        box = self.editor_sync.box
        if box is None:
            return protocol.Suggestions()
        return await self._engine.call(protocol.Suggest(box.id, code, line, column))

    def _follow_question(self) -> None:
        is_answering = self.focused is self.input_bar.input
        question = self.input_bar.follow(self.boxes.by_id)
        if is_answering and not self.input_bar.is_needed:
            box_id, pane = self._before_question
            self._focus_pane(pane)
            self._select_box(box_id)
        elif question and question.answered_by == ANSWERED_BY_APP and not self._engine.read_only:
            is_typing = self.editor_sync.is_dirty or self.focused is self.find_bar.input
            if not is_typing:
                self._focus_question(question)
            if is_typing or not self.is_active:
                name = self.boxes.by_id[question.box].name
                self.app.show_message(f"'{name}' is waiting for input.", "warning")

    def _focus_question(self, question: protocol.Question) -> None:
        if self.focused is not self.input_bar.input:
            self._before_question = self.box.id if self.box else "", self.focused or self.boxes
        self._focus_pane(self.input_bar.input)
        self._select_box(question.box)

    def _show_workspace(self, workspace: Workspace, select_id: str = "") -> None:
        self.workspace = workspace
        self.boxes.show_boxes(workspace.boxes, select_id)
        if self.box is None and self.focused is not self.boxes and not self.editor_sync.is_dirty:
            self._focus_pane(self.boxes)
        self._show_selected_box()
        self._follow_question()
        self._update_layout()

    def _select_box(self, box_id: str) -> None:
        if self.workspace:
            self._show_workspace(self.workspace, select_id=box_id)

    def _show_selected_box(self) -> None:
        box = self.box
        box_id = box.id if box else ""
        edited_box = self.editor_sync.box
        if edited_box and edited_box.id != box_id:
            self.action_save()
        self.editor_sync.load(box)
        if self.output.box_id != box_id:
            self.output.switch_to_box(box_id)
        self.output.empty_text = _NOT_RUN_YET if box and box.state == "idle" else ""
        self.output.redraw()
        self.panes.is_box_running = box is not None and box.state in ("queued", "running")
        self.overview.show([row.box for row in self.boxes.items], self.boxes.index)
        self._request_output()
        self.refresh_bindings()
        self.redraw_bars()

    def _focus_pane(self, pane: Widget) -> None:
        for widget in pane.ancestors_with_self:
            if not widget.display:
                widget.display = True  # A hidden widget cannot take the focus.
        self.set_focus(pane)
        self._update_layout()

    def _update_layout(self) -> None:
        """On a narrow screen, the focused pane hides the panes that come before it."""
        is_finding = self.focused is self.find_bar.input
        is_editing = self.focused is self.editor or is_finding
        is_answering = self.focused is self.input_bar.input
        is_in_output = self.focused is self.output
        if self.focused is self.boxes:
            self._is_enlarged = False
        is_narrow = self.is_narrow
        has_box = self.editor_sync.box is not None
        can_undo = self.workspace is not None and bool(self.workspace.undo)
        has_stale_box = any(row.box.stale for row in self.boxes.items)
        self.key_hints = {
            "workspace.undo": "undo" if can_undo else "",
            "workspace.switch_pane": "" if self.focused is self.output else "output",
            "workspace.enlarge": "restore" if self._is_enlarged else "",
            "workspace.overview": "one box" if self._shows_overview else "",
            "workspace.run_stale": "run stale" if has_stale_box else "",
        }
        output_key = self.app.key_label("workspace.switch_pane", "o")
        self.output.unfocused_hint = f"{output_key} to scroll" if self.focused is self.boxes else ""
        self.output.redraw()
        self._show_or_hide_builds_bar()
        self.set_class(is_narrow, "-narrow")
        self.set_class(not has_box, "-empty")
        hides_tree = (is_narrow or self._is_enlarged) and (
            is_editing or is_in_output or is_answering
        )
        hides_code = (is_narrow or self._is_enlarged) and is_in_output
        shows_overview = has_box and self._shows_overview and not (is_editing or is_in_output)
        self.set_displayed(self.query_one("#side"), not hides_tree)
        self.set_displayed(self.overview, shows_overview)
        self.set_displayed(self.panes, has_box and not shows_overview)
        self.set_displayed(self.output, not (self._is_enlarged and is_editing))
        self.set_displayed(self.find_bar, is_finding)
        self.set_displayed(self.input_bar, self.input_bar.is_needed)
        self.set_displayed(self.query_one("#hint"), not is_finding)
        self.set_displayed(self.query_one("#source"), not hides_code)
        self.panes.is_editing = is_editing
        self.panes.fit()
        self.refresh_bindings()
        self.redraw_bars()

    def _show_or_hide_builds_bar(self) -> None:
        summary = self._engine.build_summary
        self.set_displayed(self.query_one("#builds"), bool(summary.running or summary.reviews))

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        engine = self._engine
        subject = self.services.document_name
        if not self.services.is_demo:
            room = min(60, self.size.width - 36)
            subject = documents.header_subject(subject, self.workspace, room)
        left = document_title("workspace", subject, engine.read_only, theme)
        if self.workspace is None:
            return left, Text()
        if not engine.is_connected:
            left.append("  the engine has stopped; any action starts it", theme.warning)
        if self.is_narrow and self.box:
            panes: list[Widget | None] = [self.boxes, self.editor, self.output]
            focused = self.editor if self.find_bar.display else self.focused
            active = panes.index(focused) if focused in panes else 0
            return left, tabs(["Boxes", "Code", "Output"], active, theme)
        summary = format_count(len(self.workspace.boxes), "box", "boxes")
        if self.workspace.python:
            summary += f" · {documents.python_label(self.workspace)}"
        return left, Text(one_line(summary, 60), theme.muted)

    def _code_heading(self, theme: ThemeStyles) -> BarText:
        return code_heading(self.box, self.boxes.by_id, self.editor_sync.is_dirty, theme)

    def _builds_bar(self, theme: ThemeStyles) -> BarText:
        builds_key = self.app.key_label("workspace.builds", "b")
        return builds_bar(self._engine.build_summary, builds_key, theme)
