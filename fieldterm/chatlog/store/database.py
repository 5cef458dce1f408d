"""Old names, kept until their callers use the storage interface."""

from pathlib import Path

from fieldterm.chatlog.store.errors import DISK_FULL, is_damage
from fieldterm.locks import fast_file_lock as lock

__all__ = ["DISK_FULL", "is_damage", "lock", "set_aside_files"]


def set_aside_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("archive.damaged-*.db"), reverse=True)
