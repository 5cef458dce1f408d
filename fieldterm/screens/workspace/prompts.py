"""Changes to a document that begin with a question."""

from typing import TYPE_CHECKING

from fieldterm.chatlog.views import local_time
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.graph import ancestors
from fieldterm.screens.dialogs import Choice, Picker, ask_until_accepted

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp


async def new_box(app: "FieldtermApp", parent: p.Box | None) -> p.Box | None:
    title = f"New box under {parent.name}" if parent else "New box"
    parents = [parent.id] if parent else []
    return await ask_until_accepted(
        app, title, lambda name: app.engine.call(p.NewBox(name, parents=parents)), "its name"
    )


async def rename(app: "FieldtermApp", box: p.Box) -> None:
    async def use(name: str) -> None:
        await app.engine.call(p.RenameBox(box.id, name))

    await ask_until_accepted(app, f"Rename {box.name}", use, value=box.name)


async def choose_parent(app: "FieldtermApp", box: p.Box, boxes: dict[str, p.Box]) -> None:
    """One list does both: choosing a parent that the box has parts them."""
    choices = [
        Choice(other.id, other.name, "disconnect" if other.id in box.parents else "connect")
        for other in boxes.values()
        if other.id != box.id and box.id not in ancestors(boxes, other.id)
    ]
    if not choices:
        raise FieldtermError(f"No other box can be a parent of '{box.name}'.")
    if parent := await app.push_screen_wait(Picker(f"Parents of {box.name}", choices)):
        await app.engine.call(
            (p.Disconnect if parent in box.parents else p.Connect)(parent, box.id)
        )


async def choose_python(app: "FieldtermApp", current: str) -> None:
    async def use(python: str) -> None:
        await app.engine.call(p.SetPython(python))

    what = "an interpreter or a venv; empty for fieldterm's own"
    await ask_until_accepted(app, "Run boxes in", use, what, current, may_be_empty=True)


async def show_history(app: "FieldtermApp") -> str | None:
    """Returns the box of the edit that was chosen."""
    edits = await app.engine.call(p.ReadHistory())
    if not edits:
        raise FieldtermError("Nothing has been edited yet.")
    choices = [
        Choice(edit.boxes[-1], edit.what, f"{edit.who}, {local_time(edit.time, '%Y-%m-%d %H:%M')}")
        for edit in reversed(edits)
    ]
    return await app.push_screen_wait(Picker("Edits, newest first", choices))


async def keeps_mine(app: "FieldtermApp", conflict: p.EditConflictError) -> bool:
    choices = [
        Choice(False, "Show the other text", "yours stays in conflicts/"),
        Choice(True, "Use mine", "undo brings the other back"),
    ]
    picker = Picker("Two edits met", choices, [str(conflict)])
    return bool(await app.push_screen_wait(picker))


async def may_quit(app: "FieldtermApp") -> bool:
    """Stops the engine, after asking if that would end work."""
    if not (busy := await app.engine.leave()):
        return True
    choices = [Choice("stop", "Stop it and quit")]
    if not app.demo:  # The demo's folder is about to be removed.
        choices.append(
            Choice("detach", "Quit, and leave it running", "it is there when you return")
        )
    answer = await app.push_screen_wait(Picker(f"Still running: {', '.join(busy)}", choices))
    if answer == "stop":
        await app.engine.leave(even_if_busy=True)
    return answer is not None
