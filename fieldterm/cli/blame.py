"""`fieldterm blame` gives each line of a file the chat and the request behind it."""

import argparse
import re
from itertools import groupby
from pathlib import Path

from fieldterm.chatlog.attribution.blame import blame
from fieldterm.chatlog.attribution.git import Repository
from fieldterm.chatlog.attribution.model import BlamedLine
from fieldterm.chatlog.text import one_line
from fieldterm.cli.shared.archive import add_team_flag, current_archive, no_chats
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.cli.shared.people import with_person

_MAX_REQUEST_CHARS = 76


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a file in a git repository")
    parser.add_argument(
        "-L", dest="span", type=_span, metavar="A,B", help="only lines A to B, or only line A"
    )
    parser.add_argument("--rev", metavar="REV", help="read the file at this commit")
    parser.add_argument("--repo", metavar="DIR", help="the folder at which PATH starts")
    add_team_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    path = Path(args.repo or ".", args.path).absolute()
    # At another revision, the file's folder may not exist.
    repository = Repository.open(args.repo or next(filter(Path.is_dir, path.parents)))
    with current_archive(team=args.team) as archive:
        lines = blame(archive, repository, path, args.rev, args.span)
        if archive.store.chats.is_empty():
            warn(no_chats(team=args.team))
    if args.json:
        print_json(lines)
    elif lines:
        print_text(_as_text(lines))
    return 0


def _span(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"([0-9]{1,9})(?:,([0-9]{1,9}))?", text):
        first, last = int(match[1]), int(match[2] or match[1])
        if 1 <= first <= last:
            return first, last
    raise argparse.ArgumentTypeError(f"'{text}' is not a range of lines, such as 10,20")


def _as_text(lines: list[BlamedLine]) -> str:
    """Put a heading over each run of lines with one origin, which leaves the width to the code."""
    digits = len(str(lines[-1].line))
    paragraphs = []
    for heading, run in groupby(lines, key=_heading):
        code = (f"{line.line:>{digits}} │ {line.text}".rstrip() for line in run)
        paragraphs.append("\n".join([heading, *code]))
    return "\n\n".join(paragraphs)


def _heading(line: BlamedLine) -> str:
    if line.chat is None:
        return "No chat" if line.commit else "No chat, and not committed"
    commit = f"commit {line.commit[:7]}" if line.commit else "not committed"
    heading = with_person(f"{line.name}  {line.address}  {commit}", line.person or "")
    if line.request:
        return f"{heading}\n> {one_line(line.request, _MAX_REQUEST_CHARS)}"
    return heading
