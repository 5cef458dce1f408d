"""Reads the files with which a checkout instructs the agent. Anyone may have written them."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from fieldterm.errors import FieldtermError
from fieldterm.files import decode_text

MAX_FILE_BYTES = 1024 * 1024


class TextFile(NamedTuple):
    path: Path
    text: str

    @property
    def digest(self) -> str:
        """The hash to which consent is tied. It is of the text that was read, and is then used."""
        return hashlib.sha256(self.text.encode()).hexdigest()


def read_file(path: Path, root: Path | None) -> TextFile | None:
    """Return a file's text, or None if there is no such file. Raises FieldtermError or OSError.

    With a `root`, the file is a checkout's, and a link may lead only to a file of the same kind
    in that checkout. Otherwise a clone could have any private file, or `.env`, sent to a model.
    """
    if not os.path.isfile(path):
        return None
    target = path.resolve()
    if root is not None:
        root = root.resolve()
        if not target.is_relative_to(root) or ".git" in target.relative_to(root).parts:
            raise FieldtermError(f"{path} is a link that leads out of the checkout")
        if target.suffix != path.suffix:
            raise FieldtermError(f"{path} is a link to another kind of file")
    with target.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise FieldtermError(f"{path} is larger than 1 MiB")
    return TextFile(path, decode_text(data, path))


def git_root(folder: Path) -> Path:
    """Return the top of the checkout that holds a folder, or the folder if it is in none."""
    for candidate in (folder, *folder.parents):
        if os.path.exists(candidate / ".git"):
            return candidate
    return folder


def folders_from_git_root(folder: Path) -> list[Path]:
    """Return the top of the checkout, and each folder below it down to this one."""
    root = git_root(folder)
    return [parent for parent in (*reversed(folder.parents), folder) if parent.is_relative_to(root)]
