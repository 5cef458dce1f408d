"""The stages and rules that boxes declare. They are saved, so as to be listed before a box runs."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from fieldterm.errors import FieldtermError
from fieldterm.notebook.runs.registry import Registration
from fieldterm.studies.fingerprints import hash_json
from fieldterm.studies.storage import STUDIES_FOLDER, read_stored, write_stored

# The name becomes part of a path, and a document may come from anyone, so it is restricted.
StageName = Annotated[str, Meta(pattern=r"\A[A-Za-z]\w{0,39}\.[A-Za-z]\w{0,39}\Z")]


class Declaration(Struct, tag_field="kind", kw_only=True):
    name: StageName
    """`<study>.<stage>` for a stage, and `<rule>.replay` for a rule."""
    box: str
    """The id of the box that declared it."""
    code: dict[str, str]
    """The digest of the code that ran in that box and in each of its ancestors, by box id."""


class DeclaredStage(Declaration, tag="stage"):
    """The arguments that a box gave to `stage()`."""

    version: str
    description: str
    needs: list[str]
    paths: dict[str, str]
    """The inputs that are files or folders, by name."""
    values: dict[str, str]
    """A hash of each of the other inputs, by name."""


class DeclaredFixture(Struct):
    case: Any
    outcome: Any


class DeclaredRule(Declaration, tag="rule", omit_defaults=True):
    """The arguments that a box gave to `qualified_source()`."""

    path: str
    seeds: dict[str, DeclaredFixture]
    """The rule's first fixtures."""
    control: Any
    marker: str = ""
    """From `frozen={"after": ...}`: the line where the frozen part of the file begins."""
    editable: list[str] = msgspec.field(default_factory=list)
    """From `frozen={"except": ...}`: the only files of the folder that are not frozen."""
    checks: str = ""
    """From `frozen={"copy": ...}`: a file of checks, of which a separate copy is used."""

    @property
    def rule_name(self) -> str:
        return self.name.partition(".")[0]


class _DeclarationsFile(Struct):
    declared: list[DeclaredStage | DeclaredRule]


class Declarations:
    """All of a document's declarations, which are kept in `studies/declared.json`."""

    def __init__(self, document: Path) -> None:
        self._path = document / STUDIES_FOLDER / "declared.json"
        try:
            declared = read_stored(self._path, _DeclarationsFile).declared
        except (FieldtermError, OSError):  # Running the boxes declares them again.
            declared = []
        self.by_name = {declaration.name: declaration for declaration in declared}

    def replace(self, box: str, registrations: list[Registration], code: dict[str, str]) -> bool:
        """Replace a box's declarations with those of its latest run. Returns whether any differ."""
        new = {}
        for registration in registrations:
            declaration = _to_declaration(registration, box, code)
            new[declaration.name] = declaration
        old = self.by_name
        # One that is declared again keeps its place in the order.
        kept = {name: each for name, each in old.items() if each.box != box or name in new}
        self.by_name = kept | new
        # They are compared as JSON, since 1 equals True and 1.0 in Python.
        if msgspec.json.encode(old) == msgspec.json.encode(self.by_name):
            return False
        write_stored(self._path, _DeclarationsFile(list(self.by_name.values())))
        return True


def _to_declaration(
    registration: Registration, box: str, code: dict[str, str]
) -> DeclaredStage | DeclaredRule:
    fields: dict[str, Any] = {
        "kind": registration.kind,
        "name": registration.name,
        "box": box,
        "code": code,
        **registration.declared,
    }
    if "values" in fields:
        fields["values"] = {name: hash_json(value) for name, value in fields["values"].items()}
    return msgspec.convert({"declared": [fields]}, _DeclarationsFile).declared[0]
