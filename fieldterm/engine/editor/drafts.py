"""Documentation that a model drafts for a function or a class that has no docstring."""

import ast
import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fieldterm.blobs import digest_of
from fieldterm.engine import protocol as p
from fieldterm.engine.editor.fast_model import FastModel, leading_lines
from fieldterm.engine.editor.replies import fenced
from fieldterm.engine.editor.storage import Draft, Place, read_state, write_state
from fieldterm.engine.operations import Operations
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text
from fieldterm.notebook.documents.graph import parents_first
from fieldterm.notebook.kernel.magic_syntax import parse_box

_MAX_SOURCE_CHARS = 8000


class _Definition(NamedTuple):
    place: Place
    source: str


async def draft_documentation(
    operations: Operations, request: p.DraftDocumentation
) -> p.DraftedDocumentation | None:
    document = operations.document
    box_id = document.find(request.box).id
    codes = {box.id: document.code(box) for box in document.boxes.values()}
    lineage = parents_first(document.boxes, [box_id])
    question = p.ReadDocumentation(box_id, codes[box_id], request.line, request.column)
    found = await operations.perform(question, "")
    assert isinstance(found, p.Documentation)
    if not found.undocumented:
        return None
    if Path(found.file).parent == document.files.boxes:
        found.file = ""
    definition = await asyncio.to_thread(_locate, found, lineage, codes)
    if definition is None:
        return None
    place = definition.place
    state = read_state(document.folder)
    if (place.symbol, place.file) in state.declined:
        return None

    draft = next((draft for draft in state.drafts if draft.place == place), None)
    if draft is None:
        model = FastModel(operations, request.models)
        model.require_consent(place.file)
        source = leading_lines(definition.source, _MAX_SOURCE_CHARS)
        draft = Draft(place, (await model.ask("drafting", fenced(source))).strip())
        if not draft.text:
            raise FieldtermError("The model's draft was empty.")
        stale = await asyncio.to_thread(_stale_places, state.drafts, codes)
        state = read_state(document.folder)  # It may have changed while the model wrote.
        state.drafts = [old for old in state.drafts if old.place not in {*stale, place}]
        state.drafts.append(draft)
        write_state(document.folder, state)
    return p.DraftedDocumentation(place.symbol, place.file, draft.text)


def decline_draft(document: Path, request: p.DeclineDraft) -> None:
    state = read_state(document)
    declined = request.symbol, request.file
    state.declined.add(declined)
    state.drafts = [
        draft for draft in state.drafts if (draft.place.symbol, draft.place.file) != declined
    ]
    write_state(document, state)


def _locate(
    found: p.Documentation, lineage: list[str], codes: Mapping[str, str]
) -> _Definition | None:
    """Find a definition in its module, or else in the nearest box that has it."""
    name = found.name.rpartition(".")[2]
    if found.file:
        in_module = _definitions(found.file, name, codes)
        return min(in_module, key=lambda each: abs(each.place.line - found.line), default=None)
    for box_id in reversed(lineage):
        for definition in reversed(_definitions(box_id, name, codes)):
            if f".{found.name}".endswith(f".{definition.place.symbol}"):
                return definition
    return None


def _stale_places(drafts: list[Draft], codes: Mapping[str, str]) -> set[Place]:
    stale = set()
    for place in (draft.place for draft in drafts):
        current = _definitions(place.file, place.symbol.rpartition(".")[2], codes)
        if all(definition.place != place for definition in current):
            stale.add(place)
    return stale


def _definitions(file: str, name: str, codes: Mapping[str, str]) -> list[_Definition]:
    """Return the functions and classes with this name in a box or a module, in order."""
    try:
        code = codes[file] if file in codes else read_text(Path(file))
        tree = parse_box(code, file)
    except (FieldtermError, OSError, SyntaxError, ValueError):
        return []
    found = []

    def visit(parent: ast.AST, prefix: str) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                if node.name == name:
                    source = ast.get_source_segment(code, node, padded=True) or ""
                    place = Place(prefix + name, file, node.lineno, digest_of(source.encode()))
                    found.append(_Definition(place, source))
                visit(node, f"{prefix}{node.name}.")
            elif not isinstance(node, ast.expr):
                visit(node, prefix)

    visit(tree, "")
    return found
