"""`fieldterm why` names the chats that made a commit."""

import argparse
import textwrap

from fieldterm.chatlog.attribution.git import Repository
from fieldterm.chatlog.attribution.model import EVIDENCE_TEXT, Contribution, Why
from fieldterm.chatlog.attribution.why import why
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.cli.shared.archive import add_team_flag, current_archive, no_chats
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.cli.shared.people import with_person

_WIDTH = 80
_INDENT = "    "
_MAX_REQUEST_CHARS = 220


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("commit", metavar="COMMIT", help="a hash, or any name that git knows")
    parser.add_argument(
        "--repo", metavar="DIR", default=".", help="the repository (default: the current folder's)"
    )
    add_team_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    repository = Repository.open(args.repo)
    with current_archive(team=args.team) as archive:
        answer = why(archive, repository, args.commit)
        if archive.store.chats.is_empty():
            warn(no_chats(team=args.team))
    if args.json:
        print_json(answer)
        return 0
    print_text(f"{answer.commit[:7]}  {one_line(answer.subject, _WIDTH - 9)}")
    if answer.chats and answer.chats[0].evidence not in ("commit", "lines"):
        print_text("\nNo chat's edits match this commit. The evidence below is weaker.")
    for chat in answer.chats:
        print_text(f"\n{_describe(chat, answer)}")
    if not answer.chats:
        print_text("\nNo chat in the archive made this commit.")
    if answer.is_merge:
        print_text(
            "\nThis is a merge, so only the lines that differ from every parent count."
            "\nThe work that it brought in belongs to the commits that it merged."
        )
    return 0


def _describe(chat: Contribution, answer: Why) -> str:
    evidence = EVIDENCE_TEXT[chat.evidence]
    if chat.lines:
        wrote = f"wrote {chat.lines:,} of its {format_count(answer.lines, 'changed line')}"
        evidence = wrote if chat.evidence == "lines" else f"{evidence}, and {wrote}"
    details = [f"It {evidence}."]
    if chat.request:
        details.append(f"> {one_line(chat.request, _MAX_REQUEST_CHARS)}")
    details.append(" ".join(chat.addresses))
    for sub_agent, addresses in chat.sub_agents.items():
        details.append(f"In the sub-agent {sub_agent}: {' '.join(addresses)}")
    wrapper = textwrap.TextWrapper(
        _WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT, break_on_hyphens=False
    )
    name = with_person(chat.name, chat.person)
    heading = f"{name}  {one_line(chat.title, max(_WIDTH - len(name) - 2, 20))}"
    return "\n".join([heading, *map(wrapper.fill, details)])
