import argparse
import sys
from contextlib import suppress
from pathlib import Path

from fieldterm.chatlog.hosts.mirror import forget_pulled
from fieldterm.chatlog.indexing.run import index_lock
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search.vectors import forget_vectors
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.database import set_aside_files
from fieldterm.chatlog.store.forget import remove_chats, scrub, with_sub_agents
from fieldterm.chatlog.store.labels import Label
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.cli.shared.archive import current_archive, progress_line
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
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
        family = with_sub_agents(archive, chat)
        lenses = _lenses_citing(archive, family)
        warn(f"{chat.name}: {one_line(chat.title, 70)}")
        for line in [f"sub-agent {a.name}" for a in family[1:]] + [f"cited by {n}" for n in lenses]:
            warn(f"  {line}")
        if not args.yes:
            _confirm(lenses)
        with progress_line() as show, index_lock(archive, show):
            family = with_sub_agents(archive, chat)  # It may have grown while we waited.
            remove_chats(archive, family)
            emptied = [c.path for c in family if not archive.is_source_file(Path(c.path))]
            forget_pulled(archive.folder, emptied)
            for labelled in archive.labels.by_chat().keys() & {member.id for member in family}:
                archive.labels.change(labelled, lambda label: Label())
            for member in family:
                forget_vectors(archive, member.id)
            if not scrub(archive):
                warn(
                    "The disk is full or another program is reading the archive, so traces of"
                    " this chat stay in its files. The next `fieldterm index` tries again."
                )
        for damaged in set_aside_files(archive.folder):
            warn(f"{damaged} may still hold this chat; delete that file to be rid of it.")
    agents = [agent.id for agent in family[1:]]
    if args.json:
        print_json({"chat": chat.id, "name": chat.name, "sub_agents": agents, "lenses": lenses})
    else:
        also = f" and {format_count(len(agents), 'sub-agent')}" if agents else ""
        print_text(f"Forgot {chat.name}{also}. Source files and lenses were not touched.")
    return 0


def _confirm(lenses: list[str]) -> None:
    if sys.stdin and sys.stdin.isatty():
        print("Forget it for good? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise FieldtermError("nothing was forgotten")
    elif lenses:
        cited = format_count(len(lenses), "lens", "lenses")
        raise FieldtermError(f"nothing was forgotten, since {cited} would lose it; add --yes")


def _lenses_citing(archive: Archive, chats: list[ChatInfo]) -> list[str]:
    """Those over these chats, over series that hold them, and over such lenses in turn."""
    entries = Library(archive).lenses()
    present = {(entry.chat_id, entry.name) for entry in entries}

    def holds(bottom: str) -> bool:
        if not bottom.startswith(names.SERIES):
            return any(chat.id == bottom for chat in chats)
        glob, lens = names.split_series(bottom)
        with suppress(FieldtermError):  # A glob that is not valid holds nothing.
            members = series.members(glob, [chat for chat in chats if not chat.parent], ())
            return any(not lens or (member.id, lens) in present for member in members)
        return False

    return [f"{e.chat_name}#{e.name}" for e in entries if holds(names.root_chat_of(e.chat_id))]
