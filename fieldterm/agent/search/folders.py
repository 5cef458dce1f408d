"""The folders that can be searched, and which of their files count."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fieldterm.agent.provenance import read_marks
from fieldterm.errors import FieldtermError
from fieldterm.notebook.catalog import document_name, known_documents
from fieldterm.notebook.documents.storage import DocumentFiles
from fieldterm.notebook.kits.kit import SHIPPED_FOLDER

_PACKAGE = Path(__file__).parents[2]
# In the package once it is installed; beside it in a checkout.
MANUAL = _PACKAGE / "manual" if (_PACKAGE / "manual").is_dir() else _PACKAGE.parent / "docs"


class Root(NamedTuple):
    folder: Path
    includes: Callable[[str], bool]
    """Takes the name of a file or a folder at the top."""
    label: str = ""
    """What is put before each of its paths."""


def _is_page(name: str) -> bool:
    return name.endswith(".md")


def _is_written_by_people(name: str) -> bool:
    """The rest of a document holds chats and output, or is somebody's project, with its keys."""
    return name in ("boxes", "guides", "files") or _is_page(name)


def _is_library(name: str) -> bool:
    """`evals` is left out because it holds the answers to the tasks that the agent is set."""
    return name not in ("evals", "manual", "kits")


MANUAL_ROOT = Root(MANUAL, _is_page)
LIBRARY_ROOT = Root(_PACKAGE, _is_library)
EXAMPLES_ROOT = Root(SHIPPED_FOLDER, lambda name: "." not in name)


def document_root(document: Path, label: str = "") -> Root:
    return Root(document, _is_written_by_people, label)


def all_documents(current: Path) -> list[Path]:
    return list(dict.fromkeys([current, *known_documents()]))


def find_document(current: Path, name: str) -> Path:
    """Return the document with this name or path. Only one that the person has used counts."""
    if not name:
        return current
    known = all_documents(current)
    found = [folder for folder in known if name in (document_name(folder), str(folder))]
    if len(found) == 1:
        return found[0]
    if found:
        raise FieldtermError(f"'{name}' names {len(found)} documents. Give its folder's path.")
    raise FieldtermError(f"There is no document '{name[:80]}'.")


class DocumentPaths:
    """Says which box a path in a document belongs to, and whether it may quote the archive."""

    def __init__(self, document: Path) -> None:
        self._files = DocumentFiles(document)
        self.marks = read_marks(document)
        self.boxes = {f"boxes/{box.file}": box for box in self._files.read_manifest().boxes}
        self._writes_archive_text: bool | None = None

    def box_id(self, path: str) -> str:
        return self.boxes[path].id if path in self.boxes else ""

    def may_quote_archive(self, path: str) -> bool:
        if path.startswith("files/"):
            return self._may_write_archive_text()
        return path in self.marks.guides or self.box_id(path) in self.marks.boxes

    def _may_write_archive_text(self) -> bool:
        """Nothing records which box wrote a file, so any box that reads the archive counts."""
        if self._writes_archive_text is None:
            self._writes_archive_text = bool(self.marks.boxes) or any(
                re.search(rb"\barchive\b", (self._files.boxes / name).read_bytes())
                for name in self._files.box_files()
            )
        return self._writes_archive_text
