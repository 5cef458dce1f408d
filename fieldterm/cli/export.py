"""`fieldterm export`: write a chat or a lens as Markdown, HTML, JSON or ATIF."""

import argparse
import sys
from pathlib import Path

from fieldterm.chatlog.export import FORMATS
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.archive import add_team_flag, current_chat
from fieldterm.cli.shared.command import (
    add_chat_argument,
    add_json_flag,
    positive_number,
    print_json,
    terminal_safe_json,
    warn,
)
from fieldterm.errors import FieldtermError
from fieldterm.lenses.export import Export, export
from fieldterm.lenses.library import Library


def configure(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser)
    parser.add_argument(
        "range", metavar="RANGE", nargs="?", help="export only this address, or the range A..B"
    )
    parser.add_argument(
        "--format", choices=FORMATS, help="the default is FILE's extension, or else md"
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, help="write to this file, not to stdout"
    )
    parser.add_argument(
        "--branch",
        type=positive_number,
        metavar="N",
        help="export only this branch; 1 is the current one",
    )
    parser.add_argument("--no-redact", action="store_true", help="do not remove keys and passwords")
    parser.add_argument(
        "--no-lenses", action="store_true", help="leave the chat's lenses out of an HTML page"
    )
    parser.add_argument(
        "--cited-only", action="store_true", help="leave out of an HTML page what no lens cites"
    )
    add_team_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if args.range and args.branch:
        args.usage_error("give a RANGE or --branch, not both")
    output = None if str(args.output) in ("-", "/dev/stdout") else args.output
    format_name = args.format or _default_format(output, args.json)
    if args.cited_only and format_name != "html":
        args.usage_error("--cited-only is for --format html")
    with current_chat(args.chat, team=args.team) as (archive, chat):
        if output:
            _refuse_source_file(output)
        exported = export(
            Library(archive),
            chat,
            format_name,
            span=args.range,
            branch=args.branch,
            redact=not args.no_redact,
            with_lenses=not args.no_lenses,
            cited_only=args.cited_only,
        )
    if output:
        _save(exported, output, args.json)
    else:
        _print(exported, format_name, args.json)
    return 0


def _refuse_source_file(output: Path) -> None:
    """Only this machine's archive knows its files, whichever archive is exported from."""
    with Archive.open() as archive:
        if archive.is_source_file(output):
            raise FieldtermError(f"{output} is a source of the archive, which is only ever read.")


def _default_format(output: Path | None, as_json: bool) -> str:
    if output is None:
        return "json" if as_json else "md"
    extension = output.suffix[1:].lower()
    return extension if extension in FORMATS else "md"


def _save(exported: Export, output: Path, as_json: bool) -> None:
    files = [str(path) for path in exported.save(output)]
    if as_json:
        print_json({"files": files, "redacted": exported.redacted})
    warn(f"Wrote {', '.join(files)}. {exported.redaction_note}")


def _print(exported: Export, format_name: str, as_json: bool) -> None:
    document, *other_branches = exported.documents
    if format_name in ("json", "atif"):
        sys.stdout.write(terminal_safe_json(document))
    elif as_json:
        print_json({"text": document, "redacted": exported.redacted})
    else:
        sys.stdout.write(document)
    if other_branches:
        others = format_count(len(other_branches), "other")
        warn(f"This is the current branch. With -o, {others} would be written too.")
    warn(exported.redaction_note)
