"""The files of a repository that make git run programs, and the folders that a commit writes."""

import os
import time
from contextlib import suppress
from pathlib import Path

from fieldterm.sandbox.real_paths import real_path

# `commondir` sends git to another folder for its settings and hooks.
_CONTROL_FILES = ("hooks", "config", "config.worktree", "commondir")


def shared_git_folder(root: Path) -> Path | None:
    """The main repository's `.git`, if the root is a linked worktree of it.

    A checkout's `.git` file could name any folder, so that folder must name the checkout too.
    """
    own = _named_in(root / ".git", prefix="gitdir:")
    if own and own.parent.name == "worktrees" and _named_in(own / "gitdir") == root / ".git":
        return own.parent.parent
    return None


def control_paths(root: Path) -> list[Path]:
    """The paths that must not be changed, whether or not they exist."""
    dot_git = root / ".git"
    paths = [dot_git] if dot_git.is_file() or dot_git.is_symlink() else []
    main = shared_git_folder(root) or real_path(dot_git)
    if main.is_dir():
        for folder in (main, *_submodule_folders(main / "modules")):
            paths += [folder / name for name in _CONTROL_FILES]
        for folder in main.glob("worktrees/*"):
            paths += [folder / name for name in ("config.worktree", "commondir", "gitdir")]
    return paths


class UnmountablePaths:
    """Control paths that are missing or are links. No mount can protect these, so we watch them."""

    def __init__(self, paths: list[Path]) -> None:
        self._targets = {
            path: _link_target(path) for path in paths if path.is_symlink() or not path.exists()
        }

    def restore(self) -> list[Path]:
        """Undo any change, keeping what was put there under another name. Returns those paths."""
        restored = []
        for path, target in self._targets.items():
            is_unchanged = _link_target(path) == target if target else not os.path.lexists(path)
            if is_unchanged or real_path(path.parent) != path.parent:
                continue
            with suppress(FileNotFoundError):
                path.rename(f"{path}.refused-{time.time_ns()}")
            if target:
                path.symlink_to(target)
            restored.append(path)
        return restored


def _link_target(path: Path) -> str:
    return os.readlink(path) if path.is_symlink() else ""


def _named_in(file: Path, prefix: str = "") -> Path | None:
    if not file.is_file():
        return None
    with suppress(OSError, ValueError), file.open("rb") as stream:
        text = os.fsdecode(stream.readline(4096)).removeprefix(prefix).strip()
        return real_path(file.parent / text)
    return None


def _submodule_folders(modules: Path) -> list[Path]:
    found = []
    for folder, children, files in os.walk(modules):
        if "HEAD" in files:
            found.append(Path(folder))
            children[:] = [name for name in children if name == "modules"]
    return found
