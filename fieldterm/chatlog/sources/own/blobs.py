"""The files that a log refers to. A log may come from anyone, so no name may lead elsewhere."""

import re
from pathlib import Path

_NAME = re.compile(r"[0-9a-f]{32}\.\w+")


def blob_file(document: Path, name: str) -> Path | None:
    path = document / "blobs" / name
    is_linked = _NAME.fullmatch(name) and (path.is_symlink() or path.parent.is_symlink())
    return path if _NAME.fullmatch(name) and not is_linked and path.is_file() else None


def read_blob(document: Path, name: str) -> bytes | None:
    return path.read_bytes() if (path := blob_file(document, name)) else None
