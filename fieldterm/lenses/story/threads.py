"""Groups chats into threads: the chats on one piece of work. It loads no chat."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.related import linked_chat_ids
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.terms import terms_of
from fieldterm.chatlog.work.paths import repository_path

_DAY = 86400
# A branch that lives longer than this holds more than one piece of work.
_MAX_BRANCH_SECONDS = 14 * _DAY
_MAX_PAUSE_SECONDS = _DAY
_MIN_SHARE_OF_FILES = 0.5
_TRUNK = re.compile(r"main|master|trunk|dev|devel|develop|development|staging|next|HEAD")
_ANY_WORK = frozenset(terms_of("add bug change feat feature fix improve update"))

_Pair = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Thread:
    chats: list[ChatInfo]
    """Oldest first."""
    branch: str
    """The git branch of most of its chats, or "" if they have none but the main one."""


def start_time(chat: ChatInfo) -> float:
    return chat.created or chat.updated


def subject_terms(text: str) -> set[str]:
    """The terms of a title or a branch, without those that any piece of work might have."""
    return set(terms_of(text)) - _ANY_WORK


def find_threads(archive: Archive, chats: Sequence[ChatInfo]) -> list[Thread]:
    """Put each of these chats in one thread. The thread that began first is first."""
    chats = sorted(chats, key=lambda chat: (start_time(chat), chat.id))
    branches = _branch_of_each(archive, chats)
    groups = _Groups(chats, branches)
    for chat in chats:
        for other_id in linked_chat_ids(archive, chat):
            groups.join(chat.id, other_id)
    for first, second in _on_same_branch(chats, branches):
        groups.join(first, second)
    for first, second in _on_same_files(archive, chats):
        if not (groups.has_branch(first) and groups.has_branch(second)):
            groups.join(first, second)

    members: defaultdict[str, list[ChatInfo]] = defaultdict(list)
    for chat in chats:
        members[groups.root(chat.id)].append(chat)
    return [Thread(group, _commonest_branch(group, branches)) for group in members.values()]


def thread_of(archive: Archive, chat: ChatInfo) -> Thread:
    """Return the thread that a chat is in. A sub-agent is a thread by itself."""
    in_project = [other for other in archive.chats() if other.project == chat.project]
    for thread in find_threads(archive, in_project):
        if any(member.id == chat.id for member in thread.chats):
            return thread
    return Thread([chat], "")


class _Groups:
    """Disjoint sets of chat ids."""

    def __init__(self, chats: Sequence[ChatInfo], branches: dict[str, str]) -> None:
        self._parents = {chat.id: chat.id for chat in chats}
        self._with_branch = set(branches)

    def root(self, chat_id: str) -> str:
        parents = self._parents
        while parents[chat_id] != chat_id:
            parents[chat_id] = parents[parents[chat_id]]
            chat_id = parents[chat_id]
        return chat_id

    def has_branch(self, chat_id: str) -> bool:
        return self.root(chat_id) in self._with_branch

    def join(self, first: str, second: str) -> None:
        """Join the sets of two chats. Nothing happens if the second is in none."""
        if second not in self._parents:
            return
        if self.has_branch(second):
            self._with_branch.add(self.root(first))
        self._parents[self.root(second)] = self.root(first)


def _branch_of_each(archive: Archive, chats: Sequence[ChatInfo]) -> dict[str, str]:
    """Choose one branch for each chat that has any, so that no chat joins two branches' threads.

    This is the branch that its title names, or else the newest: a chat often starts on the branch
    of the work before it, and then makes its own.
    """
    seen = archive.store.work.evidence("branch", [chat.id for chat in chats])
    uses = Counter(branch for branches in seen.values() for branch in branches)
    first_use: dict[str, float] = {}
    chosen = {}
    for chat in chats:
        title_terms = subject_terms(chat.title)
        ranked = []
        for branch in seen.get(chat.id, ()):
            if not _TRUNK.fullmatch(branch):
                named = len(title_terms & subject_terms(branch))
                began = first_use.setdefault(branch, start_time(chat))
                ranked.append((named, began, uses[branch], branch))
        if ranked:
            chosen[chat.id] = max(ranked)[-1]
    return chosen


def _on_same_branch(chats: Sequence[ChatInfo], branches: dict[str, str]) -> Iterator[_Pair]:
    first_chats: dict[tuple[str, str], ChatInfo] = {}
    for chat in chats:
        if chat.id not in branches:
            continue
        key = (chat.project, branches[chat.id])
        first = first_chats.setdefault(key, chat)
        if start_time(chat) - start_time(first) <= _MAX_BRANCH_SECONDS:
            yield first.id, chat.id
        else:
            first_chats[key] = chat


def _on_same_files(archive: Archive, chats: Sequence[ChatInfo]) -> Iterator[_Pair]:
    """Pair each chat with one that had just changed mostly the same files."""
    files = _files_of_each(archive, chats)
    last_editors: dict[tuple[str, str], ChatInfo] = {}
    for chat in chats:
        own = files[chat.id]
        keys = [(chat.project, path) for path in sorted(own)]
        earlier = {last_editors[key].id: last_editors[key] for key in keys if key in last_editors}
        for other in earlier.values():
            share = len(own & files[other.id]) / len(own | files[other.id])
            pause = start_time(chat) - other.updated
            if share >= _MIN_SHARE_OF_FILES and pause <= _MAX_PAUSE_SECONDS:
                yield other.id, chat.id
        last_editors.update(dict.fromkeys(keys, chat))


def _files_of_each(archive: Archive, chats: Sequence[ChatInfo]) -> dict[str, set[str]]:
    roots = {chat.id: chat.root for chat in chats}
    files: dict[str, set[str]] = {chat.id: set() for chat in chats}
    for file in archive.store.work.edited_files(chat_ids=list(roots)):
        if path := repository_path(file.full_path, file.folder, [roots[file.chat]]):
            files[file.chat].add(path)
    return files


def _commonest_branch(chats: Sequence[ChatInfo], branches: dict[str, str]) -> str:
    counts = Counter(branches[chat.id] for chat in chats if chat.id in branches)
    return counts.most_common(1)[0][0] if counts else ""
