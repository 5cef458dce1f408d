"""Which chats may go to the team. Nothing else decides that."""

from collections import defaultdict
from collections.abc import Iterable

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team.settings import TeamSettings

Family = list[ChatInfo]
"""A chat, followed by its sub-agents at any depth in the order in which they began."""


def chosen_chats(archive: Archive, settings: TeamSettings) -> list[ChatInfo]:
    """The chats and sub-agents of the chosen projects, without those that are kept back."""
    return [chat for family in chosen_families(archive, settings) for chat in family]


def chosen_families(archive: Archive, settings: TeamSettings) -> list[Family]:
    """The chosen chats, newest first. A sub-agent goes only if all the chats above it do."""
    if not settings.projects:
        return []
    chats = archive.all_chats()
    stored = {chat.id for chat in chats}
    withheld = withheld_ids(archive, settings)
    chosen = [
        chat
        for chat in chats
        if chat.project in settings.projects and not withheld & {chat.id, chat.parent}
    ]
    return _families([chat for chat in chosen if chat.parent not in stored], chosen)


def withheld_ids(archive: Archive, settings: TeamSettings) -> set[str]:
    """The ids of the chats that must not be in the team's archive."""
    return settings.kept_back | archive.store.chats.forgotten_fingerprints().keys()


def _families(tops: Iterable[ChatInfo], chats: list[ChatInfo]) -> list[Family]:
    """The family of each of `tops` among `chats`. No chat is in two."""
    children = defaultdict(list)
    for chat in sorted(chats, key=lambda chat: (chat.created, chat.id)):
        children[chat.parent].append(chat)
    seen = set()
    found = []
    for top in tops:
        family = []
        waiting = [top]
        for chat in waiting:  # The list grows as children are found.
            if chat.id not in seen:
                seen.add(chat.id)
                family.append(chat)
                waiting += children[chat.id]
        if family:
            found.append(family)
    return found
