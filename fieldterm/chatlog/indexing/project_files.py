"""Finds the logs that a program keeps in each project, and in no central folder."""

import os
from contextlib import suppress
from pathlib import Path

from fieldterm.chatlog.sources import readers
from fieldterm.chatlog.store import Archive
from fieldterm.text import clean_text


def find_project_files(archive: Archive) -> list[str]:
    """Look in the current folder, in the chats' folders, and at the top of their repositories."""
    folders = {Path(folder) for folder in archive.store.chats.folders() if os.path.isabs(folder)}
    with suppress(OSError):
        folders.add(Path.cwd())
    folders |= {_repository_top(folder) for folder in folders}
    names = [name for reader in readers() for name in reader.project_files]
    paths = {str(folder / name) for folder in folders for name in names}
    # A link in somebody else's repository could lead to any file.
    found = [path for path in paths if os.path.isfile(path) and not os.path.islink(path)]
    return sorted(path for path in map(os.path.realpath, found) if clean_text(path) == path)


def _repository_top(folder: Path) -> Path:
    tops = (each for each in (folder, *folder.parents) if os.path.exists(each / ".git"))
    return next(tops, folder)
