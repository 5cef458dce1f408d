"""Boxes that are made with no name, and get one from a model after their first good run."""

from collections.abc import Iterable, Iterator
from itertools import count

from fieldterm.engine import protocol as p
from fieldterm.engine.editor.fast_model import FastModel, leading_lines
from fieldterm.engine.editor.replies import fenced
from fieldterm.engine.editor.storage import read_state, write_state
from fieldterm.engine.operations import Operations
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document

_MAX_CODE_CHARS = 4000
_MAX_NAME_CHARS = 40


async def new_unnamed_box(operations: Operations, request: p.NewUnnamedBox) -> p.Box:
    document = operations.document
    state = read_state(document.folder)
    name = _first_free(document, _numbered(p.UNNAMED, 1))
    box = operations.edit(p.NewBox(name, parents=request.parents), "you")
    assert isinstance(box, p.Box)
    state.unnamed.add(box.id)
    write_state(document.folder, state)
    await operations.after_edit()
    return box


async def name_box(operations: Operations, request: p.NameBox) -> str:
    document = operations.document
    box = operations.describe_box(document.find(request.box))
    has_run_well = box.state in ("ok", "live") and box.code.strip()
    if not (has_run_well and _is_unnamed(document, box.id)):
        return ""
    model = FastModel(operations, request.models)
    model.require_consent(box.id)
    reply = await model.ask("naming", fenced(leading_lines(box.code, _MAX_CODE_CHARS)))
    name = reply.strip().partition("\n")[0].strip(" \"'`*#.")
    if not (0 < len(name) <= _MAX_NAME_CHARS and name.isprintable()):
        raise FieldtermError(f"The model gave no usable name for '{box.name}'.")

    await operations.sync_from_disk()
    if not _is_unnamed(document, box.id):  # Someone has named or deleted it meanwhile.
        return ""
    if _is_taken(document, name):
        name = _first_free(document, _numbered(name, 2))
    operations.edit(p.RenameBox(box.id, name), "the fast model")
    await operations.after_edit()
    return name


def _is_unnamed(document: Document, box_id: str) -> bool:
    """A box that has ever been renamed is not, even if that was undone."""
    if box_id not in document.boxes or box_id not in read_state(document.folder).unnamed:
        return False
    names = {record.name for line in document.history if (record := line.after.get(box_id))}
    return len(names) == 1


def _numbered(name: str, first: int) -> Iterator[str]:
    return (f"{name} {number}" for number in count(first))


def _first_free(document: Document, names: Iterable[str]) -> str:
    return next(name for name in names if not _is_taken(document, name))


def _is_taken(document: Document, name: str) -> bool:
    return any(name.lower() in (box.id, box.name.lower()) for box in document.boxes.values())
