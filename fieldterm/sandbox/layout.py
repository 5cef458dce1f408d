"""What confined code may do at each path. Every wrapper, and policy mode, works from this."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder, config_folder, data_folder, make_private
from fieldterm.sandbox.git_paths import control_paths, shared_git_folder
from fieldterm.sandbox.host_paths import private_paths, shared_folders, toolchain_paths
from fieldterm.sandbox.profile import Profile, allowed_paths
from fieldterm.sandbox.profile_files import PROJECT_FILE
from fieldterm.sandbox.real_paths import is_within, real_path, real_paths

Access = Literal["hidden", "read", "write"]


@dataclass(frozen=True)
class Needs:
    """The paths that a kind of process needs beyond its profile's. They may lie in our folders."""

    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    """These are readable, and no more, even inside a writable folder."""


@dataclass(frozen=True)
class Layout:
    root: Path
    rules: dict[Path, Access]
    """By real path. The rule nearest above a path decides, and with none it is hidden."""

    def access(self, path: Path) -> Access:
        for place in (path, *path.parents):
            if place in self.rules:
                return self.rules[place]
        return "hidden"

    def changes(self) -> list[tuple[Path, Access]]:
        """The rules for existing paths that differ from the rule above them, parents first."""
        return [
            (path, access)
            for path, access in sorted(self.rules.items())
            if os.path.exists(path) and (path == path.parent or access != self.access(path.parent))
        ]


def policy_layout(profile: Profile, root: Path) -> Layout:
    """For checks of a path or a command's text. Temporary folders are open to all."""
    shared = [real_path(folder) for folder in ("/tmp", os.environ.get("TMPDIR") or "/tmp")]
    rules = _allowed(profile, root)
    rules |= {folder: "write" for folder in shared if not is_within(root, [folder])}
    return _restricted(Layout(root, rules), profile, Needs())


def kernel_layout(profile: Profile, root: Path, search_path: str, needs: Needs) -> Layout:
    for folder in (data_folder(), config_folder(), cache_folder()):
        make_private(folder)  # Only what exists can be covered.
    rules: dict[Path, Access] = dict.fromkeys(shared_folders(), "hidden")
    rules |= dict.fromkeys(toolchain_paths(search_path, root), "read")
    layout = _restricted(Layout(root, rules | _allowed(profile, root)), profile, needs)
    home = real_path("~")
    if is_within(home, [root]) or layout.access(home) == "write":
        raise FieldtermError(
            f"The sandbox would open your whole home folder, {home}. Work in a folder inside it."
        )
    return layout


def _allowed(profile: Profile, root: Path) -> dict[Path, Access]:
    readable = allowed_paths(profile.paths.read, root)
    writable = allowed_paths(profile.paths.write, root)
    shared_git = shared_git_folder(root)
    for paths in (readable, writable):
        if is_within(root, paths):
            paths += [root, shared_git] if shared_git else [root]
    rules: dict[Path, Access] = {path: "read" for path in readable if not is_within(path, writable)}
    return rules | dict.fromkeys(writable, "write")


def _restricted(allowed: Layout, profile: Profile, needs: Needs) -> Layout:
    root = allowed.root
    private = private_paths()
    if root in private:
        raise FieldtermError(f"{root} holds keys or chats, so the sandbox does not open it.")
    # The root itself may lie in a private folder, as a document does.
    private_below_root = [path for path in private if not is_within(root, [path])]
    rules = {
        path: access
        for path, access in allowed.rules.items()
        if not is_within(path, private_below_root if is_within(path, [root]) else private)
    }
    rules = {path: "write" if _is_in_writable(path, rules) else rules[path] for path in rules}
    rules |= dict.fromkeys(private, "hidden")
    layout = Layout(root, rules)
    readable = real_paths([*needs.read, *needs.read_only])
    rules |= {path: "read" for path in readable if layout.access(path) == "hidden"}
    rules |= dict.fromkeys(real_paths(needs.write), "write")

    protected = [root / PROJECT_FILE, *needs.read_only]
    if profile.paths.protect_git:
        protected += control_paths(root)
    for path in real_paths(protected):
        if layout.access(path) == "write":
            rules[path] = "read"

    if not profile.paths.deny:
        return layout
    denied = [real_path(path, root) for path in profile.paths.deny]
    kept = {path: access for path, access in rules.items() if not is_within(path, denied)}
    return Layout(root, kept | dict.fromkeys(denied, "hidden"))


def _is_in_writable(path: Path, rules: dict[Path, Access]) -> bool:
    """A folder of programs, such as `.venv`, is no exception within a writable folder."""
    writable = (folder for folder, access in rules.items() if access == "write")
    return rules[path] == "read" and is_within(path, writable)
