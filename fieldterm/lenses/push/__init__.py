"""Pushing lenses to a team: which of them may go, and the redacted copies that do."""

from collections.abc import Callable

import msgspec

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team.connection import open_team_archive
from fieldterm.chatlog.team.ledger import Ledger, locked_ledger
from fieldterm.chatlog.team.selection import chosen_chats
from fieldterm.chatlog.team.settings import TeamSettings, joined_team
from fieldterm.lenses.push.report import LensPush
from fieldterm.lenses.search import may_have_lenses

_STATE_NOTE = "lenses were pushed at "


def push_lenses(
    local: Archive, *, compare_all: bool = False, on_wait: Callable[[], None] | None = None
) -> LensPush:
    """Call this after pushing the chats. If nothing has changed, it does not connect."""
    earlier = {note for note in local.store.notes() if note.startswith(_STATE_NOTE)}
    if not (earlier or may_have_lenses(local)):
        return LensPush()
    with locked_ledger(local.folder, on_wait) as ledger:
        settings = joined_team(local.folder)
        state = _STATE_NOTE + _state(local, settings, ledger)
        if state in earlier and not compare_all:
            return LensPush()
        from fieldterm.lenses.push.sending import LensSender  # Slow to import.

        shared = _shared(local, settings)
        # If this push is cut off, the next must look again, even if no lens is left by then.
        local.store.set_note(_STATE_NOTE)
        for note in earlier - {_STATE_NOTE}:
            local.store.set_note(note, present=False)
        with open_team_archive(local.folder) as team:
            report = LensSender(local, team, shared, compare_all=compare_all).run()
        local.store.set_note(state)
    return report


def preview_lenses(local: Archive, settings: TeamSettings) -> LensPush:
    """What a push with these settings would do. If nothing has changed, it does not connect."""
    earlier = {note for note in local.store.notes() if note.startswith(_STATE_NOTE)}
    if not (earlier or may_have_lenses(local)):
        return LensPush()
    if _STATE_NOTE + _state(local, settings, Ledger(local.folder, settings.url)) in earlier:
        return LensPush()
    from fieldterm.lenses.push.sending import LensSender

    with open_team_archive(local.folder) as team:
        return LensSender(local, team, _shared(local, settings), dry_run=True).run()


def _shared(local: Archive, settings: TeamSettings) -> dict[str, str]:
    return {chat.id: settings.projects[chat.project] for chat in chosen_chats(local, settings)}


def _state(local: Archive, settings: TeamSettings, ledger: Ledger) -> str:
    """Changes with any lens, with what is shared, and when a chat is pushed or forgotten."""
    from fieldterm.lenses.search.index import lenses_fingerprint

    pushed = {chat: (each.stamp, each.revision) for chat, each in ledger.by_chat.items()}
    forgotten = len(local.store.chats.forgotten_fingerprints())
    facts = [lenses_fingerprint(local), settings, pushed, forgotten]
    return short_id(msgspec.json.encode(facts, order="deterministic").decode())
