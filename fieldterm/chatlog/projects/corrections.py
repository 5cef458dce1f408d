"""The user's corrections: merging projects, and splitting a folder from one."""

import os
from collections.abc import Sequence

from fieldterm.chatlog.projects.naming import unused_name
from fieldterm.chatlog.projects.overview import Project, find_project
from fieldterm.chatlog.projects.projects_file import read_projects_file
from fieldterm.chatlog.projects.update import add_chats, regroup
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.project_records import WorkingFolder
from fieldterm.chatlog.work.paths import normal_path
from fieldterm.errors import FieldtermError, NotFoundError


def merge(archive: Archive, names: Sequence[str]) -> Project:
    """Make these projects one, which has the name of the first."""
    with archive.store.transaction():
        projects = list(dict.fromkeys(find_project(archive, name).name for name in names))
        if len(projects) < 2:
            raise FieldtermError(f"There is nothing to merge: that is one project, {projects[0]}.")
        file = read_projects_file(archive.folder)
        for key, chosen in file.chosen.items():
            if chosen in projects:
                file.chosen[key] = projects[0]
        for folder in _folders_of(archive, projects):
            file.chosen[folder.key] = projects[0]
        regroup(archive, file)
    return find_project(archive, projects[0])


def split(archive: Archive, name: str, folder: str) -> Project:
    """Make a folder of a project, with the folders inside it, a new project. Returns that."""
    with archive.store.transaction():
        project = find_project(archive, name).name
        file = read_projects_file(archive.folder)
        folders = _folders_of(archive, [project])
        top = _find_folder(folders, folder, project)
        leaving = [each for each in folders if f"{each.key}/".startswith(f"{top.key}/")]
        if len(leaving) == len(folders):
            raise FieldtermError(f"There is nothing to split: all of {project} is in {top.key}.")
        taken = {each.project.lower() for each in archive.store.projects.placements().values()}
        taken.update(chosen.lower() for chosen in file.chosen.values())
        new_name = unused_name(os.path.basename(top.path) or top.name, top, taken)
        file.chosen |= {each.key: project for each in folders}
        file.chosen |= {each.key: new_name for each in leaving}
        regroup(archive, file)
    return find_project(archive, new_name)


def _folders_of(archive: Archive, projects: Sequence[str]) -> list[WorkingFolder]:
    store = archive.store.projects
    chat_ids = [chat.id for chat in archive.all_chats() if chat.project in projects]
    placed = store.folders_of_chats(chat_ids)
    add_chats(archive, [chat_id for chat_id in chat_ids if chat_id not in placed])
    keys = set(store.folders_of_chats(chat_ids).values())
    return [folder for folder in store.folders() if folder.key in keys]


def _find_folder(folders: list[WorkingFolder], typed: str, project: str) -> WorkingFolder:
    by_key = {folder.key: folder for folder in folders if folder.path}
    for key in (normal_path(typed), os.path.abspath(os.path.expanduser(typed))):
        if key in by_key:
            return by_key[key]
    raise NotFoundError(
        f"{project} has no folder {typed}. `fieldterm projects --folders` shows its folders."
    )
