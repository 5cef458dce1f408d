"""The stages and rules that boxes have declared. They are kept, to be listed before a box runs."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically
from fieldterm.notebook.runs.registry import Registration
from fieldterm.studies.fingerprints import hash_of

VERSION = 1
FOLDER = "studies"
Stored = TypeVar("Stored")
# It becomes part of a path, and a document may come from anyone.
StageName = Annotated[str, Meta(pattern=r"\A[A-Za-z]\w{0,39}\.[A-Za-z]\w{0,39}\Z")]


class Declaration(Struct, tag_field="kind", kw_only=True):
    name: StageName
    box: str
    code: dict[str, str]
    """The digests of its box and that box's ancestors, as they ran."""


class DeclaredStage(Declaration, tag="stage"):
    version: str
    description: str
    needs: list[str]
    paths: dict[str, str]
    values: dict[str, str]
    """A hash of each."""


class Seed(Struct):
    case: Any
    outcome: Any


class DeclaredRule(Declaration, tag="rule", omit_defaults=True):
    path: str
    seeds: dict[str, Seed]
    control: Any
    marker: str = ""
    editable: list[str] = msgspec.field(default_factory=list)
    checks: str = ""


class _File(Struct):
    declared: list[DeclaredStage | DeclaredRule]


class _Versioned(Struct):
    version: int


def read_stored(path: Path, kind: type[Stored]) -> Stored:
    """One of the JSON files under studies/."""
    try:
        if (
            version := msgspec.json.decode(text := read_text(path), type=_Versioned).version
        ) > VERSION:
            raise FieldtermError(f"{path} was written by a newer fieldterm (format {version})")
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise FieldtermError(f"{path} cannot be read: {error}") from None


def write_stored(path: Path, value: Struct) -> None:
    if path.parent.is_symlink():
        raise FieldtermError(f"{path.parent} is a link, not part of the document")
    data = msgspec.json.encode({"version": VERSION} | msgspec.to_builtins(value))
    write_atomically(path, msgspec.json.format(data) + b"\n")


class Declarations:
    def __init__(self, document: Path) -> None:
        self._path = document / FOLDER / "declared.json"
        try:
            declared = read_stored(self._path, _File).declared
        except (FieldtermError, OSError):  # Running the boxes declares them again.
            declared = []
        self.by_name = {declaration.name: declaration for declaration in declared}

    def replace(self, box: str, registrations: list[Registration], code: dict[str, str]) -> bool:
        """With what the box's run has offered. Whether anything changed."""
        made: list[dict[str, Any]] = [
            {"kind": o.kind, "name": o.name, "box": box, "code": code, **o.declared}
            for o in registrations
        ]
        for stage in (stage for stage in made if "values" in stage):
            stage["values"] = {name: hash_of(value) for name, value in stage["values"].items()}
        fresh = {d.name: d for d in msgspec.convert({"declared": made}, _File).declared}
        kept = {name: d for name, d in self.by_name.items() if d.box != box or name in fresh}
        before, self.by_name = self.by_name, kept | fresh
        # As JSON, since 1 equals True and 1.0 in Python.
        if changed := msgspec.json.encode(before) != msgspec.json.encode(self.by_name):
            write_stored(self._path, _File(list(self.by_name.values())))
        return changed
