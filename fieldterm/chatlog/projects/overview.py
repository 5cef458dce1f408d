"""What was done in a project: its chats by day, its commits, and the files most worked on."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import PurePosixPath
from typing import TypeVar

from msgspec import Struct

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.work_records import StoredCommit, StoredEdit, file_name
from fieldterm.chatlog.work.paths import repository_path
from fieldterm.errors import AmbiguousNameError, NotFoundError

_MAX_SUGGESTIONS = 8
_Record = TypeVar("_Record", StoredEdit, StoredCommit)


class Project(Struct):
    name: str
    folders: list[str]
    """A folder on a machine that chats were pulled from is written `HOST:FOLDER`."""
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
    return _projects_of(archive.chats())


def find_project(archive: Archive, name: str) -> Project:
    """The project that has this name, or else the one that had it."""
    chats = archive.chats()
    names = sorted({chat.project for chat in chats_of_project(name, chats)})
    if not names:
        recent = ", ".join(archive.recent_projects(_MAX_SUGGESTIONS)) or "none"
        raise NotFoundError(f"No project is named '{name}'. The latest are: {recent}.")
    if len(names) > 1:
        raise AmbiguousNameError(f"'{name}' is now {len(names)} projects: {', '.join(names)}.")
    return _projects_of([chat for chat in chats if chat.project == names[0]])[0]


def chats_of_project(name: str, chats: Sequence[ChatInfo]) -> list[ChatInfo]:
    """The chats of the project that has this name, or else of the projects that had it."""
    if own := [chat for chat in chats if chat.project == name]:
        return own
    projects = {chat.project for chat in chats if name in chat.project_names}
    return [chat for chat in chats if chat.project in projects]


def overview(archive: Archive, name: str) -> Overview:
    project = find_project(archive, name)
    chats = _chats_with_sub_agents(archive, project)
    by_day: dict[datetime.date, list[ChatInfo]] = defaultdict(list)
    for chat in reversed(chats.values()):
        if not chat.parent:
            by_day[datetime.date.fromtimestamp(chat.updated)].append(chat)
    days = [Day(date, day_chats) for date, day_chats in by_day.items()]
    return Overview(project, days, _commits(archive, chats), _files(archive, chats))


def file_history(archive: Archive, name: str, path: str) -> list[FileChange]:
    """Every chat or sub-agent of the project that changed the file, newest first."""
    chats = _chats_with_sub_agents(archive, find_project(archive, name))
    named = archive.store.work.edits_named([file_name(path)])
    edits = _edits_by_path([edit for edit in named if edit.chat in chats], chats)
    changes: dict[str, FileChange] = {}
    for edit in edits.get(path, ()):
        change = changes.setdefault(edit.chat, FileChange(chats[edit.chat], [], 0, 0, 0))
        if edit.address not in change.addresses:
            change.addresses.append(edit.address)
        change.added += len(edit.added)
        change.removed += len(edit.removed)
        change.time = max(change.time, edit.time)
    return sorted(changes.values(), key=lambda change: change.time, reverse=True)


def _projects_of(chats: list[ChatInfo]) -> list[Project]:
    """The chats must be newest first."""
    projects: dict[str, Project] = {}
    folders: dict[str, set[str]] = defaultdict(set)
    for chat in chats:
        project = projects.setdefault(chat.project, Project(chat.project, [], 0, chat.updated))
        project.chats += 1
        if chat.folder:
            folders[chat.project].add(f"{chat.host}:{chat.folder}" if chat.host else chat.folder)
    for name, project in projects.items():
        project.folders = sorted(folders[name])
    return list(projects.values())


def _chats_with_sub_agents(archive: Archive, project: Project) -> dict[str, ChatInfo]:
    """The chats by id, oldest first."""
    chats = reversed(archive.chats(sub_agents=True))
    return {chat.id: chat for chat in chats if chat.project == project.name}


def _commits(archive: Archive, chats: dict[str, ChatInfo]) -> list[ProjectCommit]:
    made = _without_copies(archive.store.work.commits_of_chats(list(chats)), chats)
    return [
        ProjectCommit(commit.hash, commit.subject, commit.chat, commit.address, commit.time)
        for commit in reversed(made)
    ]


def _files(archive: Archive, chats: dict[str, ChatInfo]) -> list[FileActivity]:
    all_edits = [edit for chat_id in chats for edit in archive.store.work.edits_of_chat(chat_id)]
    files = [
        FileActivity(
            path=path,
            chats=len({edit.chat for edit in edits}),
            edits=len(edits),
            added=sum(len(edit.added) for edit in edits),
            removed=sum(len(edit.removed) for edit in edits),
            updated=max(edit.time for edit in edits),
        )
        for path, edits in _edits_by_path(all_edits, chats).items()
    ]
    return sorted(files, key=lambda file: (-file.chats, -file.edits, file.path))


def _edits_by_path(
    edits: list[StoredEdit], chats: dict[str, ChatInfo]
) -> dict[str, list[StoredEdit]]:
    """The edits by their path within the repository. Files outside it are left out."""
    roots = {chat.root for chat in chats.values()}

    @cache
    def path_of(full_path: str, folder: str) -> str | None:
        holders = [str(parent) for parent in PurePosixPath(full_path).parents]
        return repository_path(full_path, folder, roots.intersection(holders))

    by_path = defaultdict(list)
    for edit in _without_copies(edits, chats):
        if path := path_of(edit.full_path or edit.path, chats[edit.chat].folder):
            by_path[path].append(edit)
    return by_path


def _without_copies(records: list[_Record], chats: dict[str, ChatInfo]) -> list[_Record]:
    """A fork holds copies of its original's work, which count only in the original."""

    def age(record: _Record) -> tuple[bool, float, str]:
        chat = chats[record.chat]
        return chat.forked, chat.updated, chat.id

    owners: dict[tuple[str, float], str] = {}
    for record in sorted(records, key=age):
        owners.setdefault((record.address, record.time), record.chat)
    return [record for record in records if owners[record.address, record.time] == record.chat]
