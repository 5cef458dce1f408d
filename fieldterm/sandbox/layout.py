"""What confined code may do at each path. Every wrapper, and policy mode, works from this."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fieldterm.chatlog.sources.default_paths import usual_places
from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder, config_folder, data_folder, make_private
from fieldterm.sandbox.git_paths import control_paths, shared_git_folder
from fieldterm.sandbox.profile import Profile, allowed_paths, is_within, real_path
from fieldterm.sandbox.profile_files import PROJECT_FILE

Access = Literal["hidden", "read", "write"]

_SYSTEM_FOLDERS = (
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/sys",
)  # fmt: skip
# Other programs listen here: tmux, ssh-agent, Docker, D-Bus. Each would run a command if asked.
_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/run", "/var/run")
_CREDENTIALS = (
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".git-credentials", ".npmrc",
    ".pypirc", ".password-store", ".config/gh", ".config/gcloud", ".config/git/credentials",
    ".cargo/credentials.toml", ".cache/huggingface/token", ".local/share/keyrings",
    ".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
    ".pi/agent/auth.json", ".local/share/opencode/auth.json", ".config/io.datasette.llm",
    ".bash_history", ".zsh_history", "Library/Keychains",
)  # fmt: skip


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
    rules: dict[Path, Access] = {real_path(folder): "read" for folder in _SYSTEM_FOLDERS}
    rules |= {real_path(folder): "hidden" for folder in _shared_folders()}
    rules |= dict.fromkeys(_program_folders(search_path, root), "read")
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
    private = _private_paths()
    if root in private:
        raise FieldtermError(f"{root} holds keys or chats, so the sandbox does not open it.")
    rules = {
        path: access
        for path, access in allowed.rules.items()
        if is_within(path, [root]) or not is_within(path, private)
    }
    rules = {path: "write" if _is_in_writable(path, rules) else rules[path] for path in rules}
    rules |= dict.fromkeys(private, "hidden")
    layout = Layout(root, rules)
    readable = _real([*needs.read, *needs.read_only])
    rules |= {path: "read" for path in readable if layout.access(path) == "hidden"}
    rules |= dict.fromkeys(_real(needs.write), "write")

    protected = [root / PROJECT_FILE, *needs.read_only]
    if profile.paths.protect_git:
        protected += control_paths(root)
    for path in _real(protected):
        if layout.access(path) == "write":
            rules[path] = "read"

    denied = [real_path(path, root) for path in profile.paths.deny]
    kept = {path: access for path, access in rules.items() if not is_within(path, denied)}
    return Layout(root, kept | dict.fromkeys(denied, "hidden"))


def _is_in_writable(path: Path, rules: dict[Path, Access]) -> bool:
    """A folder of programs, such as `.venv`, is no exception within a writable folder."""
    writable = (folder for folder, access in rules.items() if access == "write")
    return rules[path] == "read" and is_within(path, writable)


def _private_paths() -> list[Path]:
    """Our archive, keys and sockets, other programs' chat logs, and well-known credentials."""
    ours = [data_folder(), config_folder(), cache_folder(), Path(f"/tmp/fieldterm-{os.getuid()}")]
    ours += [config_folder() / "keys.toml"]  # It may be a link into a folder of dotfiles.
    home = Path.home()
    return _real([*ours, *usual_places(), *(home / name for name in _CREDENTIALS)])


def _shared_folders() -> list[str]:
    named = [os.environ.get(name) for name in ("TMPDIR", "XDG_RUNTIME_DIR", "SSH_AUTH_SOCK")]
    return [*_SHARED_FOLDERS, *filter(None, named)]


def _program_folders(search_path: str, root: Path) -> list[Path]:
    """Where the programs are, even if that is in a shared folder or the profile reads little."""
    folders = [Path(sys.prefix), Path(sys.base_prefix), Path("/etc/resolv.conf")]
    for entry in map(Path, search_path.split(os.pathsep)):
        if entry.is_absolute() and not is_within(entry, [root]):
            folders.append(entry.parent if os.path.exists(entry.parent / "pyvenv.cfg") else entry)
    shared = _real(_shared_folders())
    return [folder for folder in _real(folders) if folder not in shared and folder != folder.parent]


def _real(paths: Iterable[str | Path]) -> list[Path]:
    return [real_path(path) for path in paths]
