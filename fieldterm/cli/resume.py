"""`fieldterm resume`: continue a chat in the program that wrote it."""

import argparse
import subprocess
import sys

from fieldterm.chatlog.resume import build_resume_command, build_start_command
from fieldterm.cli.shared.archive import current_archive
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chat", metavar="CHAT", help="a chat's name or id, or the start of one")
    parser.add_argument("--show", action="store_true", help="print the command without running it")
    parser.add_argument(
        "--handover", action="store_true", help="start a new chat from a hand-over of this one"
    )
    parser.add_argument(
        "--thread", action="store_true", help="likewise, of all the chats on this piece of work"
    )
    parser.add_argument(
        "--to", metavar="PROGRAM", default="", help="likewise, in another program, such as codex"
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with current_archive() as archive:
        chat = archive.find(args.chat)
        if args.handover or args.thread or args.to:
            from fieldterm.lenses.briefings import write_handover
            from fieldterm.lenses.library import Library

            briefing = write_handover(Library(archive), chat, of_thread=args.thread)
            resume = build_start_command(archive, chat, briefing.text, args.to)
        else:
            resume = build_resume_command(archive, chat)
    if args.json:
        print_json(resume._asdict())
    elif args.show or resume.obstacle or not sys.stdin.isatty():
        print_text(resume.line)
        if resume.obstacle:
            warn(resume.obstacle)
    else:
        process = subprocess.run(resume.command, cwd=resume.folder or None, check=False)
        if process.returncode != 0:
            return 1
    return 0
