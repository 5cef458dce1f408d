"""The workspace's actions that use a model: editor turns, completion, and naming boxes."""

import asyncio
from functools import partial

from msgspec.structs import replace

from fieldterm.agent.providers.models import NO_MODEL, Models, choose_models
from fieldterm.agent.types import Permissions
from fieldterm.engine import protocol
from fieldterm.engine.protocol import Box, EditKind, Proposal
from fieldterm.errors import FieldtermError
from fieldterm.screens.dialogs import Choice, Picker, Prompt
from fieldterm.screens.workspace.proposal_dialogs import EditorTurnDialog, ProposalDialog
from fieldterm.screens.workspace.run_screen import RunScreen

_TITLES: dict[EditKind, str] = {"rewrite": "Rewriting", "change": "Changing", "fix": "Fixing"}


class ModelScreen(RunScreen):
    def __init__(self) -> None:
        super().__init__()
        self._naming_tried: set[tuple[str, int]] = set()
        """The id and revision of each box that a name has been asked for."""

    def action_rewrite(self) -> None:
        self._change_selected_box(partial(self._editor_turn, "rewrite"))

    def action_change_here(self) -> None:
        self._change_selected_box(partial(self._editor_turn, "change"))

    def action_fix_error(self) -> None:
        self._change_selected_box(partial(self._editor_turn, "fix"))

    def action_continue_code(self) -> None:
        self.start_worker(self._continue_code, group="continuation")

    async def _models(self) -> Models:
        if self.services.is_demo:
            raise FieldtermError("This needs a model, and the demo calls none.")
        models = await self.app.run_with_keys(choose_models, self.services.settings)
        if not models.label:
            raise FieldtermError(NO_MODEL)
        return models

    # Editor turns

    async def _editor_turn(self, kind: EditKind, box: Box) -> None:
        first, last = self._selected_lines()
        models = await self._models()
        permissions = Permissions(attended=True, scope=self.services.scope)
        request = protocol.ProposeEdit(box.id, kind, "", first, last, models, permissions)
        place = f"line {first}" if first == last else f"lines {first} to {last}"
        questions = {"rewrite": f"Rewrite {box.name}", "change": f"Change {box.name} at {place}"}
        question = questions.get(kind)
        while True:
            if question:
                instruction = await self.app.push_screen_wait(Prompt(question, "say how"))
                if not instruction:
                    return
                request = replace(request, instruction=instruction)
            proposal = await self._wait_for_proposal(request, f"{_TITLES[kind]} {box.name}")
            if proposal is None:
                return
            verdict = await self.app.push_screen_wait(ProposalDialog(proposal))
            if verdict != "adjust":
                break
            question = "Adjust the proposal"
        if verdict:
            await self._accept(proposal)
        if verdict == "run":
            await self._run_box(box, launch=False)

    def _selected_lines(self) -> tuple[int, int]:
        (first_row, _), (last_row, end_column) = sorted(self.editor.selection)
        if last_row > first_row and end_column == 0:  # No character of that line is selected.
            last_row -= 1
        return first_row + 1, last_row + 1

    async def _wait_for_proposal(
        self, request: protocol.ProposeEdit, title: str
    ) -> Proposal | None:
        """Returns None if the user stops the turn."""
        dialog = EditorTurnDialog(title, request.box)
        await self.app.push_screen(dialog)
        turn = asyncio.create_task(self._engine.call(request))
        turn.add_done_callback(lambda _: dialog.finish())
        await dialog.closed.wait()
        if dialog.was_stopped:
            await self._engine.call(protocol.StopTurn(request.box))
            await asyncio.gather(turn, return_exceptions=True)
            return None
        proposal = await turn
        await self._engine.call(protocol.ReadChat(request.box, after=-1))  # Marks it as read.
        return proposal

    async def _accept(self, proposal: Proposal) -> None:
        await self.editor_sync.save()
        shown = self.editor_sync.box
        if shown and (shown.id, shown.revision) == (proposal.box, proposal.revision):
            # Typed into the editor, it is one step of the editor's own undo as well.
            editor = self.editor
            cursor = editor.cursor_location
            editor.history.checkpoint()
            editor.replace(proposal.code, (0, 0), editor.document.end)
            editor.history.checkpoint()
            editor.move_cursor(editor.clamp_visitable(cursor))
            await self.editor_sync.save()
        else:
            await self._engine.call(
                protocol.SetCode(proposal.box, proposal.code, proposal.revision)
            )

    # Completion

    async def _continue_code(self) -> None:
        models = await self._models()
        box, editor = self.editor_sync.box, self.editor
        if box is None:
            return
        code, cursor = editor.text, editor.cursor_location
        request = protocol.ContinueCode(box.id, code, cursor[0] + 1, cursor[1], models)
        with editor.looking():
            found = await self._engine.call(request)

        def has_moved_on() -> bool:
            return (code, cursor) != (editor.text, editor.cursor_location)

        if has_moved_on() or not (editor.has_focus and self.is_active):
            return
        if not found:
            self.app.show_message("The model offered no continuation.")
            return
        choices = [
            Choice(each.text, each.text.replace("\n", " ⏎ "), each.explanation) for each in found
        ]
        text = await self.app.push_screen_wait(Picker("Continue with", choices))
        if text and not has_moved_on():
            editor.history.checkpoint()
            editor.insert(text, maintain_selection_offset=False)
            editor.history.checkpoint()

    # Naming

    def _on_engine_event(self, event: protocol.Event | None) -> None:
        super()._on_engine_event(event)
        may_name = self.services.settings.name_boxes and not self._engine.read_only
        if not (may_name and isinstance(event, protocol.BoxesChanged)) or self.services.is_demo:
            return
        for box in event.workspace.boxes:
            is_ready = box.name.startswith(protocol.UNNAMED) and box.state in ("ok", "live")
            if is_ready and not box.stale and (box.id, box.revision) not in self._naming_tried:
                self._naming_tried.add((box.id, box.revision))
                self.start_worker(partial(self._name_box, box))

    async def _name_box(self, box: Box) -> None:
        models = await self.app.run_with_keys(choose_models, self.services.settings)
        await self._engine.call(protocol.NameBox(box.id, models))
