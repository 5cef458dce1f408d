"""The two halves of a coding agent's chat name, `<project>/<short id>`."""

import re
from pathlib import PureWindowsPath

from fieldterm.chatlog.model import ChatInfo

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_WORKTREE = re.compile(r"[/\\](?:\.(?:claude|gemini)[/\\]|\.)worktrees[/\\].+")


def project_of(folder: str, otherwise: str) -> str:
    """The folder's name, whichever system's path it is; for a worktree, its repository's."""
    return PureWindowsPath(_WORKTREE.sub("", folder)).name or otherwise


def worktree_aliases(chat: ChatInfo) -> tuple[str, ...]:
    """A chat in a worktree also goes by that folder's name, which scripts and lenses may hold."""
    if not _WORKTREE.search(chat.folder) or not chat.name.startswith(f"{chat.project}/"):
        return ()
    return (PureWindowsPath(chat.folder).name + chat.name.removeprefix(chat.project),)


def short_name(session: str) -> str:
    """Ids that begin with the time begin alike for a minute, so those go by their end."""
    if TIME_ORDERED_ID.fullmatch(session):
        return session[-8:]
    return session[:8] if UUID.fullmatch(session) else session
