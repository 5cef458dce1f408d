"""The workspace's actions that begin with a dialog."""

from fieldterm.chatlog.views import local_time
from fieldterm.engine import protocol
from fieldterm.engine.protocol import Box
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.graph import ancestors
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Picker, prompt_until_accepted


async def create_box(app: BaseApp, parent: Box | None) -> Box | None:
    async def create(name: str) -> Box:
        parents = [parent.id] if parent else []
        if not name:
            return await app.services.engine.call(protocol.NewUnnamedBox(parents))
        return await app.services.engine.call(protocol.NewBox(name, parents=parents))

    title = f"New box under {parent.name}" if parent else "New box"
    may_be_unnamed = app.services.settings.name_boxes
    placeholder = "a name for the box"
    if may_be_unnamed:
        placeholder += ", or nothing to have it named once it has run"
    return await prompt_until_accepted(app, title, create, placeholder, allow_empty=may_be_unnamed)


async def rename_box(app: BaseApp, box: Box) -> None:
    async def rename(name: str) -> None:
        await app.services.engine.call(protocol.RenameBox(box.id, name))

    await prompt_until_accepted(app, f"Rename {box.name}", rename, value=box.name)


async def toggle_parent(app: BaseApp, box: Box, boxes_by_id: dict[str, Box]) -> None:
    """Let the user choose a box to connect as a parent, or a parent to disconnect."""
    choices = [
        Choice(other.id, other.name, "disconnect" if other.id in box.parents else "connect")
        for other in boxes_by_id.values()
        if other.id != box.id and box.id not in ancestors(boxes_by_id, other.id)
    ]
    if not choices:
        raise FieldtermError(f"No other box can be a parent of '{box.name}'.")
    parent_id = await app.push_screen_wait(Picker(f"Parents of {box.name}", choices))
    if parent_id is None:
        return
    if parent_id in box.parents:
        await app.services.engine.call(protocol.Disconnect(parent_id, box.id))
    else:
        await app.services.engine.call(protocol.Connect(parent_id, box.id))


async def choose_python(app: BaseApp, current: str) -> None:
    async def set_python(python: str) -> None:
        await app.services.engine.call(protocol.SetPython(python))

    placeholder = "an interpreter or a venv; empty for fieldterm's own"
    await prompt_until_accepted(
        app, "Run boxes in", set_python, placeholder, current, allow_empty=True
    )


async def choose_from_history(app: BaseApp) -> str | None:
    """List the document's edits, and return the id of the box that the chosen one changed."""
    edits = await app.services.engine.call(protocol.ReadHistory())
    if not edits:
        raise FieldtermError("Nothing has been edited yet.")
    choices = [
        Choice(edit.boxes[-1], edit.what, f"{edit.who}, {local_time(edit.time, '%Y-%m-%d %H:%M')}")
        for edit in reversed(edits)
    ]
    return await app.push_screen_wait(Picker("Edits, newest first", choices))


async def confirm_overwrite(app: BaseApp, conflict: protocol.EditConflictError) -> bool:
    """Ask whether the editor's text should replace someone else's change to the same box."""
    choices = [
        Choice(False, "Show the other version", "yours is kept in conflicts/"),
        Choice(True, "Use my version", "undo brings the other back"),
    ]
    picker = Picker("The box changed while you were editing it", choices, [str(conflict)])
    return bool(await app.push_screen_wait(picker))


async def confirm_and_stop_engine(app: BaseApp) -> bool:
    """Stop the engine, asking first if it has running work. Returns whether the app may quit."""
    engine = app.services.engine
    running = await engine.stop_engine()
    if not running:
        return True
    choices = [Choice("stop", "Stop it and quit")]
    if not app.services.is_demo:  # The demo's folder is about to be removed.
        choices.append(
            Choice("detach", "Quit, and leave it running", "it is there when you return")
        )
    answer = await app.push_screen_wait(Picker(f"Still running: {', '.join(running)}", choices))
    if answer == "stop":
        await engine.stop_engine(even_if_busy=True)
    return answer is not None
