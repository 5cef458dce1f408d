"""Finds the checkout that a folder is in, or that an archived chat worked in."""

import os
from pathlib import Path

from msgspec.structs import replace

from fieldterm.agent.repo.scope import Scope
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.projects.folders import is_general_folder, parents_of
from fieldterm.chatlog.store import Archive
from fieldterm.notebook.locations import existing_folder

REPO_COMMAND = "/repo"
"""A client carries this out itself, since only a client can give a scope."""
_EVERYTHING = ("**",)


def find_checkout(folder: str | Path) -> Path | None:
    """Return the top of the git checkout that holds a folder. Git itself is not run.

    A home folder does not count, though some people keep their dotfiles in a repository there.
    """
    if not (os.path.isabs(folder) and os.path.isdir(folder)):
        return None
    start = os.path.realpath(folder)
    home = os.path.realpath(os.path.expanduser("~"))
    for top in (start, *parents_of(start)):
        if top == home or is_general_folder(top):
            return None
        if os.path.exists(os.path.join(top, ".git")):
            return Path(top) if top.isprintable() else None
    return None


def checkout_of_chat(archive: Archive, chat: ChatInfo) -> Path | None:
    """Return the chat's own checkout if it is here, or else the latest one of its project."""
    others = [other for other in archive.chats() if chat.project and other.project == chat.project]
    local = [candidate for candidate in (chat, *others) if not candidate.host]
    for folder in dict.fromkeys(path for info in local for path in (info.folder, info.root)):
        if checkout := find_checkout(folder):
            return checkout
    return None


def whole_scope(root: Path) -> Scope:
    """Return the scope of every file in a folder. Each write still needs its approval."""
    return Scope(str(existing_folder(root)), _EVERYTHING, _EVERYTHING)


def scope_after(message: str, scope: Scope | None) -> Scope | None:
    """Return the scope that a client sends from this message on: `/repo DIR` or `off` changes it.

    Limits that the person has set, such as globs, carry over to the new folder.
    """
    command, *argument = message.strip().split(maxsplit=1) or [""]
    if command != REPO_COMMAND or not argument:
        return scope
    if argument[0] == "off":
        return None
    opened = whole_scope(Path(argument[0]))
    return replace(scope, root=opened.root) if scope else opened
