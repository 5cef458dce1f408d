"""`fieldterm team`: join a team's archive on PostgreSQL, and share chats with it."""

import argparse
from collections.abc import Callable

from fieldterm.chatlog.team.connection import has_password, join_team
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.folders import data_folder


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def add_action(
        name: str, purpose: str, handler: Callable[[argparse.Namespace], int]
    ) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=purpose, description=purpose)
        action.set_defaults(handler=handler)
        add_json_flag(action)
        return action

    init = add_action("init", "make a team's archive in a database, or join one", _init)
    init.add_argument("url", metavar="URL", help="such as postgresql://USER@HOST/DATABASE")


def run(args: argparse.Namespace) -> int:
    return int(args.handler(args))


def _init(args: argparse.Namespace) -> int:
    url = join_team(args.url, data_folder())
    if has_password(args.url):
        warn("The password was not saved. Put it in ~/.pgpass or PGPASSWORD for later commands.")
    if args.json:
        print_json({"url": url})
    else:
        print_text(f"Joined the team at {url}. `fieldterm team push PROJECT` shares a project.")
    return 0
