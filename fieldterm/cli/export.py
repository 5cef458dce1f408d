import argparse
import sys
from pathlib import Path

from fieldterm.chatlog.export import FORMATS
from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.archive import current_archive
from fieldterm.cli.shared.command import (
    add_chat_argument,
    add_json_flag,
    positive_number,
    print_json,
    terminal_safe_json,
    warn,
)
from fieldterm.errors import FieldtermError
from fieldterm.lenses.export import export
from fieldterm.lenses.library import Library


def configure(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser)
    parser.add_argument("range", metavar="RANGE", nargs="?", help="an address or A..B")
    parser.add_argument("--format", choices=FORMATS, help="by default as FILE ends, or else md")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help="in place of stdout")
    parser.add_argument(
        "--branch", type=positive_number, metavar="N", help="only this one; 1 is the current"
    )
    parser.add_argument("--no-redact", action="store_true", help="leave secrets in")
    parser.add_argument(
        "--no-lenses", action="store_true", help="leave a chat's lenses off its page"
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if args.range and args.branch:
        args.usage_error("give a RANGE or --branch, not both")
    output = None if str(args.output) in ("-", "/dev/stdout") else args.output
    ending = output.suffix[1:].lower() if output else "json" * args.json
    form = args.format or (ending if ending in FORMATS else "md")
    with current_archive() as archive:
        if output and archive.is_source_file(output):
            raise FieldtermError(f"{output} is a source of the archive, which is only ever read.")
        library = Library(archive)
        made = export(
            library,
            library.open_chat(args.chat),
            form,
            span=args.range,
            branch=args.branch,
            redact=not args.no_redact,
            with_lenses=not args.no_lenses,
        )
    if output:
        files = list(map(str, made.save(output)))
        if args.json:
            print_json({"files": files, "redacted": made.redacted})
        warn(f"Wrote {', '.join(files)}. {made.redaction_note}")
        return 0
    if form in ("json", "atif"):
        sys.stdout.write(terminal_safe_json(made.documents[0]))
    elif args.json:
        print_json({"text": made.documents[0], "redacted": made.redacted})
    else:
        sys.stdout.write(made.documents[0])
    if others := len(made.documents) - 1:
        warn(
            f"This is the current branch. With -o, {format_count(others, 'other')} would be written too."
        )
    warn(made.redaction_note)
    return 0
