"""Finds the files that a scope may read and that no `.gitignore` excludes."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from fieldterm.agent.repo.access import (
    is_git_folder,
    normalise_path,
    open_folder,
    open_in,
    private_folders,
    read_all,
)
from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.repo.globs import literal_prefix, matcher
from fieldterm.agent.repo.sandbox_rules import hidden_by_profile
from fieldterm.agent.repo.scope import Scope
from fieldterm.chatlog.sources.work.hunks import lines_of
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_bytes

MAX_PATHS = 500
_MAX_IGNORE_BYTES = 1 << 20


class Selection:
    """The paths that both a call's glob and the scope allow."""

    def __init__(self, scope: Scope, glob: str) -> None:
        self.scope = scope
        self.glob = normalise_path(glob) or "**"
        self.prefix = literal_prefix(self.glob)
        self._matches_glob = _quick_matcher((self.glob,))
        self._is_readable = _quick_matcher(scope.read)
        self._private = private_folders(scope)
        self._is_hidden = hidden_by_profile(scope)

    def includes(self, path: str) -> bool:
        if self._is_private(path) or self._is_hidden(path):
            return False
        return self._matches_glob(path) and self._is_readable(path)

    def may_include_under(self, folder: str) -> bool:
        pairs = zip(folder.split("/"), self.prefix, strict=False)
        return all(name == wanted for name, wanted in pairs) and not self._is_private(folder)

    def hint(self) -> dict[str, str]:
        """What to add to an empty result, if the glob may not mean what the model meant."""
        if "/" in self.glob or "**" in self.glob:
            return {}
        return {"notice": f"This glob matches only at the root. **/{self.glob} crosses folders."}

    def _is_private(self, path: str) -> bool:
        return f"{path}/".casefold().startswith(self._private)


def _quick_matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    """`**` is the usual glob, and testing it would be a large part of a search."""
    return (lambda path: True) if "**" in globs else matcher(globs)


class _IgnoreFile(NamedTuple):
    prefix: str
    """Its folder with a final slash, or nothing at the root."""
    spec: GitIgnoreSpec


def list_files(scope: Scope, glob: str, deadline: Deadline) -> dict[str, Any]:
    selection = Selection(scope, glob)
    paths: list[str] = []
    for path in walk(selection, deadline):
        if len(paths) == MAX_PATHS:
            notice = f"These are the {MAX_PATHS} nearest to the root. Narrow the glob."
            return {"paths": sorted(paths), "complete": False, "notice": notice}
        paths.append(path)
    if deadline.has_passed():
        notice = f"Stopped after {deadline.seconds:g} seconds. Narrow the glob."
        return {"paths": sorted(paths), "complete": False, "notice": notice}
    return {"paths": sorted(paths), "complete": True, **({} if paths else selection.hint())}


def walk(selection: Selection, deadline: Deadline) -> Iterator[str]:
    """Yield regular files until the deadline. Shallow ones come first, as the best overview."""
    pending: deque[tuple[str, list[_IgnoreFile]]] = deque([("", [])])
    while pending and not deadline.has_passed():
        folder, ignores = pending.popleft()
        prefix = f"{folder}/" if folder else ""
        try:
            with open_folder(selection.scope, folder) as handle:
                files, folders = _scan(handle)
                if ".gitignore" in files:
                    ignores = [_IgnoreFile(prefix, _read_ignore_file(handle)), *ignores]
        except (FieldtermError, OSError):
            if not folder:
                raise
            continue
        for path in (prefix + name for name in files):
            if selection.includes(path) and not _is_ignored(path, ignores):
                yield path
        for path in (prefix + name for name in folders):
            if selection.may_include_under(path) and not _is_ignored(f"{path}/", ignores):
                pending.append((path, ignores))


def _scan(folder: int) -> tuple[list[str], list[str]]:
    files, folders = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_git_folder(entry.name):
                continue
            if entry.is_file(follow_symlinks=False):
                files.append(entry.name)
            elif entry.is_dir(follow_symlinks=False):
                folders.append(entry.name)
    return sorted(files), sorted(folders)


def _read_ignore_file(folder: int) -> GitIgnoreSpec:
    """As git does, this passes over a file that cannot be read and a line that is no pattern."""
    patterns: list[Any] = []
    with suppress(FieldtermError), open_in(folder, ".gitignore") as file:
        text, _ = decode_bytes(read_all(file, ".gitignore", _MAX_IGNORE_BYTES))
        for line in lines_of(text):
            # pathspec would let `a/**` match the folder `a`, and so hide what `!a/b` brings back.
            pattern = f"{line}/*" if line.endswith("/**") else line
            with suppress(ValueError):
                patterns += GitIgnoreSpec.from_lines([pattern], backend="simple").patterns
    return GitIgnoreSpec(patterns, backend="simple")


def _is_ignored(path: str, ignores: list[_IgnoreFile]) -> bool:
    """The nearest ignore file that mentions the path decides."""
    for prefix, spec in ignores:
        verdict = spec.check_file(path.removeprefix(prefix)).include
        if verdict is not None:
            return verdict
    return False
