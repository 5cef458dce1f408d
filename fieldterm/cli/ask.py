"""`fieldterm ask`: give the agent one message or slash command."""

import argparse
import sys
from pathlib import Path

from fieldterm.agent.attachments.mentions import files_to_attach
from fieldterm.agent.providers.models import NO_MODEL
from fieldterm.cli.shared.agent import (
    CLIENT_NAME,
    TurnPrinter,
    add_agent_flags,
    models_and_permissions,
)
from fieldterm.cli.shared.checkout import chosen_document
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", metavar="TEXT", help="a message or a /command; - reads it from standard input"
    )
    add_agent_flags(parser)
    parser.add_argument(
        "--trajectory", type=Path, metavar="FILE", help="save the turn as an ATIF trajectory"
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    text = args.text
    if text == "-":
        text = decode_text(sys.stdin.buffer.read(), "standard input")
    models, permissions = models_and_permissions(args, attended=False)
    # Piped text may be anyone's, so it does not get to name the person's files.
    files = files_to_attach(args.text, permissions.scope, args.attach or ())
    is_command = text.lstrip().startswith("/")
    if not (models.label or is_command):  # Refuse now, before an engine is started.
        raise FieldtermError(NO_MODEL)
    streams = sys.stdout.isatty() and not args.json
    with Client.connect(chosen_document(args), CLIENT_NAME) as client:
        printer = TurnPrinter(client, args.box, streams)
        result = printer.run_turn(text, models, permissions, files=files)
        lines = client.call(p.ReadChat(printer.box)).lines if args.trajectory else []
    if args.json:
        print_json(result)
    elif result.reply and (not streams or result.ending in ("command", "asked")):
        print_text(result.reply)
    if models.script and result.ending != "command":
        warn("(scripted replay, no model was called)")
    if args.trajectory and result.span:
        from fieldterm.cli.shared.trajectory import write_trajectory

        write_trajectory(args.trajectory, chosen_document(args), lines, span=result.span)
    elif args.trajectory:
        warn("No trajectory was written, because a slash command makes no turn.")
    return 1 if result.problem else 0
