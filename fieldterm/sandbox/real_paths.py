"""Resolving and comparing paths."""

import os
import stat
from collections.abc import Iterable
from functools import cache
from pathlib import Path


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    # Text is compared, as `is_relative_to` is too slow for the thousands of calls in a command.
    text = f"{path}/"
    return any(text.startswith(f"{str(folder).rstrip('/')}/") for folder in folders)


def real_path(path: str | Path, root: Path = Path("/")) -> Path:
    return Path(os.path.realpath(root / os.path.expanduser(path)))


def real_paths(paths: Iterable[str | Path]) -> list[Path]:
    """`real_path` of each. Each file tool asks about 150 paths, so shared folders are read once."""

    @cache
    def resolve(path: str) -> tuple[str, bool]:
        """Return the real path, and whether it exists."""
        parent, _, name = path.rpartition("/")
        if parent and name not in ("", ".", ".."):
            real_parent, parent_exists = resolve(parent)
            path = f"{real_parent.rstrip('/')}/{name}"
            if not parent_exists:
                return path, False
            try:
                if not stat.S_ISLNK(os.lstat(path).st_mode):
                    return path, True
            except (OSError, ValueError):
                return path, False
        real = os.path.realpath(path)
        return real, os.path.exists(real)

    return [Path(resolve(os.path.join("/", os.path.expanduser(path)))[0]) for path in paths]
