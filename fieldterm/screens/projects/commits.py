"""A project's list of commits: those made in its chats, together with a checkout's latest."""

import os
from typing import NamedTuple

from fieldterm.chatlog.attribution.git import GitCommit, Repository
from fieldterm.chatlog.attribution.model import Contribution, Why
from fieldterm.chatlog.attribution.origins import BlockRef, Origins, request_text
from fieldterm.chatlog.projects.overview import Overview, ProjectCommit
from fieldterm.chatlog.store import Archive

_RECENT_COMMITS = 200
_FILES_TO_COMPARE = 20
_MAX_DELAY_SECONDS = 15 * 60
"""How long a person's approval and git's hooks may take, between a call and its commit."""


class ListedCommit(NamedTuple):
    hash: str
    subject: str
    time: float
    made_in_chat: ProjectCommit | None = None


def list_commits(overview: Overview, repository: Repository | None = None) -> list[ListedCommit]:
    """Newest first. A commit that both the logs and git know is listed once."""
    recent = repository.recent_commits(_RECENT_COMMITS) if repository else []
    listed = {
        commit.hash: ListedCommit(commit.hash, commit.subject, commit.authored) for commit in recent
    }
    for made in overview.commits:
        same = next((commit.hash for commit in recent if _is_same(made, commit)), None)
        if same:
            listed[same] = listed[same]._replace(made_in_chat=made)
        else:
            listed[made.commit] = ListedCommit(made.commit, made.subject, made.time, made)
    return sorted(listed.values(), key=lambda commit: commit.time, reverse=True)


def _is_same(made: ProjectCommit, commit: GitCommit) -> bool:
    """A rebase changes a commit's hash, but keeps its subject and the time of its writing."""
    if commit.hash.startswith(made.commit):
        return True
    return made.subject == commit.subject and abs(made.time - commit.authored) < _MAX_DELAY_SECONDS


def is_checkout_of(overview: Overview, repository: Repository) -> bool:
    """Whether the repository has one of the project's commits, or most of its busiest files."""
    if repository.known_commits(made.commit for made in overview.commits):
        return True
    files = overview.files[:_FILES_TO_COMPARE]
    present = [file for file in files if os.path.exists(repository.root / file.path)]
    return len(present) > len(files) / 2


def why_from_logs(archive: Archive, made: ProjectCommit) -> Why:
    """What the logs alone say of a commit, for one that no checkout here has."""
    origins = Origins(archive)
    block = BlockRef(made.chat, made.address, made.time)
    info = origins.info(origins.top_level(made.chat))
    address = origins.top_level_address(block)
    chat = Contribution(info.id, info.name, info.title, "commit", 0, [address] if address else [])
    if request := origins.request(block):
        chat.request, chat.request_address = request_text(request), request.address
    return Why(made.commit, made.subject, made.time, 0, [chat])
