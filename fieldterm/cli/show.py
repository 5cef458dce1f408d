"""`fieldterm show`: print a chat's card."""

import argparse
import shutil

from fieldterm.chatlog.card.build import make_card
from fieldterm.chatlog.card.text import format_card
from fieldterm.cli.shared.archive import add_team_flag, current_chat
from fieldterm.cli.shared.command import add_chat_argument, add_json_flag, print_json, print_text

_MAX_WIDTH = 120


def configure(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser)
    parser.add_argument(
        "--full", action="store_true", help="list everything, even if it does not fit on the screen"
    )
    add_team_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with current_chat(args.chat, team=args.team, sub_agents=True) as (archive, chat):
        card = make_card(archive, chat)
    if args.json:
        print_json(card)
        return 0
    screen = shutil.get_terminal_size()
    height = None if args.full else screen.lines - 1  # The shell's prompt takes a line.
    print_text(format_card(card, min(screen.columns, _MAX_WIDTH), height))
    return 0
