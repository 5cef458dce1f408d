"""Finds a model's file, and checks its hash. The engine does the downloading."""

from __future__ import annotations

import hashlib
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

_SHA256 = re.compile(r"[0-9a-fA-F]{64}")
_CHUNK_BYTES = 1 << 20


def find_file(source: Any, file: str, download: bool = False) -> Path:
    """Return the path of `file` in a folder, or in a model that is named."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        for path in (folder / file, folder / Path(file).name):
            if path.is_file():
                return path
        raise FileNotFoundError(f"the model's folder {folder} has no {file}")
    if folder.exists():
        raise NotADirectoryError(f"{folder} is a file, not a folder with {file} in it")

    from .views import box_function

    model_file = box_function("model_file")
    if model_file is None:
        raise FileNotFoundError(f"{source} is not a folder, and only a box can fetch a model")
    return Path(model_file(source, file, download))


def file_version(path: Path) -> tuple[int, int]:
    """Return a value that changes when the file does."""
    status = os.stat(path)
    return status.st_mtime_ns, status.st_size


def check_hash(path: Path, sha256: str) -> None:
    if not isinstance(sha256, str) or not _SHA256.fullmatch(sha256):
        raise ValueError(f"sha256 must be 64 hexadecimal digits, not {sha256!r}")
    actual = _hash(path, file_version(path))
    if actual != sha256.lower():
        raise ValueError(
            f"{path} has the wrong hash: its SHA-256 is {actual}, not {sha256.lower()}."
            " It is damaged, or is another version."
        )


@lru_cache(maxsize=64)
def _hash(path: Path, version: tuple[int, int]) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()
