"""The two halves of a coding agent's chat name, `<project>/<short id>`."""

import re
from pathlib import PureWindowsPath

from fieldterm.chatlog.model import ChatInfo

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_WORKTREE = re.compile(r"[/\\](?:\.(?:claude|gemini)[/\\]|\.)worktrees[/\\].+")


def project_of(folder: str, default: str) -> str:
    """Return the name of a folder on any system, or for a worktree the name of its repository."""
    return PureWindowsPath(_WORKTREE.sub("", folder)).name or default


def worktree_aliases(chat: ChatInfo) -> tuple[str, ...]:
    """Return the chat's name under its worktree's folder, which scripts and lenses may use."""
    if not _WORKTREE.search(chat.folder) or not chat.name.startswith(f"{chat.project}/"):
        return ()
    return (PureWindowsPath(chat.folder).name + chat.name.removeprefix(chat.project),)


def short_name(session: str) -> str:
    """Shorten a UUID to 8 characters. Time-ordered ones start alike, so their end is used."""
    if TIME_ORDERED_ID.fullmatch(session):
        return session[-8:]
    return session[:8] if UUID.fullmatch(session) else session
