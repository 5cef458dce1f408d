"""Finding the installed readers, and choosing the one for a file."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from fieldterm.chatlog.sources.shared.head import HEAD_BYTES, ZIP_MAGIC
from fieldterm.logs import logger

if TYPE_CHECKING:  # Every search imports this module and needs no reader, so they load late.
    from fieldterm.chatlog.sources.reader import Reader

ENTRY_POINT_GROUP = "fieldterm.sources"
READERS_FOLDER = os.path.dirname(__file__)


@cache
def readers() -> "tuple[Reader, ...]":
    """Return every reader, in the order in which they are offered a file."""
    plugins, _ = plugin_readers()
    installed = [*_built_in_readers(), *plugins]
    return tuple(sorted(installed, key=lambda reader: reader.claims_loosely))


def _built_in_readers() -> "list[Reader]":
    """Return the `READER` of each module in this package that has one."""
    from importlib import import_module
    from pkgutil import iter_modules

    names = [f"{__package__}.{module.name}" for module in iter_modules([READERS_FOLDER])]
    return [module.READER for module in map(import_module, names) if hasattr(module, "READER")]


def plugin_readers() -> "tuple[list[Reader], list[str]]":
    """Return the readers that other packages declare, and a message for each that is unusable."""
    from importlib.metadata import entry_points

    from fieldterm.chatlog.sources.reader import Reader

    built_in_names = {reader.name for reader in _built_in_readers()}
    plugins, problems = [], []
    for point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            reader = point.load()
            if not isinstance(reader, Reader) or reader.name in built_in_names:
                raise TypeError("it must be an instance of Reader, with a name of its own")
            plugins.append(reader)
        except Exception as error:  # Somebody else's code must not keep ours from working.
            logger().exception("A reader from another package could not be loaded")
            problems.append(f"The source '{point.name}' ({point.value}) was left out: {error}")
    return plugins, problems


def readers_for(path: Path, head: bytes) -> "list[Reader]":
    """Return the first reader that claims the file.

    A zip may hold several programs' exports, so it goes to every reader that claims it.
    """
    claimants = []
    for reader in readers():
        if reader.claims(path, head):
            claimants.append(reader)
            if not head.startswith(ZIP_MAGIC):
                break
    return claimants


def reader_for(path: Path, head: bytes) -> "Reader | None":
    claimants = readers_for(path, head)
    return claimants[0] if claimants else None


def looks_like_chat_file(path: Path, head: bytes) -> bool:
    """Whether a file that no reader claims looks enough like a chat to be reported as skipped."""
    start = head.lstrip()
    if not start or any(reader.is_side_file(path, head) for reader in readers()):
        return False
    if path.suffix == ".jsonl" and b"\n" not in head and len(head) < HEAD_BYTES:
        is_half_written = start.startswith(b"{") and not start.rstrip().endswith(b"}")
        return not is_half_written
    if path.suffix == ".json":
        return path.stem.startswith("conversations") or not start.startswith((b"{", b"["))
    return path.suffix in (".jsonl", ".zip")
