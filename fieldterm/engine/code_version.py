"""Telling an engine that runs the installed code from one that was started before an upgrade."""

import os
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import fieldterm


def installed_version() -> str:
    """The release, with a digest of the package's files as they are on disk now.

    The release alone would miss `git pull`, and a new install from a later commit.
    """
    package, digest = Path(fieldterm.__file__).parent, blake2b(digest_size=8)
    for parent, folders, names in os.walk(package):
        folders[:] = sorted(filter(_is_source, folders))
        for name in sorted(filter(_is_source, names)):
            path = os.path.join(parent, name)
            with suppress(OSError), open(path, "rb") as file:  # An upgrade may be under way.
                digest.update(os.fsencode(path.removeprefix(str(package))) + b"\0" + file.read())
    return f"{fieldterm.__version__}+{digest.hexdigest()}"


def _is_source(name: str) -> bool:
    """Not bytecode, nor an editor's swap or backup file."""
    return not (name == "__pycache__" or name.startswith((".", "#")) or name.endswith("~"))


def outdated_message(busy: list[str]) -> str:
    """With nothing busy, it is other clients that keep the engine."""
    if busy:
        reason = f"it is busy with {', '.join(busy)}. It is replaced once that has ended"
    else:
        reason = "it is open in another fieldterm. It is replaced once that is closed"
    return (
        f"This document's engine runs another version of fieldterm, and {reason}; until then the"
        " agent is unavailable. `fieldterm engine stop` ends it now, with all that it runs."
    )
