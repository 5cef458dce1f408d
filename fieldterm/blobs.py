"""A document's `blobs/` folder, in which each file is named by the digest of its content."""

import re
from hashlib import sha256
from pathlib import Path

from fieldterm.files import write_atomically

_NAME = re.compile(r"[0-9a-f]{32}\.\w+")


def blob_file(document: Path, name: str) -> Path | None:
    """The blob's path, if it exists. A log may come from anyone, so no name may lead elsewhere."""
    if not _NAME.fullmatch(name):
        return None
    path = document / "blobs" / name
    if path.is_symlink() or path.parent.is_symlink() or not path.is_file():
        return None
    return path


def read_blob(document: Path, name: str) -> bytes | None:
    path = blob_file(document, name)
    return path.read_bytes() if path else None


def digest_of(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]


def store_blob(document: Path, data: bytes, suffix: str = "") -> Path:
    path = document / "blobs" / (digest_of(data) + suffix)
    if not path.exists():
        write_atomically(path, data)
    return path
