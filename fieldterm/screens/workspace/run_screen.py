"""The workspace's actions that run boxes, stop them, and deal with their errors."""

from collections.abc import Callable
from functools import partial

from textual.binding import Binding

from fieldterm.engine import protocol
from fieldterm.engine.protocol import Box
from fieldterm.notebook import selections
from fieldterm.screens.workspace import error_actions
from fieldterm.screens.workspace.batch_actions import run_boxes
from fieldterm.screens.workspace.document_screen import DocumentScreen
from fieldterm.screens.workspace.input_bar import ANSWERED_BY_APP
from fieldterm.screens.workspace.variables import VariablesScreen


class RunScreen(DocumentScreen):
    def action_run(self) -> None:
        self._change_selected_box(lambda box: self._run_box(box, launch=False))

    def action_launch(self) -> None:
        self._change_selected_box(lambda box: self._run_box(box, launch=True))

    def action_run_all(self) -> None:
        self._run_boxes(selections.all_boxes, "Every box is live, so none was run.")

    def action_run_stale(self) -> None:
        self._run_boxes(selections.stale_boxes, "No box is stale.")

    def action_run_descendants(self) -> None:
        if box := self.box:
            choose = partial(selections.box_and_descendants, box_id=box.id)
            self._run_boxes(choose, f"'{box.name}' was deleted.")

    def action_stop(self) -> None:
        if box := self._box_to_stop():
            self.start_worker(lambda: self._engine.call(protocol.Stop(box.id)))

    def action_restart(self) -> None:
        self._change_document(lambda: self._engine.call(protocol.RestartKernel()))

    def action_variables(self) -> None:
        self.action_save()
        selected = self.box.id if self.box else ""
        self.app.push_screen(VariablesScreen(self.boxes.by_id, selected, self._select_box))

    def _run_boxes(self, choose: Callable[[list[Box]], list[Box]], if_none: str) -> None:
        self._change_document(lambda: run_boxes(self.app, choose, self._output_width(), if_none))

    def _output_width(self) -> int:
        return max(20, (self.output.size.width or self.overview.size.width or self.size.width) - 8)

    async def _run_box(self, box: Box, launch: bool, install: str = "") -> None:
        width = self._output_width()
        run = protocol.Run(
            box.id, launch, width=width, answered_by=ANSWERED_BY_APP, install=install
        )
        outcome = await self._engine.call(run)
        if outcome.blamed not in ("", box.id):  # An ancestor failed, and its output is not in view.
            self.app.show_message(f"'{box.name}' {outcome.reason}", "warning")

    def _box_to_stop(self) -> Box | None:
        """Return the selected box if it is busy, or else the box that is running in the kernel."""
        if self.box and self.box.state in protocol.BUSY_STATES:
            return self.box
        return next((box for box in self.boxes.by_id.values() if box.state == "running"), None)

    def action_error_line(self) -> None:
        async def go(box: Box) -> None:
            workspace = await self._engine.call(protocol.ListBoxes())  # With the text just saved.
            boxes = {each.id: each for each in workspace.boxes}
            if self._failure and box.id in boxes:
                place = await error_actions.choose_line(
                    self.app, self._failure, boxes[box.id], boxes
                )
                if place:
                    self.go_to_line(*place)

        self._change_selected_box(go)

    def action_resolve(self) -> None:
        if self.input_bar.question:
            self._focus_question(self.input_bar.question)
        else:
            self._change_selected_box(self._fix_and_run)

    async def _fix_and_run(self, box: Box) -> None:
        failure, boxes = self._failure, self.boxes.by_id
        if not (failure and self.workspace and error_actions.fix_label(failure, box, boxes)):
            return
        if failure.package:
            if package := await error_actions.choose_package(
                self.app, failure, self.workspace.python
            ):
                await self._run_box(box, launch=False, install=package)
        elif await error_actions.connect_definer(self.app, failure, box, boxes):
            await self._run_box(box, launch=False)

    @property
    def _failure(self) -> protocol.Failure | None:
        return error_actions.last_failure(self.output.entries)

    def key_hint_for(self, binding: Binding) -> str:
        if binding.id == "box.resolve":
            return self._resolve_label()
        if binding.id == "box.error_line":
            return "go to error"
        return super().key_hint_for(binding)

    def _resolve_label(self) -> str:
        if self.input_bar.question:
            return "" if self.focused is self.input_bar.input else "answer"
        return error_actions.fix_label(self._failure, self.box, self.boxes.by_id)
