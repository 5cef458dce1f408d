"""Opens the files of a scope, and nothing outside it.

A path is walked one folder at a time, each opened from the one before without following a link.
A check by name would not do, because a folder can be swapped for a link after the check.
"""

import os
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fieldterm.agent.repo.globs import matcher
from fieldterm.agent.repo.sandbox_rules import check_profile
from fieldterm.agent.repo.scope import Scope
from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder, config_folder, data_folder

MAX_FILE_BYTES = 64 << 20
# Without O_NONBLOCK, opening a named pipe would wait for a writer.
_READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


class MissingFileError(FieldtermError):
    """The path is allowed, but nothing is there."""


def check_path(scope: Scope, path: str, *, writing: bool = False) -> str:
    """Return the path in its normal form, or raise the reason why the scope does not allow it."""
    normal = normalise_path(path)
    if not normal:
        raise FieldtermError("Give the path of a file, relative to the repository's root.")
    if f"{normal}/".casefold().startswith(private_folders(scope)):
        raise FieldtermError(f"{normal} is refused: fieldterm keeps its keys and chats there.")
    check_globs(scope, normal, writing=writing)
    check_profile(scope, normal, writing=writing)
    return normal


def check_globs(scope: Scope, path: str, *, writing: bool = False) -> None:
    globs = scope.write if writing else scope.read
    if not matcher(globs)(path):
        verb = "written" if writing else "read"
        allowed = ", ".join(globs) or "nothing"
        raise FieldtermError(f"{path} may not be {verb}: the scope allows {allowed}.")


def normalise_path(path: str) -> str:
    """Drop `.` and doubled slashes, and refuse what no scope allows. The root is ""."""
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in path):
        raise FieldtermError(f"{path!a} is refused: it has a control character.")
    if path.startswith("/"):
        raise FieldtermError(f"{path} is refused: it is absolute. Give a path from the root.")
    names = [name for name in path.split("/") if name not in ("", ".")]
    if ".." in names:
        raise FieldtermError(f"{path} is refused: a path may not contain '..'.")
    if any(map(is_git_folder, names)):
        raise FieldtermError(f"{path} is refused: it is in .git.")
    return "/".join(names)


def is_git_folder(name: str) -> bool:
    """On macOS, a name in another case or with invisible characters is the same folder."""
    if not name.isascii():
        name = "".join(character for character in name if unicodedata.category(character) != "Cf")
    return name.casefold() == ".git"


def private_folders(scope: Scope) -> tuple[str, ...]:
    """Our own folders that lie under the root, as they do when it is the home folder.

    Each is relative, case-folded, and ends in a slash.
    """
    root = Path(scope.root).resolve()
    ours = [folder.resolve() for folder in (config_folder(), data_folder(), cache_folder())]
    return tuple(
        "" if folder == root else f"{folder.relative_to(root)}/".casefold()
        for folder in ours
        if folder.is_relative_to(root)
    )


@contextmanager
def open_folder(scope: Scope, folder: str, *, create: bool = False) -> Iterator[int]:
    """Give a descriptor of a folder, whose path must be normal already."""
    handle = _open(None, scope.root, scope.root, os.O_DIRECTORY)
    try:
        names = folder.split("/") if folder else []
        for depth, name in enumerate(names, 1):
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=handle)
            parent = handle
            handle = _open(parent, name, "/".join(names[:depth]), os.O_DIRECTORY)
            os.close(parent)
        yield handle
    finally:
        os.close(handle)


def open_in(folder: int, path: str) -> BinaryIO:
    """Open the regular file that has the path's last name, in a folder from `open_folder`."""
    handle = _open(folder, path.rpartition("/")[2], path)
    mode = os.fstat(handle).st_mode
    if not stat.S_ISREG(mode):
        os.close(handle)
        kind = "a folder; repo.list lists it" if stat.S_ISDIR(mode) else "not a regular file"
        raise FieldtermError(f"{path} is {kind}.")
    return os.fdopen(handle, "rb")


def read_small_file(folder: int, name: str, limit: int) -> bytes | None:
    """Read a file in a folder from `open_folder`, with the fewest system calls.

    Returns None unless it is a regular file that can be read and is within the limit.
    """
    try:
        handle = os.open(name, _READ_FLAGS, dir_fd=folder)
    except OSError:
        return None
    try:
        status = os.fstat(handle)
        if stat.S_ISREG(status.st_mode) and status.st_size <= limit:
            return os.read(handle, status.st_size)
        return None
    finally:
        os.close(handle)


def open_file(scope: Scope, path: str, *, writing: bool = False) -> BinaryIO:
    """Open a file to read it. With `writing`, it is the write globs that must allow the path."""
    return open_checked(scope, check_path(scope, path, writing=writing))


def open_checked(scope: Scope, path: str) -> BinaryIO:
    """Open a path that `check_path` has just returned."""
    with open_folder(scope, path.rpartition("/")[0]) as folder:
        return open_in(folder, path)


def read_file(scope: Scope, path: str, *, writing: bool = False) -> bytes | None:
    """Return a file's content, or None if it does not exist."""
    try:
        with open_file(scope, path, writing=writing) as file:
            return read_all(file, path)
    except MissingFileError:
        return None


def read_all(file: BinaryIO, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
    size = os.fstat(file.fileno()).st_size
    if size > limit:
        raise FieldtermError(f"{path} is too large: the limit is {limit >> 20} MiB.")
    return file.read(size)


def _open(folder: int | None, name: str, shown: str, flags: int = 0) -> int:
    try:
        return os.open(name, _READ_FLAGS | flags, dir_fd=folder)
    except FileNotFoundError:
        raise MissingFileError(f"{shown} does not exist.") from None
    except OSError as error:
        with suppress(OSError):
            if stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
                raise FieldtermError(f"{shown} is refused: it is a link.") from None
        raise FieldtermError(f"{shown}: {error.strerror}.") from None
