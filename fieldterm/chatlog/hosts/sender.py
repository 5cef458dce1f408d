"""The program that runs on the other machine. It needs only Python 3.7, and not fieldterm.

It is sent there as text, and reads one line of JSON that says what to send. For each file that is
new or changed it writes a line that describes the file, the new bytes in compressed chunks, and a
line with the file's digest. It changes nothing on that machine.
"""

from __future__ import annotations

import glob
import hashlib
import json
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

GREETING = "fieldterm-sender 1"
CHUNK_BYTES = 1 << 20
_SKIPPED_FOLDERS = (".git", "node_modules", "__pycache__", ".venv")
# Databases are never sent, because they also hold credentials.
_LOG_SUFFIXES = (".jsonl", ".json", ".zst", ".txt")
_NAMED_FOLDER_SUFFIXES = (
    *_LOG_SUFFIXES,
    ".zip",
    ".edn",
    ".md",
    ".png",
    ".jpg",
    ".jpeg",
    ".webp",
    ".gif",
)


def _write_line(**fields: Any) -> None:
    sys.stdout.buffer.write(json.dumps(fields).encode() + b"\n")


def _find_files(root: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    if os.path.isfile(root):
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in _SKIPPED_FOLDERS]
        for name in names:
            if name.lower().endswith(suffixes):
                yield os.path.join(folder, name)


def _read_chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    while size > 0:
        chunk = file.read(min(CHUNK_BYTES, size))
        if not chunk:
            return
        size -= len(chunk)
        yield chunk


def _send_file(path: str, known: list[Any] | None) -> None:
    """Send what the receiver lacks. `known` is the stamp, size and digest of its copy, if any."""
    status = os.stat(path)
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    known_stamp, known_size, known_digest = known or (None, 0, None)
    if not stat.S_ISREG(status.st_mode) or stamp == known_stamp:
        return
    with open(path, "rb") as file:
        digest = hashlib.sha256()
        for chunk in _read_chunks(file, known_size):
            digest.update(chunk)
        if digest.hexdigest() != known_digest:  # The file is new or rewritten, so all is sent.
            digest = hashlib.sha256()
            file.seek(0)
        _write_line(path=path, offset=file.tell(), stamp=stamp, modified=status.st_mtime)
        for chunk in _read_chunks(file, status.st_size - file.tell()):
            digest.update(chunk)
            packed = zlib.compress(chunk, 1)
            _write_line(packed=len(packed))
            sys.stdout.buffer.write(packed)
        _write_line(digest=digest.hexdigest())


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    sys.stdout.buffer.write(f"\n{GREETING}\n".encode())
    roots: list[tuple[str, tuple[str, ...]]] = [
        (path, _NAMED_FOLDER_SUFFIXES) for path in request["paths"]
    ]
    for variable, below, defaults in request["places"]:
        override = os.environ.get(variable)
        folders = [override] if override else defaults
        for folder in folders:
            pattern = os.path.join(glob.escape(os.path.expanduser(folder)), below)
            roots += [(path, _LOG_SUFFIXES) for path in sorted(glob.glob(pattern))]
    for path_as_given, suffixes in roots:
        root = os.path.abspath(os.path.expanduser(path_as_given))
        if path_as_given in request["paths"] and not os.path.exists(root):
            _write_line(path=path_as_given, problem="no such file or folder")
        for path in _find_files(root, suffixes):
            try:
                if not path.startswith(tuple(request["forgotten"])):
                    path.encode()  # Raises if the name is not UTF-8.
                    _send_file(path, request["known"].get(path))
            except (OSError, UnicodeError) as error:
                name = path.encode(errors="replace").decode()
                _write_line(path=name, problem=getattr(error, "strerror", "its name is not UTF-8"))
    _write_line(done=True)


if __name__ == "__main__":
    main()
