"""`fieldterm read`: print a chat, or a range of it, a page at a time."""

import argparse
import shlex

from fieldterm.chatlog.views import PAGE_CHARS, read
from fieldterm.cli.shared.archive import add_team_flag, current_chat
from fieldterm.cli.shared.command import (
    add_chat_argument,
    add_json_flag,
    positive_number,
    print_json,
    print_text,
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser)
    parser.add_argument(
        "range", metavar="RANGE", nargs="?", help="an address or A..B (default: the current branch)"
    )
    parser.add_argument(
        "--full", action="store_true", help="print every block in full, on one page"
    )
    parser.add_argument(
        "--page-size",
        type=positive_number,
        metavar="N",
        help=f"characters on a page (default {PAGE_CHARS})",
    )
    add_team_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    page_chars = args.page_size
    if page_chars is None and not args.full:
        page_chars = PAGE_CHARS
    with current_chat(args.chat, team=args.team, needs="text", span=args.range) as (archive, chat):
        page = read(chat, archive.get, args.range, full=args.full, page_chars=page_chars)
    if args.json:
        print_json(
            {"chat": chat.info.id, "text": page.text, "next": page.next, "person": chat.info.person}
        )
        return 0
    print_text(page.text)
    if page.next:
        command = ["fieldterm", "read", chat.info.id, page.next]
        if args.team:
            command.append("--team")
        if args.full:
            command.append("--full")
        if args.page_size:
            command += ["--page-size", str(args.page_size)]
        print_text(f"\nThere is more. Continue with: {shlex.join(command)}")
    return 0
