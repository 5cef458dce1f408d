"""What the editor's use of a model keeps in a document: drafts, refusals, and unnamed boxes."""

from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.files import write_atomically
from fieldterm.versioned_json import CAN_BE_DELETED, read_versioned

VERSION = 1
FILE = "states/editor.json"


class Place(Struct, frozen=True):
    """Which definition a draft describes, and in which version."""

    symbol: str
    file: str
    """A box's id, or the path of a module."""
    line: int
    digest: str


class Draft(Struct):
    place: Place
    text: str


class EditorState(Struct):
    version: int = VERSION
    drafts: list[Draft] = []
    declined: set[tuple[str, str]] = set()
    """The symbol and the file of each definition for which no draft is wanted."""
    unnamed: set[str] = set()
    """The ids of the boxes that were made with no name."""


def read_state(document: Path) -> EditorState:
    try:
        return read_versioned(document / FILE, EditorState, VERSION, CAN_BE_DELETED)
    except FileNotFoundError:
        return EditorState()


def write_state(document: Path, state: EditorState) -> None:
    write_atomically(document / FILE, msgspec.json.encode(state, order="deterministic"))
