"""`fieldterm lens handover` and `fieldterm lens corrections`."""

import argparse

from fieldterm.chatlog.indexing import catch_up
from fieldterm.cli.shared.command import print_json, print_text, warn
from fieldterm.lenses.briefings import Briefing, write_corrections, write_handover
from fieldterm.lenses.library import Library


def add_thread_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--thread", action="store_true", help="hand over all the chats on this piece of work"
    )


def handover(library: Library, args: argparse.Namespace) -> int:
    catch_up(library.archive)
    chat = library.archive.find(args.chat)
    return _print(args, write_handover(library, chat, of_thread=args.thread))


def corrections(library: Library, args: argparse.Namespace) -> int:
    catch_up(library.archive)
    return _print(args, write_corrections(library, args.project))


def _print(args: argparse.Namespace, briefing: Briefing) -> int:
    if args.json:
        print_json(briefing)
    else:
        print_text(briefing.text)
        warn(f"This is the lens {briefing.lens}, which has the evidence.")
    return 0
