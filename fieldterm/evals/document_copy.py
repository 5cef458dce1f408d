"""Copying from a person's document into a scratch one. The original is only read."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from fieldterm.agent.lessons import LESSONS_FILE
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.storage import MANIFEST, DocumentFiles

TASKS_FOLDER = "tasks"
_MOST_BYTES = 200 << 20
# These hold the boxes' code or output, and so the answers to the tasks that were mined from them.
_NOT_LENT = {
    MANIFEST, LESSONS_FILE, TASKS_FOLDER, "history.jsonl", "ledger.jsonl",
    "boxes", "blobs", "outputs", "conflicts", "chats", "states", "studies",
}  # fmt: skip


def borrow(document: Path, scratch: Path, with_boxes: bool) -> None:
    """Its Python, guides and data files."""
    files = list(_data_files(document))
    if sum(path.stat().st_size for path in files) > _MOST_BYTES:
        raise FieldtermError(
            f"{document} has over {_MOST_BYTES >> 20} MB of data files, and each task gets a copy."
            " Keep large files outside the document."
        )
    original = DocumentFiles(document)
    manifest = original.read_manifest()
    if with_boxes:
        files += [original.boxes / name for name in original.box_files()]
    else:
        manifest.boxes = []
    for path in files:
        (copy := scratch / path.relative_to(document)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    if manifest.python and (inside := document / Path(manifest.python).expanduser()).exists():
        manifest.python = str(inside)
    DocumentFiles(scratch).write_manifest(manifest)


def _data_files(document: Path) -> Iterator[Path]:
    """No link, which could lead anywhere; nothing hidden; and no virtual environment."""
    for folder, folders, names in os.walk(document):
        here = Path(folder)
        barred = {"__pycache__"} | (_NOT_LENT if here == document else set())
        wanted = {name for name in (*folders, *names) if name[0] != "."} - barred
        folders[:] = [f for f in folders if f in wanted and not (here / f / "pyvenv.cfg").exists()]
        paths = (here / name for name in names if name in wanted)
        yield from (path for path in paths if path.is_file() and not path.is_symlink())
