"""`fieldterm [PATH…]`: the app."""

import argparse
import difflib
import os
import sys
import tempfile
from pathlib import Path

from fieldterm.chatlog.indexing.run import resolve_paths
from fieldterm.chatlog.store import Archive
from fieldterm.cli.shared.command import add_document_flags
from fieldterm.cli.shared.parsers import COMMANDS
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        help="a log, an export or a folder to add to the archive",
    )
    parser.add_argument("--demo", action="store_true", help="open a small invented archive instead")
    add_document_flags(parser)
    parser.add_argument("--theme", metavar="NAME", help="dark, light, high-contrast or your own")


def run(args: argparse.Namespace) -> int:
    if args.demo and (args.paths or args.doc):
        args.usage_error("--demo takes no PATH and no --doc")
    if args.paths and args.paths[0].isalpha() and not os.path.exists(word := args.paths[0]):
        near = difflib.get_close_matches(word, COMMANDS, 1)
        hint = f"; did you mean '{near[0]}'?" if near else ""
        args.usage_error(f"'{word}' is neither a command nor a file{hint}")
    paths = resolve_paths(args.paths)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise FieldtermError("the app needs a terminal; `fieldterm --help` lists the commands")

    from fieldterm.screens.app import FieldtermApp

    demo = args.demo
    while True:
        settings = load_settings()
        settings.theme = args.theme or settings.theme
        if demo:
            from fieldterm.demo import install_demo

            with (
                tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
                Archive.open(Path(folder)) as archive,
            ):
                install_demo(archive)
                switch = FieldtermApp(
                    archive, settings, demo=True, read_only=args.read_only
                ).run_to_end()
        else:
            with Archive.open() as archive:
                switch = FieldtermApp(
                    archive, settings, paths, document=args.doc, read_only=args.read_only
                ).run_to_end()
        if not switch:
            return 0
        demo, paths = not demo, []
