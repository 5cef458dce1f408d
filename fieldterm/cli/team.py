"""`fieldterm team`: join a team's archive on PostgreSQL, and share chats with it."""

import argparse
from collections.abc import Callable

from fieldterm.cli.shared import team_membership, team_push
from fieldterm.cli.shared.command import add_json_flag


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def add_action(
        name: str, purpose: str, handler: Callable[[argparse.Namespace], int]
    ) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=purpose, description=purpose)
        action.set_defaults(handler=handler)
        add_json_flag(action)
        return action

    init = add_action(
        "init", "make a team's archive in a database, or join one", team_membership.init
    )
    init.add_argument("url", metavar="URL", help="such as postgresql://USER@HOST/DATABASE")
    team_push.add_actions(add_action)
    add_action(
        "status", "show your projects, their members, and what you push", team_membership.status
    )
    for name, purpose, handler in (
        ("grant", "let a role read projects and push to them", team_membership.grant),
        ("revoke", "take projects from a role", team_membership.revoke),
    ):
        access = add_action(name, f"{purpose} (administrator only)", handler)
        access.add_argument("role", metavar="ROLE", help="a role that can log in to the server")
        access.add_argument("projects", metavar="PROJECT", nargs="+", help="its name in the team")
    add_action("leave", "stop using the team from this machine", team_membership.leave)


def run(args: argparse.Namespace) -> int:
    return int(args.handler(args))
