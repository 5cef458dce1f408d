"""One push: withdraws what is withheld, and then sends what is new."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing

from msgspec import Struct

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team.connection import members_of, open_team_archive
from fieldterm.chatlog.team.ledger import Ledger, Pushed, chat_stamp, locked_ledger
from fieldterm.chatlog.team.selection import Family, chosen_families, withheld_ids
from fieldterm.chatlog.team.settings import TeamSettings, joined_team
from fieldterm.chatlog.team.withdrawal import own_chat_ids, to_withdraw, withdraw

OnProgress = Callable[[int, int], None]
"""Is told how many characters of the chats are done, and their total."""

_SECONDS_BETWEEN_RECORDS = 1.0


class PushReport(Struct):
    chats: int = 0
    """How many chats and sub-agents had something new."""
    bytes: int = 0
    secrets: int = 0
    withdrawn: int = 0
    skipped: dict[str, str] = {}
    """Why the team's archive did not take a chat, by the chat's name."""
    problems: list[str] = []
    """Why whole projects were not pushed."""


def push(
    archive: Archive,
    *,
    compare_all: bool = False,
    on_progress: OnProgress = lambda done, total: None,
    on_wait: Callable[[], None] | None = None,
) -> PushReport:
    """Push what is new. `on_wait` is called before waiting for another push, and may raise."""
    report = PushReport()
    with locked_ledger(archive.folder, on_wait) as ledger:
        settings = joined_team(archive.folder)
        families = chosen_families(archive, settings)
        if compare_all:
            ledger.outdate(*ledger.by_chat)
        withheld = to_withdraw(archive, settings, ledger)
        if not (withheld or any(has_news(family, settings, ledger) for family in families)):
            return report
        with open_team_archive(archive.folder) as team:
            team.store.tune_for_bulk_writes()
            on_server = own_chat_ids(team)
            # A server that was restored from a backup may have too much, or too little.
            withheld |= withheld_ids(archive, settings) & on_server
            report.withdrawn = withdraw(archive, team, withheld, on_server, ledger)
            sent = {each.chat for each in ledger.by_chat.values() if each.revision and each.stamp}
            ledger.outdate(*sent - on_server)
            due = [family for family in families if has_news(family, settings, ledger)]
            due = _allowed(team, due, settings, ledger, report)
            ledger.announce(*(chat.id for family in due for chat in family))
            _send(archive, team, due, settings, ledger, report, on_progress)
    return report


def has_news(family: Family, settings: TeamSettings, ledger: Ledger) -> bool:
    return any(chat_stamp(chat, settings) != ledger.get(chat.id).stamp for chat in family)


def _allowed(
    team: Archive,
    families: list[Family],
    settings: TeamSettings,
    ledger: Ledger,
    report: PushReport,
) -> list[Family]:
    """Leave out, and report, what the server would refuse or another machine has withdrawn."""
    closed = closed_projects(team, settings.projects.values())
    report.problems += [not_given_message(project) for project in sorted(closed)]
    withdrawn = set(team.store.chats.forgotten_fingerprints())
    allowed = []
    for family in families:
        kept = []
        for chat in family:
            if chat.id in withdrawn or chat.parent in withdrawn:
                withdrawn.add(chat.id)
                stamp = chat_stamp(chat, settings)
                if stamp != ledger.get(chat.id).stamp:
                    reason = report.skipped[chat.name] = "you withdrew it on another machine"
                    ledger.add(Pushed(chat=chat.id, stamp=stamp, refusal=reason))
            else:
                kept.append(chat)
        if kept and not any(settings.projects[chat.project] in closed for chat in kept):
            allowed.append(kept)
    return allowed


def closed_projects(team: Archive, projects: Iterable[str]) -> set[str]:
    """Those of the team's projects to which this person may not push."""
    members = members_of(team)
    return set() if members.is_administrator() else set(projects) - set(members.my_projects())


def not_given_message(project: str) -> str:
    return (
        f"You were not given the team's project '{project}'."
        " The team's administrator can give it to you with `fieldterm team grant`."
    )


def _send(
    archive: Archive,
    team: Archive,
    families: list[Family],
    settings: TeamSettings,
    ledger: Ledger,
    report: PushReport,
    on_progress: OnProgress,
) -> None:
    # These are imported late, to keep a push with nothing new quick.
    from fieldterm.chatlog.redaction import Redactor
    from fieldterm.chatlog.store.reconcile import reconcile
    from fieldterm.chatlog.team.clones import send_placements
    from fieldterm.chatlog.team.sending import ChatToSend
    from fieldterm.chatlog.team.workers import send_families

    chats = {chat.id: chat for family in families for chat in family}
    to_send = [
        [
            ChatToSend(
                ledger.get(chat.id),
                chat_stamp(chat, settings),
                settings.projects[chat.project],
                chat.chars,
            )
            for chat in family
        ]
        for family in families
    ]
    unrecorded: list[Pushed] = []

    def record() -> None:
        """A chat counts as pushed only once all that follows from it is committed too."""
        if chat_ids := [pushed.chat for pushed in unrecorded if pushed.revision]:
            send_placements(archive, team, chat_ids, Redactor().excerpt)
            reconcile(team)
        ledger.add(*unrecorded)
        unrecorded.clear()

    done = 0
    total = sum(chat.chars for family in to_send for chat in family if chat.is_new)
    recorded_at = time.monotonic()
    with closing(send_families(archive, team, to_send)) as results:
        for family in results:
            for sent in family:
                chat = chats[sent.pushed.chat]
                if sent.pushed.refusal:
                    report.skipped[chat.name] = sent.pushed.refusal
                elif sent.bytes:
                    report.chats += 1
                    report.bytes += sent.bytes
                    report.secrets += sent.secrets
                unrecorded.append(sent.pushed)
                done += chat.chars
            on_progress(min(done, total), total)
            if time.monotonic() - recorded_at > _SECONDS_BETWEEN_RECORDS:
                record()
                recorded_at = time.monotonic()
    record()
