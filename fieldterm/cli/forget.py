"""`fieldterm forget` removes our copy of a chat, and of its sub-agents, for good."""

import argparse
import sys
from pathlib import Path

from fieldterm.chatlog.hosts.mirror import forget_pulled
from fieldterm.chatlog.indexing.run import index_lock
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.projects.update import forget_in_projects
from fieldterm.chatlog.search.vectors import forget_vectors
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.forget import erase_forgotten_text, remove_chats, with_sub_agents
from fieldterm.chatlog.store.labels import Label
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.cli.shared.archive import current_archive, progress_line
from fieldterm.cli.shared.command import add_json_flag, confirm, print_json, print_text, warn
from fieldterm.cli.shared.team_push import forget_in_team
from fieldterm.errors import FieldtermError
from fieldterm.lenses import names, series
from fieldterm.lenses.library import Library


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chat", metavar="CHAT", help="an id, a name or a unique prefix")
    parser.add_argument(
        "--yes", action="store_true", help="do not ask, even if lenses cite the chat"
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with current_archive() as archive:
        chat = archive.find(args.chat)
        chats = with_sub_agents(archive, chat)
        lenses = _lenses_citing(archive, chats)
        warn(f"{chat.name}: {one_line(chat.title, 70)}")
        for sub_agent in chats[1:]:
            warn(f"  sub-agent {sub_agent.name}")
        for lens in lenses:
            warn(f"  cited by {lens}")
        if not args.yes:
            _require_consent(lenses)
        with progress_line() as show, index_lock(archive, show):
            chats = with_sub_agents(archive, chat)  # More may have been indexed while we waited.
            _forget(archive, chats)
        was_in_team = forget_in_team(archive, [chat.id for chat in chats])
        for damaged in archive.store.damaged_copies():
            warn(f"{damaged} may still hold this chat; delete that file to be rid of it.")
    sub_agents = [sub_agent.id for sub_agent in chats[1:]]
    if args.json:
        print_json({"chat": chat.id, "name": chat.name, "sub_agents": sub_agents, "lenses": lenses})
    else:
        forgotten = chat.name
        if sub_agents:
            forgotten += f" and {format_count(len(sub_agents), 'sub-agent')}"
        print_text(f"Forgot {forgotten}. Source files and lenses were not touched.")
        if was_in_team:
            print_text("The team's copy was removed, with the team's lenses over it.")
    return 0


def _forget(archive: Archive, chats: list[ChatInfo]) -> None:
    """Remove the chats, with their pulled logs, labels and vectors."""
    with archive.store.transaction():
        remove_chats(archive, chats)
        forget_in_projects(archive, [chat.id for chat in chats])
    emptied_files = [chat.path for chat in chats if not archive.is_source_file(Path(chat.path))]
    forget_pulled(archive.folder, emptied_files)
    for chat in chats:
        if chat.id in archive.labels.by_chat():
            archive.labels.change(chat.id, lambda label: Label())
        forget_vectors(archive, chat.id)
    if not erase_forgotten_text(archive):
        warn(
            "The disk is full or another program is reading the archive, so traces of"
            " this chat stay in its files. The next `fieldterm index` tries again."
        )


def _require_consent(lenses: list[str]) -> None:
    """Ask on a terminal. Elsewhere, refuse only if lenses cite the chat."""
    if sys.stdin and sys.stdin.isatty():
        if not confirm("Forget it for good?"):
            raise FieldtermError("nothing was forgotten")
    elif lenses:
        count = format_count(len(lenses), "lens", "lenses")
        raise FieldtermError(f"nothing was forgotten, since {count} would lose it; add --yes")


def _lenses_citing(archive: Archive, chats: list[ChatInfo]) -> list[str]:
    """The names of the lenses over these chats, over series of them, and over such lenses."""
    lenses = Library(archive).lenses()
    existing_lenses = {(lens.chat_id, lens.name) for lens in lenses}
    main_chats = [chat for chat in chats if not chat.parent]

    def includes_one_of_the_chats(root_chat: str) -> bool:
        if not root_chat.startswith(names.SERIES):
            return any(chat.id == root_chat for chat in chats)
        glob, lens_name = names.split_series(root_chat)
        try:
            members = series.members(glob, main_chats, ())
        except FieldtermError:  # A glob that is not valid matches nothing.
            return False
        if lens_name:
            return any((member.id, lens_name) in existing_lenses for member in members)
        return bool(members)

    return [
        f"{lens.chat_name}#{lens.name}"
        for lens in lenses
        if includes_one_of_the_chats(names.root_chat_of(lens.chat_id))
    ]
