"""Working folders: how they are identified, and what their paths and the disk say about them."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.shared.chat_names import project_of
from fieldterm.chatlog.store.project_records import WorkingFolder
from fieldterm.chatlog.store.work_records import Evidence
from fieldterm.chatlog.work.evidence import remote_name
from fieldterm.chatlog.work.paths import normal_path

_HOME = r"(?:[A-Z]:|/mnt/[a-z]|/var)?/(?:Users|home)(?:/[^/]+)?|/root|~"
_GENERAL_FOLDER = re.compile(
    rf"/|[A-Z]:/?|(?:/private)?(?:/var)?/tmp|/opt|/mnt|/srv"
    rf"|(?:{_HOME})(?:/(?:Desktop|Documents|Downloads|tmp|AppData/Local/Temp))?"
)
_WORKTREES = re.compile(r"/(?:\.(?:claude|gemini)/|\.)worktrees/")
_ORIGIN_URL = re.compile(r'^\[remote "origin"\][^\[]*?^\s*url *= *(.+?)\s*$', re.M)
_MAX_GIT_FILE_CHARACTERS = 100_000


def working_folder(chat: ChatInfo) -> WorkingFolder:
    """The folder of a chat, as its reader described it."""
    path = normal_path(chat.folder)
    if not path:
        key = f":{chat.project}"
        return WorkingFolder(key=key, host="", path="", name=chat.project, created=chat.created)
    return WorkingFolder(
        key=folder_key(chat.host, path),
        host=chat.host,
        path=path,
        name=project_of(path, chat.project),
        created=chat.created,
    )


def folder_key(host: str, path: str) -> str:
    """Two machines can have different repositories at one path, so a key names the machine."""
    return f"{host}:{path}" if host else path


def is_general_folder(path: str) -> bool:
    """Whether this is a folder such as a home or /tmp, which holds unrelated things."""
    return bool(_GENERAL_FOLDER.fullmatch(path)) or path == os.path.expanduser("~")


def parents_of(path: str) -> Iterator[str]:
    """The folders above this one that could be in its repository, nearest first."""
    while True:
        parent = posixpath.dirname(path)
        if not parent or parent == path or is_general_folder(parent):
            return
        yield parent
        path = parent


def main_folder_of_worktree(path: str) -> str:
    """The checkout that holds this path in its folder of worktrees, or "" if there is none."""
    match = _WORKTREES.search(path)
    if match is None or is_general_folder(path[: match.start()]):
        return ""
    return path[: match.start()]


def disk_evidence(folder: WorkingFolder) -> set[Evidence]:
    """What git's files say about a folder that exists here. Git itself is not run."""
    if folder.host or not os.path.isabs(folder.path) or is_general_folder(folder.path):
        return set()
    if not os.path.isdir(folder.path):
        return set()
    for top in (folder.path, *parents_of(folder.path)):
        if os.path.exists(os.path.join(top, ".git")):
            return {("top folder", top), *_checkout_evidence(Path(top))}
    return set()


def _checkout_evidence(top: Path) -> Iterator[Evidence]:
    git_folder = top / ".git"
    if link := _read_git_file(git_folder):  # It is a worktree or a submodule.
        git_folder = top / link.removeprefix("gitdir:").strip()
        if common := _read_git_file(git_folder / "commondir"):
            git_folder = git_folder / common.strip()
            yield "main folder", _checkout_of(git_folder)
    if origin := _ORIGIN_URL.search(_read_git_file(git_folder / "config")):
        if name := remote_name(origin[1]):
            yield "origin", name
        else:
            yield "main folder", _checkout_of(top / origin[1].removeprefix("file://"))


def _checkout_of(git_folder: Path) -> str:
    return os.path.normpath(git_folder).removesuffix("/.git")


def _read_git_file(path: Path) -> str:
    """The text of a small file, or "" if it is no regular file or cannot be read."""
    if os.path.isfile(path):
        with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
            return file.read(_MAX_GIT_FILE_CHARACTERS)
    return ""
