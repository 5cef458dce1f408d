"""Adapts a box's `save(path)` and `restore(path)` to hooks that pass the file as base64.

The engine stores the file, because a sandboxed kernel cannot write in the document.
"""

from __future__ import annotations

import base64
import inspect
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .registration import Function

_MAX_BYTES = 64 << 20


def saving_hook(save: Function) -> Function:
    async def hook() -> str:
        with _temporary_path() as path:
            if inspect.isawaitable(result := save(path)):
                await result
            if not path.is_file():
                raise FileNotFoundError("save(path) wrote no file at that path")
            if path.stat().st_size > _MAX_BYTES:
                raise ValueError(f"the file is over the limit of {_MAX_BYTES >> 20} MB")
            return base64.b64encode(path.read_bytes()).decode()

    return hook


def restoring_hook(restore: Function) -> Function:
    async def hook(encoded: str | None) -> None:
        with snapshot_file(encoded) as path:
            if inspect.isawaitable(result := restore(path)):
                await result

    return hook


@contextmanager
def snapshot_file(encoded: str | None) -> Iterator[Path | None]:
    """Yield a temporary file with this content, or None if there is no snapshot."""
    if encoded is None:
        yield None
        return
    with _temporary_path() as path:
        path.write_bytes(base64.b64decode(encoded))
        yield path


@contextmanager
def _temporary_path() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="fieldterm-state-") as folder:
        yield Path(folder) / "state"
