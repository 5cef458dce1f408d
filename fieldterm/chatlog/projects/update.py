"""Keeps the stored projects up to date as chats come, grow and go."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence

from fieldterm.chatlog.projects.distinctive import is_distinctive_path
from fieldterm.chatlog.projects.folders import disk_evidence, working_folder
from fieldterm.chatlog.projects.grouping import PLENTY_OF_PATHS, group_folders, root_of
from fieldterm.chatlog.projects.naming import name_groups
from fieldterm.chatlog.projects.projects_file import (
    ProjectsFile,
    read_projects_file,
    write_projects_file,
)
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.project_interface import ProjectStore
from fieldterm.chatlog.store.project_records import Placement, WorkingFolder
from fieldterm.chatlog.store.records import POSTPONED_WORK
from fieldterm.chatlog.store.work_records import Evidence
from fieldterm.errors import FieldtermError
from fieldterm.logs import logger

_POSTPONED_NOTE = "projects are not grouped"
_VISITED_OTHER_REPOSITORY = ("other repository", "")
_FROM_GIT_OUTPUT = ("remote", "commit", "first commit")
_FROM_DISK = ("origin", "top folder", "main folder")
_PLENTIFUL_KINDS = ("commit", "branch", "path", "mention")


def update_projects(archive: Archive) -> None:
    """Take in the chats that changed. Call this before `reconcile`, which forgets which did."""
    store = archive.store
    is_postponed = _POSTPONED_NOTE in store.notes()
    if not (is_postponed or store.chats.unreconciled()):
        return
    with store.transaction():
        # A chat without its work has no evidence yet. It is unreconciled again when it gets it.
        waiting = set(store.queue.chats(POSTPONED_WORK, limit=store.queue.size(POSTPONED_WORK)))
        chat_ids = [chat_id for chat_id in store.chats.unreconciled() if chat_id not in waiting]
        if add_chats(archive, chat_ids) or is_postponed:
            _regroup_if_possible(archive)


def forget_in_projects(archive: Archive, chat_ids: Sequence[str]) -> None:
    """Remove what forgotten chats gave to their projects. Call it in the same transaction."""
    store = archive.store.projects
    folders = set(store.folders_of_chats(chat_ids).values())
    _remove_chats(store, chat_ids)
    _regroup_if_possible(archive, {folder for folder in folders if not store.chats_in(folder)})


def add_chats(archive: Archive, chat_ids: Sequence[str]) -> bool:
    """Add the chats' evidence to their folders. Returns whether that could change any project."""
    store = archive.store.projects
    chats = filter(None, map(archive.store.chats.get, chat_ids))
    folders = {chat.id: working_folder(chat) for chat in chats}
    earlier_keys = store.folders_of_chats(list(folders))
    moved = [chat_id for chat_id, key in earlier_keys.items() if key != folders[chat_id].key]
    _remove_chats(store, moved)

    chats_by_key = defaultdict(list)
    for chat_id in sorted(folders, key=lambda chat_id: folders[chat_id].created):
        chats_by_key[folders[chat_id].key].append(chat_id)
    changes = [_add_to_folder(store, folders[ids[0]], ids) for ids in chats_by_key.values()]
    return bool(moved) or any(changes)


def regroup(archive: Archive, file: ProjectsFile) -> None:
    """Give every folder its project, and save `file` with any new names. No chat is read."""
    store = archive.store.projects
    groups = group_folders(store.folders(), file.chosen)
    roots = {key: root_of(folder, groups) for key, folder in groups.folders.items()}
    names = name_groups(groups.all(), roots)
    stored = store.placements()
    changed = {}
    for key, folder in groups.folders.items():
        name = names[groups.of(folder)]
        if name != folder.name and name not in file.names.get(key, ()):
            file.names.setdefault(key, []).append(name)
        # The first release named a worktree's project after the worktree's own folder.
        own_names = [folder.name, posixpath.basename(folder.path) or folder.name]
        all_names = tuple(dict.fromkeys([*own_names, *file.names.get(key, ())]))
        placement = Placement(name, roots[key], all_names)
        if placement != stored.get(key):
            changed[key] = placement
    if file != read_projects_file(archive.folder):
        write_projects_file(archive.folder, file)
    store.set_placements(changed)


def _regroup_if_possible(archive: Archive, removed_folders: Iterable[str] = ()) -> None:
    """While the corrections cannot be read, projects stay as they are and indexing goes on."""
    try:
        file = read_projects_file(archive.folder)
        for key in removed_folders:
            file.chosen.pop(key, None)
            file.names.pop(key, None)
        regroup(archive, file)
    except (FieldtermError, OSError):
        logger().warning("The file of projects cannot be read or written")
        archive.store.set_note(_POSTPONED_NOTE)
    else:
        archive.store.set_note(_POSTPONED_NOTE, present=False)


def _add_to_folder(store: ProjectStore, folder: WorkingFolder, chat_ids: list[str]) -> bool:
    """Returns whether the change could alter any project."""
    is_new = store.add_chats(folder, chat_ids)
    known = store.evidence_of_folder(folder.key)
    by_chat = store.evidence_of_chats(chat_ids).values()
    trusted = trusted_evidence(by_chat)
    removed: set[Evidence] = set()
    if not known.isdisjoint(set().union(*by_chat) - trusted):
        removed = _unsupported_evidence(store, folder.key)
    added = (trusted | disk_evidence(folder)) - known
    store.change_evidence(folder.key, added, removed)
    return is_new or bool(removed) or _could_change_projects(store, folder.key, known, added)


def _could_change_projects(
    store: ProjectStore, key: str, known: set[Evidence], added: set[Evidence]
) -> bool:
    if not added:
        return False
    if any(kind not in _PLENTIFUL_KINDS for kind, _ in added):
        return True
    paths = [value for kind, value in known if kind == "path" and is_distinctive_path(value)]
    if len(paths) < PLENTY_OF_PATHS:
        return True
    return store.is_seen_in_other_project(key, [value for _, value in added])


def _remove_chats(store: ProjectStore, chat_ids: Sequence[str]) -> None:
    folders = set(store.folders_of_chats(chat_ids).values())
    store.remove_chats(chat_ids)
    for key in folders:
        store.change_evidence(key, set(), _unsupported_evidence(store, key))


def _unsupported_evidence(store: ProjectStore, key: str) -> set[Evidence]:
    """A folder's evidence that none of its chats gives. What the disk showed is kept."""
    supported = trusted_evidence(store.evidence_of_chats(store.chats_in(key)).values())
    return {each for each in store.evidence_of_folder(key) - supported if each[0] not in _FROM_DISK}


def trusted_evidence(evidence_of_chats: Iterable[set[Evidence]]) -> set[Evidence]:
    """The chats' evidence, without what may be about other repositories that they handled."""
    trusted: set[Evidence] = set()
    for evidence in evidence_of_chats:
        doubtful_kinds = _FROM_GIT_OUTPUT if _VISITED_OTHER_REPOSITORY in evidence else ()
        clones = {value for kind, value in evidence if kind == "cloned"}
        for kind, value in evidence:
            is_in_clone = kind == "path" and value.partition("/")[0] in clones
            if not (is_in_clone or kind in doubtful_kinds):
                trusted.add((kind, value))
    return trusted
