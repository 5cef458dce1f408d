"""`fieldterm engine stop`: end a document's engine."""

import argparse

from fieldterm.cli.shared.command import add_here_flag, add_json_flag, print_json, print_text
from fieldterm.engine.shutdown import stop_engine
from fieldterm.notebook.locations import document_folder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["stop"], help="end the engine, and all that it runs")
    parser.add_argument("--doc", metavar="DIR", help="the document's folder")
    add_here_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    stopped = stop_engine(document_folder(args.doc))
    if args.json:
        print_json({"stopped": stopped})
    else:
        print_text("The engine has stopped." if stopped else "No engine was running.")
    return 0
