"""How to build a stage: its inputs, its dependencies and the arguments for its recipe."""

import os
from pathlib import Path
from typing import Any, Protocol

from fieldterm.errors import FieldtermError, describe
from fieldterm.studies.declarations import DeclaredStage
from fieldterm.studies.fingerprints import FileHashes
from fieldterm.studies.types import Attempt


class Plan(Protocol):
    """Something that can be built: a stage of a study, or the replay of a rule."""

    name: str
    box: str
    version: str
    description: str
    needs: list[str]

    def hash_inputs(self) -> dict[str, str]:
        """Return a hash of each input, or raise if one cannot be read. This can be slow."""

    def blocked_reason(self) -> str:
        """Return any reason, apart from its inputs and dependencies, why it may not be built."""

    def prepare(self, attempt: Attempt, folder: Path) -> dict[str, Any]:
        """Set up an attempt's folder, and return the `values` and `paths` for the recipe."""

    def on_success(self, attempt: Attempt) -> None:
        """Called before a successful attempt is saved. It may change the result and message."""


class StagePlan:
    """The plan for a stage that a box declared with `build_runner`."""

    def __init__(self, declared: DeclaredStage, folder: Path, file_hashes: FileHashes) -> None:
        self.name = declared.name
        self.box = declared.box
        self.version = declared.version
        self.description = declared.description
        self.needs = declared.needs
        self._value_hashes = declared.values
        self._file_hashes = file_hashes
        self._paths = {
            name: folder / os.path.expanduser(path) for name, path in declared.paths.items()
        }

    def hash_inputs(self) -> dict[str, str]:
        path_hashes = {name: self._file_hashes.hash(path) for name, path in self._paths.items()}
        return path_hashes | self._value_hashes

    def blocked_reason(self) -> str:
        return ""

    def prepare(self, attempt: Attempt, folder: Path) -> dict[str, Any]:
        # The kernel already has the values. Only their hashes are kept here.
        return {"values": {}, "paths": {name: str(path) for name, path in self._paths.items()}}

    def on_success(self, attempt: Attempt) -> None:
        pass


def try_hash_inputs(plan: Plan) -> dict[str, str] | str:
    """Return the hashes of a plan's inputs, or else the reason why they cannot be read."""
    try:
        return plan.hash_inputs()
    except FileNotFoundError as error:
        return f"its input {Path(error.filename).name} is missing ({error.filename})"
    except (FieldtermError, OSError, ValueError) as error:
        return describe(error).rstrip(".")
