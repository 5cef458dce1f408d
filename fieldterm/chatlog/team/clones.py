"""Relates this machine's checkouts to the team's projects, whatever each clone is called."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.projects.folders import folder_key, working_folder
from fieldterm.chatlog.projects.grouping import group_folders
from fieldterm.chatlog.projects.update import trusted_evidence
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.project_records import Placement, WorkingFolder

_CHATS_COMPARED = 200
"""This many of a team project's newest chats are enough to recognise its repository."""


def matching_projects(local: Archive, team: Archive) -> dict[str, str]:
    """The team project that has the same repository as each local project, if exactly one has.

    The comparison is made on this machine, so nothing about its projects is sent.
    """
    ours = local.store.projects.folders()
    placements = local.store.projects.placements()
    chats_by_project = defaultdict(list)
    for chat in team.chats():
        chats_by_project[chat.project].append(chat)

    matches = defaultdict(set)
    for project, chats in chats_by_project.items():
        theirs = _folders_of(team, chats[:_CHATS_COMPARED])
        groups = group_folders([*ours, *theirs], {folder.key: project for folder in theirs})
        for folder in ours:
            if folder.key in placements and groups.of(folder).chosen_name:
                matches[placements[folder.key].project].add(project)
    return {name: projects.pop() for name, projects in matches.items() if len(projects) == 1}


def send_placements(
    local: Archive, team: Archive, chat_ids: Sequence[str], redact: Callable[[str], str]
) -> None:
    """Tell the team which checkout each of these pushed chats was held in."""
    placements = local.store.projects.placements_of_chats(chat_ids)
    store = team.store.projects
    chats_by_key = defaultdict(list)
    for chat in filter(None, map(team.store.chats.get, placements)):
        chats_by_key[working_folder(chat).key].append(chat)
    with team.store.transaction():
        store.remove_chats(list(placements))
        by_folder = {}
        for key, chats in chats_by_key.items():
            first = min(chats, key=lambda chat: chat.created)
            store.add_chats(working_folder(first), [chat.id for chat in chats])
            placed = placements[first.id]
            names = dict.fromkeys([*map(redact, placed.names), first.project])
            by_folder[key] = Placement(first.project, redact(placed.root), tuple(names))
        store.set_placements(by_folder)


def _folders_of(team: Archive, chats: list[ChatInfo]) -> list[WorkingFolder]:
    """The chats' folders, with their evidence. Each person counts as another machine."""
    evidence = team.store.projects.evidence_of_chats([chat.id for chat in chats])
    folders: dict[str, WorkingFolder] = {}
    for chat in chats:
        folder = working_folder(chat)
        folder.host = f"team/{chat.person}"
        folder.key = folder_key(folder.host, folder.path)
        folder = folders.setdefault(folder.key, folder)
        folder.evidence |= trusted_evidence([evidence.get(chat.id, set())])
    return list(folders.values())
