"""Finds the chats that are related to one chat, from the archive's indexes. It loads no chat."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Literal

from msgspec import Struct

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.work_records import EditedFile, file_name
from fieldterm.chatlog.text import format_count
from fieldterm.chatlog.work.paths import repository_path

Relation = Literal[
    "plan", "implementation", "origin", "continuation", "original", "fork", "parent", "files"
]
"""What the other chat is to this one."""

MAX_CHATS_ON_SAME_FILES = 10
_NAMED_FILES = 2
_REASONS: dict[Relation, str] = {
    "plan": "wrote the plan that this chat carries out",
    "implementation": "carries out this chat's plan",
    "origin": "is the chat that this one continues",
    "continuation": "continues this chat",
    "original": "is the chat that this one was forked or resumed from",
    "fork": "was forked or resumed from this chat",
    "parent": "started this sub-agent",
}


class RelatedChat(Struct):
    chat: ChatInfo
    relation: Relation
    address: str | None = None
    """A block of the related chat that shows the relation."""
    files: list[str] = []
    """The files that both chats changed, those that the fewest chats changed first."""

    @property
    def reason(self) -> str:
        """The relation in words. It may hold file names, which are untrusted text."""
        if self.relation != "files":
            return _REASONS[self.relation]
        names = ", ".join(map(file_name, self.files[:_NAMED_FILES]))
        if others := len(self.files[_NAMED_FILES:]):
            return f"also changed {names} and {format_count(others, 'other file')}"
        return f"also changed {names}"


def related_chats(archive: Archive, chat: ChatInfo) -> list[RelatedChat]:
    """The related chats, closest first. Each is listed once, with its closest relation."""
    found: dict[str, RelatedChat] = {}
    with archive.store.snapshot():
        for chat_id, relation, address in chain(_linked(archive, chat), _family(archive, chat)):
            is_new = chat_id != chat.id and chat_id not in found
            if is_new and (other := archive.get(chat_id)):
                found[chat_id] = RelatedChat(other, relation, address)
        return [*found.values(), *_on_same_files(archive, chat, excluded={chat.id, *found})]


def linked_chat_ids(archive: Archive, chat: ChatInfo) -> list[str]:
    """The chats that a plan, a continuation or a fork links to this one. Some may be gone."""
    return [chat_id for chat_id, _, _ in chain(_linked(archive, chat), _family(archive, chat))]


_Candidate = tuple[str, Relation, str | None]
"""A chat's id, its relation, and the address of the block in it that shows this."""


def _linked(archive: Archive, chat: ChatInfo) -> Iterator[_Candidate]:
    work = archive.store.work
    own_links = work.links_of_chat(chat.id)
    for link in own_links:
        if link.kind == "origin":
            continue
        same_plan = work.links_with_key(link.key)
        # A fork has a copy of this chat's own block, and is not the other end of the link.
        copies = {other.chat for other in same_plan if other.kind == link.kind}
        for other in same_plan:
            if other.chat not in copies:
                relation: Relation = "plan" if other.kind == "plan" else "implementation"
                yield other.chat, relation, other.address
    for link in own_links:
        if link.kind == "origin":
            yield link.key, "origin", None
    for link in work.links_with_key(chat.id):
        yield link.chat, "continuation", link.address


def _family(archive: Archive, chat: ChatInfo) -> Iterator[_Candidate]:
    if chat.parent:
        yield chat.parent, "parent", None
    original, *forks = archive.store.chats.sharing_history_with(chat.id) or [chat.id]
    yield original, "original", None
    for fork in forks:
        yield fork, "fork", None


def _on_same_files(archive: Archive, chat: ChatInfo, excluded: set[str]) -> list[RelatedChat]:
    """The project's chats that changed this one's files. A file that few changed counts most."""
    work = archive.store.work
    own_files = work.edited_files(chat_ids=_with_sub_agents(archive, chat.id))
    own_paths = {_repository_path(file, chat.root) for file in own_files}
    named = work.edited_files(names={file_name(file.full_path) for file in own_files})
    placements = archive.store.projects.placements_of_chats(list({file.chat for file in named}))

    first_edits: defaultdict[str, dict[str, EditedFile]] = defaultdict(dict)
    chats_by_path: defaultdict[str, set[str]] = defaultdict(set)
    for file in named:
        placement = placements.get(file.chat)
        if placement is None or placement.project != chat.project:
            continue
        path = _repository_path(file, placement.root)
        if path and path in own_paths:
            owner = _top_chat(archive, file.parent) if file.parent else file.chat
            first_edits[owner].setdefault(path, file)
            chats_by_path[path].add(owner)

    def closeness(chat_id: str) -> tuple[float, float]:
        edits = first_edits[chat_id]
        rarity = sum(1 / len(chats_by_path[path]) for path in sorted(edits))
        return rarity, -min(abs(edit.time - chat.updated) for edit in edits.values())

    related = []
    others = [chat_id for chat_id in first_edits if chat_id not in excluded]
    for chat_id in sorted(others, key=closeness, reverse=True)[:MAX_CHATS_ON_SAME_FILES]:
        edits = first_edits[chat_id]
        paths = sorted(edits, key=lambda path: (len(chats_by_path[path]), path))
        addresses = (edits[path].address for path in paths if edits[path].chat == chat_id)
        if other := archive.get(chat_id):
            related.append(RelatedChat(other, "files", next(addresses, None), paths))
    return related


def _repository_path(file: EditedFile, root: str) -> str | None:
    return repository_path(file.full_path, file.folder, [root])


def _with_sub_agents(archive: Archive, chat_id: str) -> list[str]:
    chat_ids = [chat_id]
    for parent in chat_ids:  # The list grows while it is read.
        children = archive.store.chats.children_of(parent)
        chat_ids += [child.id for child in children if child.id not in chat_ids]
    return chat_ids


def _top_chat(archive: Archive, chat_id: str) -> str:
    seen = {chat_id}
    while (info := archive.store.chats.get(chat_id)) and info.parent and info.parent not in seen:
        chat_id = info.parent
        seen.add(chat_id)
    return chat_id
