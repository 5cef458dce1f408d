"""Gives each group of folders a name that no other has."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.projects.folders import main_folder_of_worktree
from fieldterm.chatlog.projects.groups import Group
from fieldterm.chatlog.sources.shared.chat_names import project_of
from fieldterm.chatlog.store.project_records import WorkingFolder


def name_groups(groups: list[Group], roots: Mapping[str, str]) -> dict[Group, str]:
    """The oldest group keeps a name that several want, so that a newcomer renames nothing.

    `roots` has the top folder of each folder's checkout, by the folder's key.
    """
    names = {group: group.chosen_name for group in groups if group.chosen_name}
    taken = {name.lower() for name in names.values()}
    waiting = []
    for group in sorted(groups, key=lambda group: min(map(_age, group.folders))):
        if group.chosen_name:
            continue
        folder = _naming_folder(group, roots)
        name = project_of(roots[folder.key], folder.name)
        if not folder.path:  # Chats with no folder go with any project that has their name.
            names[group] = name
        elif name.lower() in taken:
            waiting.append((group, name, folder))
        else:
            names[group] = name
            taken.add(name.lower())
    for group, name, folder in waiting:
        names[group] = unused_name(name, folder, taken)
        taken.add(names[group].lower())
    return names


def unused_name(name: str, folder: WorkingFolder, taken: set[str]) -> str:
    """The name, with as little added as keeps it out of `taken`, which is in lower case."""
    return next(each for each in _variants(name, folder) if each.lower() not in taken)


def _variants(name: str, folder: WorkingFolder) -> Iterator[str]:
    yield name
    parent = posixpath.dirname(main_folder_of_worktree(folder.path) or folder.path)
    for place in (folder.host.rpartition("@")[2], *reversed(parent.split("/"))):
        suffix = "-".join(re.findall(r"\w+", place))
        if suffix and suffix != name:
            yield f"{name}-{suffix}"
    suffix = folder.key
    while True:
        suffix = short_id(suffix)
        yield f"{name}-{suffix[:6]}"


def _naming_folder(group: Group, roots: Mapping[str, str]) -> WorkingFolder:
    """The oldest folder, preferring a checkout that is called what its remote is called."""
    remote_names = {posixpath.basename(remote) for remote in group.evidence["remote"]}
    named_as_remote = [
        folder
        for folder in group.folders
        if project_of(roots[folder.key], folder.name).lower() in remote_names
    ]
    return min(named_as_remote or group.folders, key=_age)


def _age(folder: WorkingFolder) -> tuple[float, str]:
    return folder.created, folder.key
