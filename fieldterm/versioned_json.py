"""Reading a stored JSON file that has a `version`."""

from pathlib import Path
from typing import TypeVar

import msgspec

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text

Stored = TypeVar("Stored")
CAN_BE_DELETED = "Delete it to start afresh."


class _Header(msgspec.Struct):
    version: int = 1


def read_versioned(path: Path, kind: type[Stored], version: int, advice: str = "") -> Stored:
    """Read a file of this version or an earlier one. `advice` says what to do if it is damaged.

    The version is checked first, so that a later release's file is never called damaged.
    """
    text = read_text(path)
    try:
        found = msgspec.json.decode(text, type=_Header).version
        if found > version:
            raise FieldtermError(
                f"{path} was written by a newer fieldterm: it has version {found},"
                f" and this one reads {version}."
            )
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise FieldtermError(f"{path} is damaged ({error}). {advice}".rstrip()) from None
