"""The folders that the sandbox keeps between commands, and their expiry."""

import os
import re
import shutil
import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from fieldterm.folders import cache_folder, make_private

_TEMPORARY_DAYS = 7
_EXPIRY_FILE = re.compile(r"[0-9a-f]{16}\.expires")


def kept_folder(key: bytes, days: float) -> Path:
    """A private folder for a key. It is removed once it has not been asked for in that long."""
    store = make_private(cache_folder() / "sandbox").resolve()
    _remove_expired(store)
    folder = store / blake2b(key, digest_size=8).hexdigest()
    expiry = time.time() + days * 86_400
    # Beside the folder, since confined code can change anything inside it.
    folder.with_suffix(".expires").touch()
    os.utime(folder.with_suffix(".expires"), (expiry, expiry))
    return make_private(folder)


def temporary_folder(root: Path) -> Path:
    """The `TMPDIR` of every command that runs in this working folder."""
    return kept_folder(b"temporary\0" + os.fsencode(root), _TEMPORARY_DAYS)


def _remove_expired(store: Path) -> None:
    for file in store.iterdir():
        with suppress(FileNotFoundError):  # Another engine may be doing the same.
            # A file that was only just made has not been given its date yet.
            if _EXPIRY_FILE.fullmatch(file.name) and file.stat().st_mtime < time.time() - 60:
                shutil.rmtree(file.with_suffix(""), ignore_errors=True)
                file.unlink()
