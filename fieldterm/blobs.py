"""The files that a log refers to. A log may come from anyone, so no name may lead elsewhere."""

import re
from hashlib import sha256
from pathlib import Path

from fieldterm.files import write_atomically

_NAME = re.compile(r"[0-9a-f]{32}\.\w+")


def blob_file(document: Path, name: str) -> Path | None:
    path = document / "blobs" / name
    is_linked = _NAME.fullmatch(name) and (path.is_symlink() or path.parent.is_symlink())
    return path if _NAME.fullmatch(name) and not is_linked and path.is_file() else None


def read_blob(document: Path, name: str) -> bytes | None:
    return path.read_bytes() if (path := blob_file(document, name)) else None


def digest_of(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]


def store_blob(document: Path, data: bytes, suffix: str = "") -> Path:
    if not (path := document / "blobs" / (digest_of(data) + suffix)).exists():
        write_atomically(path, data)
    return path
