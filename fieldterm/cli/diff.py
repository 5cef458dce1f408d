"""`fieldterm diff`: print a chat's whole change as unified diffs."""

import argparse
import sys

from fieldterm.chatlog.diffs import FileDiff, chat_diff
from fieldterm.chatlog.text import format_count
from fieldterm.chatlog.work_text import diff_line_kinds
from fieldterm.cli.shared.archive import add_team_flag, current_chat
from fieldterm.cli.shared.command import add_chat_argument, add_json_flag, print_json, warn
from fieldterm.cli.shared.diffs import print_diff_lines
from fieldterm.errors import NotFoundError


def configure(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser)
    parser.add_argument(
        "path", metavar="PATH", nargs="?", help="only this file or folder, or the end of a path"
    )
    parser.add_argument(
        "--all", action="store_true", help="also show plans and other files outside the repository"
    )
    add_team_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with current_chat(args.chat, team=args.team, sub_agents=True) as (archive, chat):
        diffs = chat_diff(archive, chat, args.path)
    if args.path and not diffs:
        raise NotFoundError(
            f"{chat.info.name} did not edit '{args.path}'. `fieldterm show` lists its files."
        )
    shown = [diff for diff in diffs if diff.in_repository or args.all or args.path]
    if args.json:
        print_json(shown)
        return 0
    for diff in shown:
        print_diff_lines(diff_line_kinds(diff.text.split("\n")[:-1]), sys.stdout)
    _print_notes(shown, left_out=len(diffs) - len(shown))
    return 0


def _print_notes(shown: list[FileDiff], left_out: int) -> None:
    sys.stdout.flush()
    if not any(diff.text for diff in shown):
        warn("The chat's edits undid each other." if shown else "The chat has no edits to show.")
    if inexact := [diff.path for diff in shown if diff.text and not diff.is_net]:
        warn(
            f"The log does not give one exact diff, so `git apply` may refuse: {', '.join(inexact)}"
        )
    if left_out:
        warn(f"--all also shows {format_count(left_out, 'file')} outside the repository.")
