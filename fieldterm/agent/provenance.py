"""Tracks the boxes, guides and notes that a model wrote after it had read archive text.

They may quote the archive, so they need the same consent before they go to a remote model.
"""

from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically

VERSION = 1
FILE = "states/from-archive.json"
_NOTE_TOOLS = frozenset(["scratchpad", "checklist"])


class Marks(Struct):
    """The ids of the boxes, and the relative paths of the guides, that may quote the archive."""

    version: int = VERSION
    boxes: set[str] = set()
    guides: set[str] = set()


def read_marks(document: Path) -> Marks:
    path = document / FILE
    try:
        marks = msgspec.json.decode(path.read_bytes(), type=Marks)
    except FileNotFoundError:
        return Marks()
    except msgspec.DecodeError as error:
        raise FieldtermError(
            f"{path}, which lists what may quote your archive, is damaged: {error}"
        ) from None
    if marks.version > VERSION:
        raise FieldtermError(f"{path} has version {marks.version}; this fieldterm reads {VERSION}")
    return marks


def mark_box(document: Path, box_id: str) -> None:
    marks = read_marks(document)
    marks.boxes.add(box_id)
    _write_marks(document, marks)


def mark_guide(document: Path, relative_path: str) -> None:
    marks = read_marks(document)
    marks.guides.add(relative_path)
    _write_marks(document, marks)


def _write_marks(document: Path, marks: Marks) -> None:
    write_atomically(document / FILE, msgspec.json.encode(marks, order="deterministic"))


def notes_are_from_archive(tree: LogTree) -> bool:
    """Whether a call on this branch that had seen archive text used the scratchpad or checklist."""
    for entry in tree.path_to(tree.head):
        for call_id, block in entry.calls.items():
            result = entry.results.get(call_id)
            saw_archive_text = entry.from_archive or (result and result.from_archive)
            if block.tool and saw_archive_text:
                names = {block.tool.name, *(nested.name for nested in block.tool.calls)}
                if names & _NOTE_TOOLS:
                    return True
    return False
