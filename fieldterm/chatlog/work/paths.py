"""Finding a file's path within its repository, from the text of the paths alone.

The folders may be on another machine, or gone, so nothing here looks at the disk.
"""

import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache

_DRIVE = re.compile(r"[A-Za-z]:[/\\]")
# These programs give each worktree a folder of one name. Under `.worktrees` it can have several.
_WORKTREE = re.compile(r"\.(?:(?:claude|gemini)/)?worktrees/[^/]+/")


@lru_cache(maxsize=1024)  # A chat names the same few paths again and again.
def normal_path(path: str) -> str:
    """Return a path of any system with forward slashes, and without `.` or `..` in the middle."""
    if _DRIVE.match(path):
        path = path[0].upper() + path[1:].replace("\\", "/")
    return posixpath.normpath(path) if path else ""


@lru_cache(maxsize=1024)
def absolute_path(path: str, folder: str) -> str:
    """Return the normal form of a path that a chat working in `folder` gave."""
    if _DRIVE.match(path) or path.startswith(("/", "~/")):
        return normal_path(path)
    if _DRIVE.match(folder):
        path = path.replace("\\", "/")
    return normal_path(posixpath.join(folder, path))


def repository_path(path: str, folder: str, roots: Iterable[str] = ()) -> str | None:
    """Return a file's path within its repository, or None if the file is outside it.

    `folder` is the chat's working folder. `roots` are the top folders of the repository's clones
    and worktrees, if any are known. The deepest one that holds the file is used, and if none holds
    it then `folder` is taken to be a top folder.
    """
    return _repository_path(path, folder, tuple(roots))


@lru_cache(maxsize=1024)
def _repository_path(path: str, folder: str, roots: tuple[str, ...]) -> str | None:
    path = absolute_path(path, folder)
    if not folder and not (_DRIVE.match(path) or path.startswith(("/", "~/", "../"))):
        return path or None
    folder = normal_path(folder)
    known_roots = sorted(map(normal_path, roots), key=len, reverse=True)
    if "/.worktrees/" in folder:  # A root above that folder is the top of another checkout.
        inside = [root for root in known_roots if "/.worktrees/" in root]
        known_roots = [*inside, folder, *known_roots]
    for root in [*known_roots, folder]:
        prefix = root.removesuffix("/") + "/"
        if root and path.startswith(prefix):
            relative = path.removeprefix(prefix)
            worktree = _WORKTREE.match(relative)
            return relative[worktree.end() :] if worktree else relative
    return None


def is_near(place: str, folder: str) -> bool:
    """Whether a folder that a chat names is its own `folder`, or inside it, or above it."""
    if place.startswith(("$", "~", "`")):
        return False
    if not folder:
        return not place or repository_path(place, "") is not None
    place, folder = absolute_path(place, folder) + "/", normal_path(folder) + "/"
    return place.startswith(folder) or folder.startswith(place)


def display_path(path: str, folder: str, roots: Iterable[str] = ()) -> str:
    """Return a file's path within its repository, or its whole path if it is outside."""
    return repository_path(path, folder, roots) or absolute_path(path, folder)
