"""A document's `macros/` folder, which has a file for each macro."""

import re
from pathlib import Path

from msgspec import Struct

from fieldterm.engine.macros.steps import Step
from fieldterm.errors import FieldtermError, NotFoundError
from fieldterm.studies.storage import read_stored, write_stored

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


class Macro(Struct):
    steps: list[Step]
    description: str = ""
    revision: int = 1
    from_archive: bool = False


class MacroStore:
    def __init__(self, document: Path) -> None:
        self._folder = document / "macros"

    def names(self) -> list[str]:
        return sorted(file.stem for file in self._folder.glob("*.json"))

    def read(self, name: str) -> Macro:
        path = self._path(name)
        if not path.exists():
            raise NotFoundError(f"There is no macro named '{name}'.")
        return read_stored(path, Macro)

    def write(self, name: str, macro: Macro, revision: int) -> None:
        """`revision` is that of the macro to replace, or 0 for a new one."""
        if not macro.steps:
            raise FieldtermError("A macro needs at least one step.")
        path = self._path(name)
        current = self.read(name).revision if path.exists() else 0
        if revision != current:
            raise FieldtermError(
                f"The macro '{name}' is at revision {current}, not {revision}. Nothing was written."
            )
        macro.revision = current + 1
        write_stored(path, macro)

    def _path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise FieldtermError("A macro's name is up to 64 lower-case letters, digits, - and _.")
        path = self._folder / f"{name}.json"
        if path.is_symlink() or self._folder.is_symlink():
            raise FieldtermError(f"{path} leads through a link, and is not part of the document")
        return path
