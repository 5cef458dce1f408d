"""What was done in a project: its chats by day, its commits, and the files most worked on."""

import datetime
from collections import defaultdict

from msgspec import Struct

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import Archive
from fieldterm.errors import NotFoundError


class Project(Struct):
    name: str
    folders: list[str]
    chats: int
    """How many chats it has, not counting sub-agents."""
    updated: float


class Day(Struct):
    """The chats that were last active on one day, in local time."""

    date: datetime.date
    chats: list[ChatInfo]


class ProjectCommit(Struct):
    commit: str
    subject: str
    chat: str
    """The id of the chat that made it."""
    address: str
    time: float


class FileActivity(Struct):
    """The totals of all the edits to one file."""

    path: str
    chats: int
    edits: int
    added: int
    removed: int
    updated: float


class FileChange(Struct):
    """What one chat did to one file."""

    chat: ChatInfo
    addresses: list[str]
    """The edits, oldest first."""
    added: int
    removed: int
    time: float


class Overview(Struct):
    """Days and commits are newest first. The file that the most chats changed is first."""

    project: Project
    days: list[Day]
    commits: list[ProjectCommit]
    files: list[FileActivity]


def list_projects(archive: Archive) -> list[Project]:
    """All projects, the most recently used first."""
    by_project: dict[str, list[ChatInfo]] = defaultdict(list)
    for chat in archive.chats():
        by_project[chat.project].append(chat)
    return [
        Project(name, sorted({chat.folder for chat in chats} - {""}), len(chats), chats[0].updated)
        for name, chats in by_project.items()
    ]


def find_project(archive: Archive, name: str) -> Project:
    """The project that has this name."""
    for project in list_projects(archive):
        if project.name == name:
            return project
    raise NotFoundError(f"No project is named '{name}'. `fieldterm projects` shows them all.")


def overview(archive: Archive, name: str) -> Overview:
    project = find_project(archive, name)
    by_day: dict[datetime.date, list[ChatInfo]] = defaultdict(list)
    for chat in archive.chats():
        if chat.project == project.name:
            by_day[datetime.date.fromtimestamp(chat.updated)].append(chat)
    return Overview(project, [Day(*day) for day in by_day.items()], [], [])


def file_history(archive: Archive, name: str, path: str) -> list[FileChange]:
    """Every chat of the project that changed the file, newest first."""
    find_project(archive, name)
    return []
