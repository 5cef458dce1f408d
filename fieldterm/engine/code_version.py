"""Identifies the installed code, so that an engine started before an upgrade can be detected."""

import os
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import fieldterm


def installed_version() -> str:
    """Return the release number, with a digest of the package's files as they are on disk now.

    The release number alone would miss a `git pull`, or a new install from a later commit.
    """
    package = Path(fieldterm.__file__).parent
    digest = blake2b(digest_size=8)
    for parent, folders, names in os.walk(package):
        folders[:] = sorted(filter(_is_source, folders))
        for name in sorted(filter(_is_source, names)):
            path = os.path.join(parent, name)
            with suppress(OSError), open(path, "rb") as file:  # An upgrade may be under way.
                digest.update(os.fsencode(path.removeprefix(str(package))) + b"\0" + file.read())
    return f"{fieldterm.__version__}+{digest.hexdigest()}"


def _is_source(name: str) -> bool:
    """Return False for bytecode, and for an editor's swap and backup files."""
    return not (name == "__pycache__" or name.startswith((".", "#")) or name.endswith("~"))
