"""The places on this machine that the sandbox treats alike under every profile."""

import os
import sys
from pathlib import Path

from fieldterm.folders import cache_folder, config_folder, data_folder
from fieldterm.sandbox.real_paths import is_within, real_paths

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
_SMALL_SETTINGS = ("/etc/resolv.conf", "~/.gitconfig", "~/.config/git")


def private_paths() -> list[Path]:
    """Our archive, keys and sockets, other programs' chat logs, and well-known credentials."""
    from fieldterm.chatlog.sources.default_paths import usual_places

    ours = [data_folder(), config_folder(), cache_folder(), Path(f"/tmp/fieldterm-{os.getuid()}")]
    ours += [config_folder() / "keys.toml"]  # It may be a link into a folder of dotfiles.
    home = Path.home()
    return real_paths([*ours, *usual_places(), *(home / name for name in _CREDENTIALS)])


def shared_folders() -> list[Path]:
    """These are hidden even from a profile that reads `/`, unless it names them."""
    named = [os.environ.get(name) for name in ("TMPDIR", "XDG_RUNTIME_DIR", "SSH_AUTH_SOCK")]
    return real_paths([*_SHARED_FOLDERS, *filter(None, named)])


def toolchain_paths(search_path: str, root: Path) -> list[Path]:
    """What programs need, even if it is in a shared folder or the profile reads little."""
    paths: list[str | Path] = [*_SYSTEM_FOLDERS, *_SMALL_SETTINGS, sys.prefix, sys.base_prefix]
    for entry in map(Path, search_path.split(os.pathsep)):
        if entry.is_absolute() and not is_within(entry, [root]):
            paths.append(entry.parent if os.path.exists(entry.parent / "pyvenv.cfg") else entry)
    too_wide = [Path("/"), *shared_folders()]
    return [path for path in real_paths(paths) if path not in too_wide]
