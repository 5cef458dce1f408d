"""Keeps the editor's text and the engine's box the same, without losing an edit on either side."""

import asyncio
import time

from fieldterm.engine import protocol
from fieldterm.engine.protocol import Box
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.workspace.code_editor import CodeEditor
from fieldterm.screens.workspace.prompts import confirm_overwrite


class EditorSync:
    def __init__(self, app: BaseApp, editor: CodeEditor) -> None:
        self.box: Box | None = None
        """The revision of the box that the editor last loaded or saved."""
        self._app = app
        self._editor = editor
        self._saved_text = ""
        self._save_lock = asyncio.Lock()

    @property
    def is_dirty(self) -> bool:
        return self.box is not None and self._editor.text != self._saved_text

    def load(self, box: Box | None) -> None:
        """Show another box, or a newer revision of this one, unless there are unsaved changes."""
        if self.is_dirty:
            return
        cursor = (0, 0)
        if box and self.box and box.id == self.box.id:
            if box.revision <= self.box.revision:
                return
            cursor = self._editor.cursor_location
        self.box = box
        self._editor.load_text(box.code if box else "")
        self._editor.move_cursor(cursor)
        self._saved_text = self._editor.text  # The editor may have normalised the line ends.

    async def save(self) -> None:
        """Save any changes. If someone else has changed the box, the user chooses a version."""
        async with self._save_lock:
            box = self.box
            if box is None or not self.is_dirty:
                return
            engine = self._app.services.engine
            text = self._editor.text
            try:
                saved = await engine.call(protocol.SetCode(box.id, text, box.revision))
            except protocol.EditConflictError as conflict:
                if not await confirm_overwrite(self._app, conflict):
                    self._saved_text = text  # The engine has kept it in conflicts/.
                    self.load(await engine.call(protocol.ReadBox(box.id)))
                    return
                saved = await engine.call(protocol.SetCode(box.id, text))
            except protocol.EngineError:
                workspace = await engine.call(protocol.ListBoxes())
                if any(other.id == box.id for other in workspace.boxes):
                    raise
                saved = await self._save_as_new_box(box, text)
            self.box = saved
            self._saved_text = text

    async def _save_as_new_box(self, deleted: Box, text: str) -> Box:
        name = f"{deleted.name[:60]} {time.strftime('%H.%M.%S')}"
        box = await self._app.services.engine.call(protocol.NewBox(name, text))
        self._app.show_message(
            f"'{deleted.name}' was deleted. Your text is in '{name}'.", "warning"
        )
        return box
