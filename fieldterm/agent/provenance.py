"""Which boxes, guides and notes a model wrote after it had read archive text, and so may quote."""

from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically

VERSION = 1
FILE = "states/from-archive.json"


class Marks(Struct):
    version: int = VERSION
    boxes: set[str] = set()
    """By id."""
    guides: set[str] = set()
    """By path in the document."""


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


def mark(document: Path, box: str = "", guide: str = "") -> None:
    marks = read_marks(document)
    marks.boxes |= {box} - {""}
    marks.guides |= {guide} - {""}
    write_atomically(document / FILE, msgspec.json.encode(marks, order="deterministic"))


def notes_are_from_archive(tree: LogTree) -> bool:
    """The scratchpad and checklist follow the branch, so the branch tells."""
    for entry in tree.path_to(tree.head):
        for call, block in entry.calls.items():
            result = entry.results.get(call)
            if block.tool and (entry.from_archive or (result and result.from_archive)):
                names = {block.tool.name, *(made.name for made in block.tool.calls)}
                if names & {"scratchpad", "checklist"}:
                    return True
    return False
