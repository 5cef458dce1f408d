"""`fieldterm [PATH…]`: open the app."""

import argparse
import difflib
import os
import sys
import tempfile
from pathlib import Path

from fieldterm.chatlog.indexing.run import resolve_paths
from fieldterm.chatlog.indexing.watcher_process import start_watcher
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
    parser.add_argument("--team", action="store_true", help="start in the team's archive")
    add_document_flags(parser)
    parser.add_argument(
        "--theme",
        metavar="NAME",
        help="the colours: dark, light, high-contrast or a theme of your own",
    )


def run(args: argparse.Namespace) -> int:
    if args.demo and (args.paths or args.doc):
        args.usage_error("--demo takes no PATH and no --doc")
    if args.team and (args.demo or args.doc):
        args.usage_error("--team takes no --demo and no --doc")
    if args.paths:
        _refuse_mistyped_command(args, args.paths[0])
    paths = resolve_paths(args.paths)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise FieldtermError("the app needs a terminal; `fieldterm --help` lists the commands")

    from fieldterm.screens.saved_state.store import take_over_session
    from fieldterm.voice.reconnection import SESSION_VARIABLE

    ssh_session = os.environ.pop(SESSION_VARIABLE, "")
    last_document = take_over_session(ssh_session) if ssh_session else None
    is_reconnection = last_document is not None
    if last_document:  # The person may have opened another since the session began.
        args.doc = str(last_document)
    is_demo = args.demo and not is_reconnection
    # Opening another document, or switching to or from the demo, starts a new app.
    while True:
        toggle_demo, next_document = _run_app(args, paths, is_demo, ssh_session, is_reconnection)
        if toggle_demo:
            is_demo = not is_demo
        elif next_document:
            args.doc = str(next_document)
        else:
            return 0
        paths = []
        args.team = False
        is_reconnection = False


def _refuse_mistyped_command(args: argparse.Namespace, word: str) -> None:
    if word.isalpha() and not os.path.exists(word):
        similar = difflib.get_close_matches(word, COMMANDS, 1)
        hint = f"; did you mean '{similar[0]}'?" if similar else ""
        args.usage_error(f"'{word}' is neither a command nor a file{hint}")


def _run_app(
    args: argparse.Namespace,
    paths: list[str],
    is_demo: bool,
    ssh_session: str,
    is_reconnection: bool,
) -> tuple[bool, Path | None]:
    """Run the app, and return whether to switch archives, and any document to open next."""
    settings = load_settings()
    settings.theme = args.theme or settings.theme
    if not is_demo:
        with Archive.open() as archive:
            # At the first start, the newest chats are read while Textual is being imported.
            is_first_start = archive.store.chats.is_empty() and not archive.disk_is_full
            watcher = start_watcher(archive.folder, paths) if is_first_start else None
            from fieldterm.screens.app import FieldtermApp

            app = FieldtermApp(
                archive,
                settings,
                paths,
                document=args.doc,
                read_only=args.read_only,
                team=args.team,
            )
            if watcher:
                app.services.indexer.adopt(watcher)
            app.keep_state(ssh_session, is_reconnection)
            return app.run_to_end(), app.services.next_document

    from fieldterm.demo import install_demo
    from fieldterm.screens.app import FieldtermApp

    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        Archive.open(Path(folder)) as archive,
    ):
        install_demo(archive)
        app = FieldtermApp(archive, settings, demo=True, read_only=args.read_only)
        return app.run_to_end(), None
