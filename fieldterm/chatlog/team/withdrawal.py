"""Takes chats out of the team's archive, and keeps them from going there.

The server remembers each withdrawn chat, so that this person's other machines do not push it back.
"""

from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.forget import with_sub_agents
from fieldterm.chatlog.store.queries import ChatFilter, NameFilter
from fieldterm.chatlog.store.reconcile import recount_activity
from fieldterm.chatlog.store.records import ForgottenChat
from fieldterm.chatlog.team.connection import open_team_archive
from fieldterm.chatlog.team.ledger import Ledger, Pushed, locked_ledger
from fieldterm.chatlog.team.selection import withheld_ids
from fieldterm.chatlog.team.settings import TeamSettings, changing_team_settings, joined_team
from fieldterm.errors import FieldtermError

if TYPE_CHECKING:
    from fieldterm.chatlog.store.postgres.chats import PostgresChatStore

OnWait = Callable[[], None] | None


def withdraw_withheld(archive: Archive, on_wait: OnWait = None) -> int:
    """Withdraw the chats that were forgotten or kept back. Returns how many the team had."""
    with locked_ledger(archive.folder, on_wait) as ledger:
        withheld = to_withdraw(archive, joined_team(archive.folder), ledger)
        if not withheld:
            return 0
        with open_team_archive(archive.folder) as team:
            return withdraw(archive, team, withheld, own_chat_ids(team), ledger)


def to_withdraw(archive: Archive, settings: TeamSettings, ledger: Ledger) -> set[str]:
    """The withheld chats that the team may still have."""
    withheld = withheld_ids(archive, settings)
    chat_ids = {chat_id for chat_id in withheld if not ledger.get(chat_id).withdrawn}
    for chat in filter(None, map(archive.get, list(chat_ids))):
        chat_ids.update(each.id for each in with_sub_agents(archive, chat))
    return chat_ids


def own_chat_ids(team: Archive) -> set[str]:
    return set(team.store.chats.ids_matching(ChatFilter(people=NameFilter(["me"]))))


def withdraw(
    archive: Archive, team: Archive, chat_ids: Set[str], own_ids: Set[str], ledger: Ledger
) -> int:
    """Remove those of the chats that this person pushed, and return how many there were."""
    if not chat_ids:
        return 0
    projects = joined_team(archive.folder).projects
    found = _with_own_sub_agents(team, chat_ids, own_ids) | _pushed(chat_ids, ledger)
    # Another machine may be about to push these. Of other projects, not even an id is sent.
    chosen = {
        chat.id for chat in filter(None, map(archive.get, chat_ids)) if chat.project in projects
    }
    with _removing(team, found):
        team.store.chats.forget([ForgottenChat(each, "", "") for each in sorted(found | chosen)])
    ledger.add(*(Pushed(chat=chat_id, withdrawn=True) for chat_id in chat_ids))
    return len(found)


def keep_back(archive: Archive, chat: ChatInfo) -> None:
    """Never push the chat or its sub-agents. `withdraw_withheld` removes what was pushed."""
    with changing_team_settings(archive.folder) as settings:
        settings.kept_back.add(chat.id)


def stop_keeping_back(archive: Archive, chat: ChatInfo, on_wait: OnWait = None) -> None:
    """Let the next push send the chat, even if it was another machine that withdrew it."""
    with locked_ledger(archive.folder, on_wait) as ledger:
        kept_back = joined_team(archive.folder).kept_back - {chat.id}
        chat_ids = {each.id for each in with_sub_agents(archive, chat)}
        if chat.parent in kept_back:
            raise FieldtermError(f"{chat.name} is kept back with the chat that started it.")
        with open_team_archive(archive.folder) as team:
            withdrawn = team.store.chats.forgotten_fingerprints().keys()
            ledger.reset(*chat_ids)
            _chats_of(team).remove_forgotten(sorted(withdrawn & chat_ids - kept_back))
        with changing_team_settings(archive.folder) as settings:
            settings.kept_back.discard(chat.id)


def unshare(archive: Archive, project: str, on_wait: OnWait = None) -> int:
    """Stop pushing a project, and remove its chats from the team. Returns how many there were."""
    with changing_team_settings(archive.folder) as settings:  # First, in case the server is down.
        settings.projects.pop(project, None)
    chat_ids = {chat.id for chat in archive.all_chats() if chat.project == project}
    with (
        locked_ledger(archive.folder, on_wait) as ledger,
        open_team_archive(archive.folder) as team,
    ):
        found = _with_own_sub_agents(team, chat_ids, own_chat_ids(team)) | _pushed(chat_ids, ledger)
        with _removing(team, found):
            _chats_of(team).remove(sorted(found))
        ledger.reset(*chat_ids)
    return len(found)


def _with_own_sub_agents(team: Archive, chat_ids: Set[str], own_ids: Set[str]) -> set[str]:
    """The team may have sub-agents that only this person's other machine knows."""
    found: set[str] = set()
    for chat_id in chat_ids & own_ids:
        if chat_id not in found and (chat := team.get(chat_id)):
            found.update(each.id for each in with_sub_agents(team, chat) if each.id in own_ids)
    return found


def _pushed(chat_ids: Set[str], ledger: Ledger) -> set[str]:
    """The server does not list the chats of a project that was revoked, but can remove them."""
    return {chat_id for chat_id in chat_ids if ledger.get(chat_id).revision}


@contextmanager
def _removing(team: Archive, chat_ids: Set[str]) -> Iterator[None]:
    """A transaction for removing these chats, which also updates what depends on them."""
    store = team.store.chats
    with team.store.transaction():
        related = {other for chat_id in chat_ids for other in store.sharing_history_with(chat_id)}
        team.store.projects.remove_chats(sorted(chat_ids))
        yield
        recount_activity(store, related - chat_ids)


def _chats_of(team: Archive) -> "PostgresChatStore":
    return cast("PostgresChatStore", team.store.chats)
