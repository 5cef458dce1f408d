"""Copying from a person's document into a scratch document. The original is only read."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from fieldterm.agent.lessons import LESSONS_FILE
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.storage import MANIFEST, DocumentFiles

TASKS_FOLDER = "tasks"
_MAX_BYTES = 200 << 20
# These hold the boxes' code or output, and so the answers to the tasks that were mined from them.
_NEVER_COPIED = {
    MANIFEST, LESSONS_FILE, TASKS_FOLDER, "history.jsonl", "ledger.jsonl",
    "boxes", "blobs", "outputs", "conflicts", "chats", "states", "studies",
}  # fmt: skip


def copy_document(document: Path, target: Path, with_boxes: bool) -> None:
    """Copy a document's guides, its data files and its choice of Python, and perhaps its boxes."""
    files = list(_data_files(document))
    if sum(path.stat().st_size for path in files) > _MAX_BYTES:
        raise FieldtermError(
            f"{document} has over {_MAX_BYTES >> 20} MB of data files, and each task gets a copy."
            " Keep large files outside the document."
        )
    original = DocumentFiles(document)
    manifest = original.read_manifest()
    if with_boxes:
        files += [original.boxes / name for name in original.box_files()]
    else:
        manifest.boxes = []
    for path in files:
        copy = target / path.relative_to(document)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    if manifest.python:
        python = document / Path(manifest.python).expanduser()
        if python.exists():  # A relative path would not be found from the copy.
            manifest.python = str(python)
    DocumentFiles(target).write_manifest(manifest)


def _data_files(document: Path) -> Iterator[Path]:
    """Yield the files to copy. Links, hidden files and virtual environments are left out."""
    for parent, subfolders, names in os.walk(document):
        folder = Path(parent)
        excluded = {"__pycache__"}
        if folder == document:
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
