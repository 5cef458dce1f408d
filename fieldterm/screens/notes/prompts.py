"""Asks the user for a new review note."""

from collections.abc import Sequence

from textual.widgets.text_area import Selection

from fieldterm.engine import protocol as p
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Picker, prompt_until_accepted


async def note_on_box(
    app: BaseApp, box_id: str, selection: Selection, output: Sequence[p.Entry]
) -> None:
    box = await app.services.engine.call(p.ReadBox(box_id))
    (first, _), (last, end_column) = sorted(selection)
    if last > first and end_column == 0:
        last -= 1
    lines = f"line {first + 1}" if first == last else f"lines {first + 1}–{last + 1}"
    first_text = "".join(box.code.split("\n")[first : first + 1]).strip()
    on_lines = p.AddNote(box.id, "", "lines", str(box.revision), first + 1, last + 1)
    choices = [Choice(on_lines, lines, first_text), Choice(p.AddNote(box.id, ""), "the whole box")]
    if any(entry.image or entry.chart for entry in output):
        choices.append(Choice(p.AddNote(box.id, "", "picture"), "its picture"))
    if request := await app.push_screen_wait(Picker(f"Leave a note on {box.name}", choices)):
        label = next(choice.label for choice in choices if choice.value is request)
        await _ask_for_text(app, request, f"{box.name}, {label}")


async def note_on_build(app: BaseApp, attempt_id: str) -> None:
    await _ask_for_text(app, p.AddNote(attempt_id, "", "build"), attempt_id)


async def _ask_for_text(app: BaseApp, request: p.AddNote, subject: str) -> None:
    async def submit(text: str) -> p.NoteView:
        request.text = text
        try:
            return await app.services.engine.call(request)
        finally:
            request.revision = None  # Once the user knows of a change, Enter saves the note.

    if view := await prompt_until_accepted(app, f"Note on {subject}", submit):
        inbox_key = app.key_label("workspace.notes", "@")
        app.show_message(f"Saved note {view.note.id}. {inbox_key} in the workspace lists them.")
