"""Describes the editor for the app's saved state, and puts it back without losing any text."""

import time

import msgspec

from fieldterm.engine import protocol
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.saved_state.model import UnsavedCode, WorkspaceView
from fieldterm.screens.workspace.code_editor import CodeEditor
from fieldterm.screens.workspace.editor_sync import EditorSync


def describe_view(sync: EditorSync, editor: CodeEditor, pane: str) -> WorkspaceView:
    box = sync.box
    if box is None:
        return WorkspaceView()
    unsaved = UnsavedCode(editor.text, box.name, box.revision) if sync.is_dirty else None
    return WorkspaceView(box.id, pane, editor.cursor_location, unsaved)


def restore_editor(view: WorkspaceView, sync: EditorSync, editor: CodeEditor) -> None:
    """Put the unsaved text and the cursor into an editor that shows the view's box."""
    if sync.box is None or sync.box.id != view.box or sync.is_dirty:
        return
    if view.unsaved and view.unsaved.text != editor.text:
        # With the old revision, saving asks first if someone has changed the box since.
        sync.box = msgspec.structs.replace(sync.box, revision=view.unsaved.revision)
        editor.replace(view.unsaved.text, (0, 0), editor.document.end)
    editor.move_cursor(editor.clamp_visitable(view.cursor))


async def rescue_unsaved_code(app: BaseApp, workspace: protocol.Workspace) -> protocol.Workspace:
    """If the box with unsaved text has been deleted, make a new box of that text."""
    view = app.services.app_state.workspace
    unsaved = view.unsaved
    if unsaved is None or any(box.id == view.box for box in workspace.boxes):
        return workspace
    engine = app.services.engine
    name = f"{unsaved.box_name[:60]} {time.strftime('%H.%M.%S')}"
    box = await engine.call(protocol.NewBox(name, unsaved.text))
    view.box = box.id
    view.unsaved = None
    app.show_message(f"'{unsaved.box_name}' was deleted. Your text is in '{name}'.", "warning")
    return await engine.call(protocol.ListBoxes())
