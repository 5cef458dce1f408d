"""A checkout's own settings, in `.fieldterm/settings.toml`.

A value that would run something, or allow more, must not be used without `consent`.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from fieldterm.agent.project.checkout_files import TextFile, git_root, read_file
from fieldterm.errors import FieldtermError
from fieldterm.settings import parse_toml

PROJECT_SETTINGS = ".fieldterm/settings.toml"
T = TypeVar("T")


@dataclass(frozen=True)
class ProjectSettings:
    file: TextFile
    """Its text is empty if the checkout has no settings."""
    values: dict[str, Any] = field(default_factory=dict)

    def get(self, name: str, kind: type[T], default: T) -> T:
        """Return a value or a table, checked against its type. Raises FieldtermError."""
        if name not in self.values:
            return default
        try:
            return msgspec.convert(self.values[name], kind)
        except msgspec.ValidationError as error:
            raise FieldtermError(f"{self.file.path}: {name}: {error}") from None


def load_project_settings(folder: Path | str) -> ProjectSettings:
    """Read the settings of a folder, or else of its checkout. Raises FieldtermError or OSError."""
    folder = Path(folder)
    root = git_root(folder)
    for place in (folder, root):
        if file := read_file(place / PROJECT_SETTINGS, root):
            return ProjectSettings(file, parse_toml(file.text, file.path))
    return ProjectSettings(TextFile(root / PROJECT_SETTINGS, ""))
