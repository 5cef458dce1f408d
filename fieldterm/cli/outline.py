import argparse

from fieldterm.chatlog.views import outline
from fieldterm.cli.shared.command import add_chat_argument, add_json_flag, print_json, say
from fieldterm.cli.shared.session import current_archive, open_chat


def configure(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with current_archive() as archive:
        chat = open_chat(archive, args.chat)
        text = outline(chat, archive.get)
    if args.json:
        print_json({"chat": chat.info.id, "text": text})
    else:
        say(text)
    return 0
