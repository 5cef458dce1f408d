"""Reading and writing the versioned JSON files in a document's `studies/` folder."""

from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically

VERSION = 1
STUDIES_FOLDER = "studies"
Stored = TypeVar("Stored")


class _Header(Struct):
    version: int


def read_stored(path: Path, kind: type[Stored]) -> Stored:
    try:
        text = read_text(path)
        version = msgspec.json.decode(text, type=_Header).version
        if version > VERSION:
            raise FieldtermError(f"{path} was written by a newer fieldterm (format {version})")
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise FieldtermError(f"{path} cannot be read: {error}") from None


def write_stored(path: Path, value: Struct) -> None:
    if path.parent.is_symlink():
        raise FieldtermError(f"{path.parent} is a link, not part of the document")
    data = msgspec.json.encode({"version": VERSION} | msgspec.to_builtins(value))
    write_atomically(path, msgspec.json.format(data) + b"\n")
