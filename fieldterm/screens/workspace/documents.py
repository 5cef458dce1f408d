"""The workspace's actions on a whole document: its folder, other documents, import and export."""

import os
from pathlib import Path

from rich.cells import cell_len

from fieldterm.chatlog.text import format_count, one_line
from fieldterm.engine import protocol
from fieldterm.engine.protocol import Workspace
from fieldterm.errors import FieldtermError
from fieldterm.folders import path_with_tilde
from fieldterm.notebook import catalog
from fieldterm.notebook.documents.storage import MANIFEST, DocumentFiles
from fieldterm.notebook.interchange.formats import format_of, save_export
from fieldterm.notebook.locations import default_document, existing_folder
from fieldterm.notebook.runs.interpreter import find_environment
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Consent, Picker, prompt_until_accepted

_OTHER = Path()
"""Stands for the choice of typing a path."""
_MAX_FILES_LISTED = 200


# The header


def header_subject(name: str, workspace: Workspace | None, width: int) -> str:
    """Return the document's name and its working folder, or one of them if it says both."""
    if workspace is None or not workspace.cwd:
        return name
    document, folder = Path(workspace.folder), Path(workspace.cwd)
    if folder == document and document != default_document():
        return name  # The person named this folder themselves.
    if name == folder.name and folder != document:
        return _short_path(folder, width)
    prefix = f"{name} in "
    return prefix + _short_path(folder, width - cell_len(prefix))


def python_label(workspace: Workspace) -> str:
    return workspace.python.removeprefix(f"{workspace.cwd}/")


def _short_path(path: Path, width: int) -> str:
    """Leave out folders from the start of a path until it fits. Its last name always stays."""
    text = path_with_tilde(path)
    parts = text.split("/")
    while cell_len(text) > width and len(parts) > 1:
        parts.pop(0)
        text = "/".join(["…", *parts])
    return text


# Opening a document


async def welcome(app: BaseApp, workspace: Workspace) -> None:
    """When a document is first shown, remember it, and make the offers that suit its folder."""
    if app.services.is_demo or app.services.engine.read_only:
        return
    document = Path(workspace.folder)
    await app.run_in_thread(catalog.remember, shown=document)
    if document == default_document() and not app.services.is_document_named:
        await _mention_folder_workspace(app, workspace)
    await _offer_environment(app, workspace)


async def _mention_folder_workspace(app: BaseApp, workspace: Workspace) -> None:
    here = catalog.current_folder()
    choices = await app.run_in_thread(catalog.read_choices)
    if here and here not in (Path(workspace.cwd), Path.home()) and str(here) not in choices.chosen:
        open_key = app.key_label("workspace.open_document", "O")
        app.show_message(
            f"This is your default document. {open_key} opens a workspace whose boxes run in"
            f" {path_with_tilde(here)}."
        )


async def _offer_environment(app: BaseApp, workspace: Workspace) -> None:
    """A folder's Python is a program that may have come from anyone, so it needs a yes."""
    if workspace.python or workspace.cwd in ("", workspace.folder):
        return
    environment = await app.run_in_thread(find_environment, Path(workspace.cwd))
    remembered = await app.run_in_thread(catalog.read_choices)
    if environment is None or str(environment) in remembered.declined_environments:
        return
    python_key = app.key_label("workspace.python", "P")
    choices = [
        Choice(True, f"Yes, use {environment.name}", "boxes can import its packages"),
        Choice(False, "No, use fieldterm's Python", f"{python_key} changes it later"),
    ]
    notes = [f"{path_with_tilde(environment)} runs with your rights. Use it if you trust it."]
    title = f"Run boxes in this folder's {environment.name}?"
    answer = await app.push_screen_wait(Consent(title, choices, notes))
    if answer:
        await app.services.engine.call(protocol.SetPython(str(environment)))
    elif answer is not None:
        await app.run_in_thread(catalog.remember, declined=environment)


async def open_other_document(app: BaseApp) -> None:
    """Start the app again on another document. This one's engine keeps its variables and runs."""
    current = app.services.engine.document
    read_only = app.services.engine.read_only

    async def find(typed: str) -> Path:
        return await app.run_in_thread(_document_at, Path(typed), read_only)

    choices = await app.run_in_thread(_document_choices, current, read_only)
    chosen = await app.push_screen_wait(Picker("Open a document", choices))
    if chosen == _OTHER:
        placeholder = "a folder to work in, or a document's folder"
        chosen = await prompt_until_accepted(app, "Open the workspace of", find, placeholder)
    elif chosen and chosen == catalog.current_folder():
        chosen = await find(str(chosen))
    if chosen is None:
        return
    if not read_only:
        await app.run_in_thread(catalog.remember, chosen=chosen)
    if chosen != current:
        app.services.next_document = chosen
        app.exit()


def _document_choices(current: Path, read_only: bool) -> list[Choice[Path]]:
    documents = catalog.known_documents()
    choices = []
    here = catalog.current_folder()
    if (
        here
        and not read_only
        and not {here, catalog.document_path_for(here)} & {*documents, current}
    ):
        choices.append(Choice(here, "A new workspace in this folder", _short_path(here, 40)))
    for document in documents:
        if document != current:
            choices.append(Choice(document, catalog.document_name(document), _describe(document)))
    choices.append(Choice(current, catalog.document_name(current), "open now"))
    return [*choices, Choice(_OTHER, "Another folder…")]


def _describe(document: Path) -> str:
    files = DocumentFiles(document)
    try:
        manifest = files.read_manifest()
    except (FieldtermError, OSError):
        return "cannot be read"
    count = format_count(len(manifest.boxes), "box", "boxes")
    return f"{count} in {_short_path(files.working_folder(manifest.cwd), 36)}"


def _document_at(path: Path, read_only: bool) -> Path:
    """Return the folder itself if it is a document, and otherwise the document kept for it."""
    folder = existing_folder(path)
    if (folder / MANIFEST).is_file():
        return folder
    if read_only and not catalog.document_path_for(folder).exists():
        raise FieldtermError(f"{folder} has no workspace, and the app is open read-only.")
    return catalog.document_for(folder)


async def choose_working_folder(app: BaseApp, workspace: Workspace) -> None:
    async def set_folder(typed: str) -> Workspace:
        return await app.services.engine.call(protocol.SetWorkingFolder(typed))

    changed = await prompt_until_accepted(
        app,
        "Working folder (a change restarts the kernel)",
        set_folder,
        placeholder="empty for the document's own folder",
        value=path_with_tilde(Path(workspace.cwd)),
        allow_empty=True,
    )
    if changed:
        await _offer_environment(app, changed)


# Import and export


async def import_file(app: BaseApp, workspace: Workspace) -> str:
    """Ask for a notebook or a script, and import it. Returns the id of its first box, or ""."""
    folder = Path(workspace.cwd)

    async def import_path(path: str | Path) -> protocol.Imported:
        return await app.services.engine.call(protocol.ImportBoxes(os.path.expanduser(path)))

    title = "Import a notebook or a script"
    chosen: Path | None = _OTHER
    if files := await app.run_in_thread(_importable_files, folder):
        choices = [Choice(path, path.name) for path in files]
        chosen = await app.push_screen_wait(
            Picker(title, [*choices, Choice(_OTHER, "Another file…")])
        )
    if chosen is None:
        return ""
    if chosen == _OTHER:
        imported = await prompt_until_accepted(app, title, import_path, "an .ipynb or a .py file")
    else:
        imported = await import_path(chosen)
    if imported is None:
        return ""
    count = format_count(len(imported.boxes), "box", "boxes")
    undo_key = app.key_label("workspace.undo", "u")
    show_with_notes(
        app, f"Imported {count}, and ran nothing. Press {undo_key} to undo.", imported.notes
    )
    return imported.boxes[0]


def _importable_files(folder: Path) -> list[Path]:
    files = [*sorted(folder.glob("*.ipynb")), *sorted(folder.glob("*.py"))]
    return [path for path in files if path.name.isprintable()][:_MAX_FILES_LISTED]


async def export_file(app: BaseApp, workspace: Workspace) -> None:
    if not workspace.boxes:
        raise FieldtermError("There are no boxes to export.")

    async def export(typed: str) -> None:
        path = Path(workspace.cwd, os.path.expanduser(typed))
        exported = await app.services.engine.call(protocol.ExportBoxes(format_of(path)))
        if path.is_file() and not await _confirm_replacing(app, path):
            return
        await app.run_in_thread(save_export, path, exported.text)
        count = format_count(exported.box_count, "box", "boxes")
        show_with_notes(app, f"Exported {count} to {path_with_tilde(path)}", exported.notes)

    name = f"{app.services.document_name}.ipynb"
    await prompt_until_accepted(app, "Export to an .ipynb or a .py file", export, value=name)


async def _confirm_replacing(app: BaseApp, path: Path) -> bool:
    choices = [Choice(True, "Yes, replace it"), Choice(False, "No, keep it")]
    title = f"{one_line(path.name, 40)} exists. Replace it?"
    answer = await app.push_screen_wait(Consent(title, choices))
    return bool(answer)


def show_with_notes(app: BaseApp, message: str, notes: list[str]) -> None:
    app.show_message("\n".join([message, *notes]), "warning" if notes else "information")
