"""What every command module shares. Each has `configure(parser)` and `run(args) -> exit code`."""

import argparse
import json
import re
import sys
from typing import Any

import msgspec

from fieldterm.chatlog.text import escape_controls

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
        help="an id, a name or a unique prefix; CHAT#LENS; or series:GLOB[@LENS]",
    )


def add_document_flags(parser: argparse.ArgumentParser, *, again: bool = False) -> None:
    """`again` is for a subcommand, whose defaults would hide flags that were given before it."""
    unset: dict[str, Any] = {"default": argparse.SUPPRESS} if again else {}
    parser.add_argument("--doc", metavar="DIR", help="the document's folder", **unset)
    parser.add_argument("--read-only", action="store_true", help="change and run nothing", **unset)


def add_actions(
    parser: argparse.ArgumentParser, table: dict[str, tuple[str, str]]
) -> dict[str, argparse.ArgumentParser]:
    """A document's subcommands, from the purpose and the operands of each."""
    add_document_flags(parser)
    group = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions = {}
    for name, (purpose, operands) in table.items():
        action = actions[name] = group.add_parser(name, help=purpose, description=purpose)
        for operand in operands.split():
            action.add_argument(operand, metavar=operand.upper())
        add_document_flags(action, again=True)
        add_json_flag(action)
    return actions


def positive_number(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def print_json(value: Any) -> None:
    print(terminal_safe_json(msgspec.json.format(msgspec.json.encode(value), indent=2).decode()))


def terminal_safe_json(text: str) -> str:
    unsafe = _RAW_CONTROLS if str(sys.stdout.encoding).lower() == "utf-8" else _NOT_ASCII
    return unsafe.sub(lambda found: json.dumps(found[0])[1:-1], text)


def print_text(text: str) -> None:
    """A result, on stdout."""
    print(escape_controls(text))


def warn(text: str) -> None:
    """Progress or a warning, on stderr."""
    print(escape_controls(text), file=sys.stderr)
