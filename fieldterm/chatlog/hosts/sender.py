"""Runs on the other machine, sent there as text: any Python 3.7 will do, with no fieldterm.

It reads one line of JSON, and writes each file that is new or changed: a line that describes it,
its new bytes in compressed pieces, and a line with its digest. It only ever reads.
"""

from __future__ import annotations

import hashlib
import json
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

GREETING = "fieldterm-sender 1"
PIECE = 1 << 20
_SKIPPED_FOLDERS = (".git", "node_modules", "__pycache__", ".venv")
# Never a database: those hold credentials too.
_LOGS = (".jsonl", ".json", ".zst", ".txt")
_IN_A_NAMED_FOLDER = (*_LOGS, ".zip", ".edn", ".md", ".png", ".jpg", ".jpeg", ".webp", ".gif")


def _say(**fields: Any) -> None:
    sys.stdout.buffer.write(json.dumps(fields).encode() + b"\n")


def _files(root: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    if os.path.isfile(root):
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in _SKIPPED_FOLDERS]
        yield from (os.path.join(folder, n) for n in names if n.lower().endswith(suffixes))


def _pieces(file: BinaryIO, size: int) -> Iterator[bytes]:
    while size > 0:
        piece = file.read(min(PIECE, size))
        if not piece:
            return
        size -= len(piece)
        yield piece


def _send(path: str, known: list[Any] | None) -> None:
    status = os.stat(path)
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    if not stat.S_ISREG(status.st_mode) or (known and known[0] == stamp):
        return
    with open(path, "rb") as file:
        digest = hashlib.sha256()
        for piece in _pieces(file, known[1] if known else 0):
            digest.update(piece)
        if not known or digest.hexdigest() != known[2]:  # Rewritten, not only added to.
            digest = hashlib.sha256()
            file.seek(0)
        _say(path=path, offset=file.tell(), stamp=stamp, modified=status.st_mtime)
        for piece in _pieces(file, status.st_size - file.tell()):
            digest.update(piece)
            packed = zlib.compress(piece, 1)
            _say(packed=len(packed))
            sys.stdout.buffer.write(packed)
        _say(digest=digest.hexdigest())


def main() -> None:
    asked = json.loads(sys.stdin.buffer.readline())
    sys.stdout.buffer.write(f"\n{GREETING}\n".encode())
    roots: list[tuple[str, tuple[str, ...]]] = [
        (path, _IN_A_NAMED_FOLDER) for path in asked["paths"]
    ]
    for variable, below, defaults in asked["places"]:
        moved = os.environ.get(variable)
        roots += [(os.path.join(top, below), _LOGS) for top in ([moved] if moved else defaults)]
    for given, suffixes in roots:
        root = os.path.abspath(os.path.expanduser(given))
        if given in asked["paths"] and not os.path.exists(root):
            _say(path=given, problem="no such file or folder")
        for path in _files(root, suffixes):
            try:
                if not path.startswith(tuple(asked["forgotten"])):
                    path.encode()
                    _send(path, asked["known"].get(path))
            except (OSError, UnicodeError) as error:
                name = path.encode(errors="replace").decode()
                _say(path=name, problem=getattr(error, "strerror", "its name is not UTF-8"))
    _say(done=True)


if __name__ == "__main__":
    main()
