"""`fieldterm outline`: show a chat as one line for each block."""

import argparse

from fieldterm.chatlog.views import outline
from fieldterm.cli.shared.archive import add_team_flag, current_chat
from fieldterm.cli.shared.command import add_chat_argument, add_json_flag, print_json, print_text


def configure(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser)
    add_team_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with current_chat(args.chat, team=args.team, needs="text") as (archive, chat):
        text = outline(chat, archive.get)
    if args.json:
        print_json({"chat": chat.info.id, "text": text})
    else:
        print_text(text)
    return 0
