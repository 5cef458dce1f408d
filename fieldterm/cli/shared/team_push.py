"""`team push`, `team keep` and `team unshare`: what this person shares with the team."""

import argparse
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import asdict

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team import withdrawal
from fieldterm.chatlog.team.ledger import Ledger
from fieldterm.chatlog.team.push import PushReport, push
from fieldterm.chatlog.team.settings import joined_team, read_team_settings
from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.archive import current_archive
from fieldterm.cli.shared.command import (
    clear_progress,
    print_json,
    print_text,
    show_progress,
    warn,
)
from fieldterm.cli.shared.team_choice import (
    megabytes,
    preview,
    proposed_settings,
    save_with_consent,
)
from fieldterm.errors import FieldtermError, NotFoundError
from fieldterm.lenses.push import push_lenses
from fieldterm.lenses.push.report import LensPush

Handler = Callable[[argparse.Namespace], int]


def add_actions(add_action: Callable[[str, str, Handler], argparse.ArgumentParser]) -> None:
    pushing = add_action("push", "send what is new in the projects that you chose", _push)
    pushing.add_argument(
        "projects", metavar="PROJECT", nargs="*", help="a project to share from now on"
    )
    pushing.add_argument("--as", dest="team_name", metavar="NAME", help="the team's name for it")
    pushing.add_argument("--yes", action="store_true", help="do not ask before sharing more")
    pushing.add_argument("--dry-run", action="store_true", help="only list what would go")
    pushing.add_argument(
        "--all", action="store_true", help="redact every chat again, and send what differs"
    )
    pushing.add_argument(
        "--auto",
        action=argparse.BooleanOptionalAction,
        help="from now on, push while the app is open",
    )
    pushing.add_argument(
        "--images",
        action=argparse.BooleanOptionalAction,
        help="from now on, send images too, which cannot be redacted",
    )
    keeping = add_action("keep", "keep a chat back, and remove the team's copy of it", _keep)
    keeping.add_argument("chat", metavar="CHAT", help="an id, a name or a unique prefix")
    keeping.add_argument("--undo", action="store_true", help="let the chat be pushed again")
    unsharing = add_action(
        "unshare", "stop pushing a project, and remove your chats of it from the team", _unshare
    )
    unsharing.add_argument("project", metavar="PROJECT", help="its name on this machine")


def withdraw_from_team(archive: Archive) -> int | None:
    """Remove the team's copies of withheld chats. Returns how many, or None if that must wait."""
    try:
        if not read_team_settings(archive.folder).url:
            return 0
        return withdrawal.withdraw_withheld(archive, _say_waiting)
    except FieldtermError as error:
        warn(f"{error}\nThe team may still have a copy. The next `fieldterm team push` removes it.")
        return None


def forget_in_team(archive: Archive, chat_ids: list[str]) -> bool:
    """Remove the team's copies of chats that were just forgotten. Returns whether it had any.

    The server is waited for only if this machine may have sent one of them.
    """
    with suppress(FieldtermError):  # The attempt below reports unreadable settings.
        url = read_team_settings(archive.folder).url
        if url and Ledger(archive.folder, url).by_chat.keys().isdisjoint(chat_ids):
            warn(
                "This machine never pushed it. If another of yours did,"
                " the next `fieldterm team push` removes the team's copy."
            )
            return False
    return bool(withdraw_from_team(archive))


def _push(args: argparse.Namespace) -> int:
    if args.team_name and len(args.projects) != 1:
        args.usage_error("--as needs exactly one PROJECT")
    with current_archive() as archive:
        saved = joined_team(archive.folder)
        proposed = proposed_settings(archive, saved, args)
        if args.dry_run:
            preview(archive, proposed, as_json=args.json)
            return 0
        if proposed != saved:
            save_with_consent(archive, saved, proposed, ask=not args.yes)
        try:
            report = push(
                archive, compare_all=args.all, on_progress=_show_progress, on_wait=_say_waiting
            )
            lenses = push_lenses(archive, compare_all=args.all, on_wait=_say_waiting)
        finally:
            clear_progress()
    for name, reason in (report.skipped | lenses.held_back).items():
        warn(f"{name} was not pushed: {reason}.")
    for problem in report.problems:
        warn(problem)
    if args.json:
        print_json(asdict(report) | {"lenses": lenses})
    elif proposed.projects or report.withdrawn or lenses.removed:
        print_text(_summary(report, lenses))
    return 1 if report.problems else 0


def _summary(report: PushReport, lenses: LensPush) -> str:
    sentences = []
    if report.chats:
        chats = format_count(report.chats, "chat")
        secrets = format_count(report.secrets, "secret")
        sentences.append(f"Pushed {chats} ({megabytes(report.bytes)}), with {secrets} masked.")
    if report.withdrawn:
        sentences.append(f"Removed {format_count(report.withdrawn, 'chat')} from the team.")
    if lenses.sent:
        sentences.append(f"Pushed {format_count(len(lenses.sent), 'lens', 'lenses')}.")
    if lenses.removed:
        sentences.append(f"Removed {format_count(lenses.removed, 'lens', 'lenses')} from the team.")
    if not sentences and (report.problems or report.skipped or lenses.held_back):
        return "Nothing was pushed."
    return " ".join(sentences) or "Nothing new to push."


def _keep(args: argparse.Namespace) -> int:
    with current_archive() as archive:
        chat = archive.find(args.chat)
        withdrawn: int | None = 0
        if args.undo:
            withdrawal.stop_keeping_back(archive, chat, _say_waiting)
            message = f"{chat.name} is no longer kept back."
        else:
            withdrawal.keep_back(archive, chat)
            withdrawn = withdraw_from_team(archive)
            _warn_of_copies(archive, chat.id)
            message = f"{chat.name} is kept back."
            if withdrawn:
                message += " The team's copy was removed."
    if args.json:
        print_json({"chat": chat.id, "kept_back": not args.undo, "withdrawn": withdrawn})
    else:
        print_text(message)
    return 1 if withdrawn is None else 0


def _warn_of_copies(archive: Archive, chat_id: str) -> None:
    kept_back = read_team_settings(archive.folder).kept_back
    for other in filter(None, map(archive.get, archive.store.chats.sharing_history_with(chat_id))):
        if other.id not in kept_back:
            warn(f"{other.name} has a copy of some of its history, and is not kept back.")


def _unshare(args: argparse.Namespace) -> int:
    with current_archive() as archive:
        chosen = joined_team(archive.folder).projects
        if args.project not in {*chosen, *(chat.project for chat in archive.all_chats())}:
            raise NotFoundError(f"No project is named '{args.project}'.")
        withdrawn = withdrawal.unshare(archive, args.project, _say_waiting)
    if args.json:
        print_json({"project": args.project, "withdrawn": withdrawn})
    else:
        removed = format_count(withdrawn, "chat")
        print_text(f"{args.project} is no longer pushed. Removed {removed} from the team.")
    return 0


def _show_progress(done: int, total: int) -> None:
    show_progress(f"Redacting and pushing {100 * done // max(total, 1)}%")


def _say_waiting() -> None:
    warn("Waiting for another push to finish")
