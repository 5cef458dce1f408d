"""A person's consent to what a checkout's file would run or allow.

It is kept outside the checkout and tied to the file's hash, so a clone brings none, and a change
to the file ends it. Neither `--yes` nor an approval mode gives it.
"""

from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.agent.project.checkout_files import TextFile
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.folders import config_folder, make_private
from fieldterm.locks import fast_file_lock
from fieldterm.versioned_json import CAN_BE_DELETED, read_versioned

VERSION = 1


class _Stored(Struct):
    version: int = VERSION
    files: dict[str, str] = {}
    """The SHA-256 of each trusted file's text, by the file's absolute path."""


def has_consent(file: TextFile) -> bool:
    """Whether the person trusts this very text at this path. A damaged record trusts nothing."""
    try:
        return _load().files.get(str(file.path)) == file.digest
    except (FieldtermError, OSError):
        return False


def give_consent(file: TextFile) -> None:
    with fast_file_lock(_lock_path()):
        stored = _load()
        stored.files[str(file.path)] = file.digest
        _save(stored)


def revoke_consent(folder: Path) -> int:
    """Forget the consent to every file in a folder. Returns how many there were."""
    with fast_file_lock(_lock_path()):
        stored = _load()
        revoked = [path for path in stored.files if Path(path).is_relative_to(folder)]
        for path in revoked:
            del stored.files[path]
        _save(stored)
    return len(revoked)


def consent_path() -> Path:
    return config_folder() / "trusted-files.json"


def _lock_path() -> Path:
    return make_private(config_folder()) / "trusted-files.lock"


def _load() -> _Stored:
    path = consent_path()
    if not path.exists():
        return _Stored()
    return read_versioned(path, _Stored, VERSION, CAN_BE_DELETED)


def _save(stored: _Stored) -> None:
    write_atomically(consent_path(), msgspec.json.format(msgspec.json.encode(stored)))
