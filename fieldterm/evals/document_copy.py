"""Copying from a person's document into a scratch document. The original is only read."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from fieldterm.agent.lessons import LESSONS_FILE
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.storage import MANIFEST, DocumentFiles

TASKS_FOLDER = "tasks"
_WORKING_FOLDER = "working-folder"
_MAX_BYTES = 200 << 20
# These hold the boxes' code or output, and so the answers to the tasks that were mined from them.
_NEVER_COPIED = {
    MANIFEST, LESSONS_FILE, TASKS_FOLDER, "history.jsonl", "ledger.jsonl",
    "boxes", "blobs", "outputs", "conflicts", "chats", "states", "studies", "schedule",
}  # fmt: skip


def copy_document(document: Path, target: Path, with_boxes: bool) -> None:
    """Copy a document's guides, its data files and its choice of Python, and perhaps its boxes.

    A working folder's files are copied too, and the copy's boxes run among those copies.
    """
    original = DocumentFiles(document)
    manifest = original.read_manifest()
    files = _files_to_copy(document, target, _NEVER_COPIED)
    working_folder = original.working_folder(manifest.cwd)
    if working_folder != document:
        manifest.cwd = _WORKING_FOLDER
        files |= _files_to_copy(working_folder, target / _WORKING_FOLDER, set())
    else:
        manifest.cwd = ""
    if with_boxes:
        files |= {target / "boxes" / name: original.boxes / name for name in original.box_files()}
    else:
        manifest.boxes = []
    (target / manifest.cwd).mkdir(parents=True, exist_ok=True)
    for copy, path in files.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    if manifest.python:
        python = document / Path(manifest.python).expanduser()
        if python.exists():  # A relative path would not be found from the copy.
            manifest.python = str(python)
    DocumentFiles(target).write_manifest(manifest)


def _files_to_copy(folder: Path, target: Path, left_out: set[str]) -> dict[Path, Path]:
    """Return the folder's data files by the paths of their copies. Raise if they are too large."""
    files = {}
    total_bytes = 0
    for path in _data_files(folder, left_out):
        total_bytes += path.stat().st_size
        if total_bytes > _MAX_BYTES:
            raise FieldtermError(
                f"{folder} has over {_MAX_BYTES >> 20} MB of data files, and each task gets a copy."
                " Keep large files outside it."
            )
        files[target / path.relative_to(folder)] = path
    return files


def _data_files(root: Path, left_out: set[str]) -> Iterator[Path]:
    """Yield the files to copy. Links, hidden files and virtual environments are left out."""
    for parent, subfolders, names in os.walk(root):
        folder = Path(parent)
        excluded = {"__pycache__"}
        if folder == root:
            excluded |= left_out
        elif (folder / MANIFEST).is_file():  # A document may be inside its working folder.
            excluded |= _NEVER_COPIED
        excluded |= {name for name in (*subfolders, *names) if name.startswith(".")}
        subfolders[:] = [
            name
            for name in subfolders
            if name not in excluded and not (folder / name / "pyvenv.cfg").exists()
        ]
        for name in names:
            path = folder / name
            if name not in excluded and path.is_file() and not path.is_symlink():
                yield path
