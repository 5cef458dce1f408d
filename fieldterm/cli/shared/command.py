"""Common arguments and output.

Each command is a module with `configure(parser)`, and `run(args)`, which returns the exit code.
"""

import argparse
import math
import re
import sys
from typing import Any

import msgspec

from fieldterm.chatlog.text import escape_controls

DOC_HELP = "the folder of the document, which holds boxes and the agent's chats"
LENS_NAME_HELP = "the lens's name"
# JSON allows these raw, but a terminal would obey them.
_RAW_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029]")
_NOT_ASCII = re.compile("[^\x00-\x7e]+")


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_chat_argument(parser: argparse.ArgumentParser, *, optional: bool = False) -> None:
    parser.add_argument(
        "chat",
        metavar="CHAT",
        nargs="?" if optional else None,
        help="a chat's name or id, or the start of one; CHAT#LENS for a lens; "
        "series:GLOB[@LENS] for several chats end to end",
    )


class _UseFolderDocument(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, *_: Any, **__: Any
    ) -> None:
        from fieldterm.notebook.catalog import current_folder, document_for

        folder = current_folder()
        if folder is None:
            parser.error("--here: boxes cannot run in the current folder")
        namespace.doc = str(document_for(folder))


def add_here_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--here",
        action=_UseFolderDocument,
        nargs=0,
        default=argparse.SUPPRESS,
        help="use the current folder's own document, whose boxes run in it",
    )


def add_document_flags(parser: argparse.ArgumentParser, *, is_subcommand: bool = False) -> None:
    """Add --doc, --here and --read-only. A subcommand's defaults would hide earlier flags."""
    options: dict[str, Any] = {"default": argparse.SUPPRESS} if is_subcommand else {}
    parser.add_argument("--doc", metavar="DIR", help=DOC_HELP, **options)
    add_here_flag(parser)
    parser.add_argument(
        "--read-only",
        action="store_true",
        help="do not change the document or run its code",
        **options,
    )


def add_actions(
    parser: argparse.ArgumentParser, table: dict[str, tuple[str, str]]
) -> dict[str, argparse.ArgumentParser]:
    """Add subcommands that work on a document. `table` gives each one's help and arguments."""
    add_document_flags(parser)
    group = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions = {}
    for name, (purpose, arguments) in table.items():
        action = group.add_parser(name, help=purpose, description=purpose)
        actions[name] = action
        for argument in arguments.split():
            action.add_argument(argument, metavar=argument.upper())
        add_document_flags(action, is_subcommand=True)
        add_json_flag(action)
    return actions


def positive_number(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def positive_seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")
    return seconds


def print_json(value: Any) -> None:
    print(terminal_safe_json(msgspec.json.format(msgspec.json.encode(value), indent=2).decode()))


def terminal_safe_json(text: str) -> str:
    """Escape the characters of JSON that a terminal would obey or could not show."""
    unsafe = _RAW_CONTROLS if str(sys.stdout.encoding).lower() == "utf-8" else _NOT_ASCII
    return unsafe.sub(_json_escape, text)


def _json_escape(match: re.Match[str]) -> str:
    import json  # Imported late: most output has nothing to escape.

    return json.dumps(match[0])[1:-1]


def print_text(text: str) -> None:
    """Print a result on stdout."""
    print(escape_controls(text))


def warn(text: str) -> None:
    """Print progress or a warning on stderr."""
    print(escape_controls(text), file=sys.stderr)


def show_progress(text: str) -> None:
    """Replace the line of progress on stderr, if that is a terminal."""
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def clear_progress() -> None:
    show_progress("")


def confirm(question: str) -> bool:
    """Ask a yes-or-no question. Without a terminal, the answer is no."""
    if not sys.stdin.isatty():
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
