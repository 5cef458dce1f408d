"""Keeping the editor's text and the engine's box in step, so that neither text is ever lost."""

import asyncio
import time
from typing import TYPE_CHECKING

from fieldterm.engine import protocol as p
from fieldterm.screens.workspace import prompts
from fieldterm.screens.workspace.code_editor import CodeEditor

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp


class BoxEditing:
    def __init__(self, app: "FieldtermApp", editor: CodeEditor) -> None:
        self._app, self._editor = app, editor
        self.box: p.Box | None = None
        """What the editor's text was loaded from, or last saved as."""
        self._saved_text = ""
        self._saving = asyncio.Lock()

    @property
    def is_dirty(self) -> bool:
        return self.box is not None and self._editor.text != self._saved_text

    def follow(self, box: p.Box | None) -> None:
        """Show this box, or a newer revision of it, unless there is text to save first."""
        old = self.box
        same = old is not None and box is not None and old.id == box.id
        if self.is_dirty or (old and box and same and box.revision <= old.revision):
            return
        cursor = self._editor.cursor_location if same else (0, 0)
        self.box = box
        self._editor.load_text(box.code if box else "")
        self._editor.move_cursor(cursor)
        self._saved_text = self._editor.text  # The editor may have evened out the line ends.

    async def save(self) -> None:
        async with self._saving:
            if (box := self.box) is None or not self.is_dirty:
                return
            engine, text = self._app.engine, self._editor.text
            try:
                saved = await engine.call(p.SetCode(box.id, text, box.revision))
            except p.EditConflictError as conflict:
                if not await prompts.keeps_mine(self._app, conflict):
                    self._saved_text = text
                    self.follow(await engine.call(p.ReadBox(box.id)))
                    return
                saved = await engine.call(p.SetCode(box.id, text))
            except p.EngineError:
                if any(other.id == box.id for other in (await engine.call(p.ListBoxes())).boxes):
                    raise
                name = f"{box.name[:60]} {time.strftime('%H.%M.%S')}"
                saved = await engine.call(p.NewBox(name, text))
                self._app.tell(f"'{box.name}' was deleted. Your text is in '{name}'.", "warning")
            self.box, self._saved_text = saved, text
