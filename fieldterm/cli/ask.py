import argparse
import sys
from pathlib import Path

from fieldterm.agent.providers.models import NO_MODEL
from fieldterm.cli.shared.agent import (
    CLIENT_NAME,
    TurnPrinter,
    add_agent_flags,
    models_and_permissions,
)
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_text
from fieldterm.notebook.locations import document_folder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="a message or a /command; - is standard input")
    add_agent_flags(parser)
    parser.add_argument("--trajectory", type=Path, metavar="FILE", help="write the turn as ATIF")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    text = decode_text(sys.stdin.buffer.read(), "standard input") if args.text == "-" else args.text
    models, permissions = models_and_permissions(args, attended=False)
    if not (models.label or text.lstrip().startswith("/")):  # Before an engine is started for it.
        raise FieldtermError(NO_MODEL)
    streams = sys.stdout.isatty() and not args.json
    with Client.connect(document_folder(args.doc), CLIENT_NAME) as client:
        report = (follower := TurnPrinter(client, args.box, streams)).say(text, models, permissions)
        lines = client.call(p.ReadChat(follower.box)).lines if args.trajectory else []
    if args.json:
        print_json(report)
    elif report.reply and (not streams or report.ending in ("command", "asked")):
        print_text(report.reply)
    if models.script and report.ending != "command":
        warn("(scripted replay, no model was called)")
    if args.trajectory and report.span:
        from fieldterm.cli.shared.trajectory import write_trajectory

        write_trajectory(args.trajectory, document_folder(args.doc), lines, span=report.span)
    elif args.trajectory:
        warn("A command is no turn, so no trajectory was written.")
    return 1 if report.problem else 0
