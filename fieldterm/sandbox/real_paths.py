"""Resolving and comparing paths."""

import os
from collections.abc import Iterable
from pathlib import Path


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    # Text is compared, as `is_relative_to` is too slow for the thousands of calls in a command.
    text = f"{path}/"
    return any(text.startswith(f"{str(folder).rstrip('/')}/") for folder in folders)


def real_path(path: str | Path, root: Path = Path("/")) -> Path:
    return Path(os.path.realpath(root / os.path.expanduser(path)))


def real_paths(paths: Iterable[str | Path]) -> list[Path]:
    return [real_path(path) for path in paths]
