"""`fieldterm engine`: end a document's engine, or print what its boxes have logged."""

import argparse

from fieldterm.cli.shared.command import add_here_flag, add_json_flag, print_json, print_text, warn
from fieldterm.engine.shutdown import stop_engine
from fieldterm.notebook.locations import document_folder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        choices=["stop", "log"],
        help="stop: end the engine, and all that it runs; log: print what boxes gave to log()",
    )
    parser.add_argument("--tags", default="", help="for log: only the events with all these tags")
    parser.add_argument("--doc", metavar="DIR", help="the document's folder")
    add_here_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if args.action == "log":
        return _print_log(args)
    stopped = stop_engine(document_folder(args.doc))
    if args.json:
        print_json({"stopped": stopped})
    else:
        print_text("The engine has stopped." if stopped else "No engine was running.")
    return 0


def _print_log(args: argparse.Namespace) -> int:
    from fieldterm.chatlog.text import iso_time
    from fieldterm.chatlog.views import local_time
    from fieldterm.notebook.runs.event_log import read_events

    events = read_events(document_folder(args.doc), args.tags)
    if args.json:
        print_json(
            [
                {"time": iso_time(each.time), "tags": each.tags, "message": each.message}
                for each in events
            ]
        )
        return 0
    if not events:
        warn("No event has those tags." if args.tags else "No box has called log() yet.")
    for event in events:
        tags = f"[{','.join(event.tags)}] " if event.tags else ""
        print_text(f"{local_time(event.time, '%Y-%m-%d %H:%M:%S')}  {tags}{event.message}")
    return 0
