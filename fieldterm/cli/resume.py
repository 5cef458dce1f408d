import argparse
import subprocess
import sys

from fieldterm.chatlog.resume import build_resume_command
from fieldterm.cli.shared.archive import current_archive
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chat", metavar="CHAT", help="an id, a name or a unique prefix")
    parser.add_argument("--show", action="store_true", help="print the command, and run nothing")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with current_archive() as archive:
        way = build_resume_command(archive, archive.find(args.chat))
    if args.json:
        print_json(way._asdict())
    elif args.show or way.obstacle or not sys.stdin.isatty():
        print_text(way.line)
        if way.obstacle:
            warn(way.obstacle)
    else:
        return int(subprocess.run(way.command, cwd=way.folder or None, check=False).returncode != 0)
    return 0
