"""One reader for each chat format. Nothing outside this package knows a format."""

from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from fieldterm.chatlog.sources.shared.encoding import as_utf8

if TYPE_CHECKING:  # Every search imports this package for `places`, and needs no reader.
    from fieldterm.chatlog.sources.reader import Reader

HEAD_BYTES = 64 << 10
ZIP = b"PK\x03\x04"
ENTRY_POINTS = "fieldterm.sources"


@cache
def readers() -> "tuple[Reader, ...]":
    """The `READER` of each module here, and those of other packages. Loose claims come last."""
    every = [*_own_readers(), *plugin_readers()[0]]
    return tuple(sorted(every, key=lambda reader: reader.claims_loosely))


def _own_readers() -> "list[Reader]":
    from importlib import import_module
    from pkgutil import iter_modules

    modules = (import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__))
    return [module.READER for module in modules if hasattr(module, "READER")]


def plugin_readers() -> "tuple[list[Reader], list[str]]":
    """Those that other packages declare, and what is wrong with any that cannot be used."""
    from importlib.metadata import entry_points

    from fieldterm.chatlog.sources.reader import Reader

    added, problems, taken = [], [], {reader.name for reader in _own_readers()}
    for point in entry_points(group=ENTRY_POINTS):
        try:
            if not isinstance(reader := point.load(), Reader) or reader.name in taken:
                raise TypeError("it must be an instance of Reader, with a name of its own")
            added.append(reader)
        except Exception as error:  # Somebody else's code must not keep ours from working.
            problems.append(f"The source '{point.name}' ({point.value}) was left out: {error}")
    return added, problems


def read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return as_utf8(file.read(HEAD_BYTES))


def readers_for(path: Path, head: bytes) -> "list[Reader]":
    """The first that claims the file; for a zip, which may hold several exports, all that do."""
    claiming = (reader for reader in readers() if reader.claims(path, head))
    return list(islice(claiming, None if head.startswith(ZIP) else 1))


def reader_for(path: Path, head: bytes) -> "Reader | None":
    return next(iter(readers_for(path, head)), None)


def looks_like_chat_file(path: Path, head: bytes) -> bool:
    """Whether a person would wonder why nothing came of this file."""
    start = head.lstrip()
    if not start or any(reader.is_side_file(path, head) for reader in readers()):
        return False
    if path.suffix == ".jsonl" and b"\n" not in head and len(head) < HEAD_BYTES:
        # A log's first line may be half written.
        return not start.startswith(b"{") or start.rstrip().endswith(b"}")
    if path.suffix == ".json":
        return path.stem.startswith("conversations") or not start.startswith((b"{", b"["))
    return path.suffix in (".jsonl", ".zip")
