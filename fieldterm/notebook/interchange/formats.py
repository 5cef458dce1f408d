"""The formats that boxes are exchanged in, and the saving of an exported file."""

import os
from pathlib import Path
from typing import Literal

from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically

FileFormat = Literal["ipynb", "py"]


def format_of(path: Path) -> FileFormat:
    match path.suffix.lower():
        case ".ipynb":
            return "ipynb"
        case ".py":
            return "py"
    raise FieldtermError(f"{path} must end in .ipynb, for a notebook, or in .py, for a script.")


def save_export(path: Path, text: str) -> None:
    """Write the file in one step. A file that it replaces passes on its permissions."""
    path = Path(os.path.realpath(path))
    if not path.parent.is_dir():
        raise FieldtermError(f"There is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise FieldtermError(f"{path} is not a file.")
    mode = path.stat().st_mode if path.exists() else None
    write_atomically(path, text)
    if mode is not None:
        path.chmod(mode)
