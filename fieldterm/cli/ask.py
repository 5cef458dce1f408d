"""`fieldterm ask`: give the agent one message or slash command."""

import argparse
import sys
from pathlib import Path

from fieldterm.agent.attachments.mentions import files_to_attach
from fieldterm.agent.providers.models import NO_MODEL
from fieldterm.agent.types import TurnResult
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
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import decode_text, read_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text",
        metavar="TEXT",
        nargs="?",
        help="a message or a /command; - reads it from standard input",
    )
    parser.add_argument(
        "--prompt-file", type=Path, metavar="FILE", help="read the message from this file"
    )
    add_agent_flags(parser)
    parser.add_argument(
        "--trajectory", type=Path, metavar="FILE", help="save the turn as an ATIF trajectory"
    )
    parser.add_argument(
        "--output",
        choices=("text", "events", "events=full"),
        default="text",
        help="events prints a JSON line for each event; events=full adds the calls' arguments",
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if (args.text is None) == (args.prompt_file is None):
        args.usage_error("give the message as either TEXT or --prompt-file")
    if args.json and args.output != "text":
        args.usage_error("--json cannot be used with --output events")
    result = _ask_for_text(args) if args.output == "text" else _ask_for_events(args)
    if args.script and result.ending != "command":
        warn("(scripted replay, no model was called)")
    return 1 if result.problem else 0


def _ask_for_text(args: argparse.Namespace) -> TurnResult:
    say = _message(args)
    streams = sys.stdout.isatty() and not args.json
    with Client.connect(chosen_document(args), CLIENT_NAME) as client:
        printer = TurnPrinter(client, say.box, streams)
        result = printer.run_turn(say.text, say.models, say.permissions, files=say.files)
        if args.json:
            print_json(result)
        elif result.reply and (not streams or result.ending in ("command", "asked")):
            print_text(result.reply)
        _save_trajectory(args, client, result)
    return result


def _ask_for_events(args: argparse.Namespace) -> TurnResult:
    from fieldterm.cli.shared.event_lines import EventWriter

    events = EventWriter(with_arguments=args.output == "events=full")
    try:
        say = _message(args)
        with Client.connect(chosen_document(args), CLIENT_NAME) as client:
            result = events.run_turn(client, say)
            events.finish(result)
            _save_trajectory(args, client, result)
    except KeyboardInterrupt:
        events.finish_early("cancelled")
        raise
    except Exception as error:
        events.finish_early("turn_error", error=describe(error))
        raise
    return result


def _message(args: argparse.Namespace) -> p.Say:
    if args.prompt_file:
        text = read_text(args.prompt_file)
    elif args.text == "-":
        text = decode_text(sys.stdin.buffer.read(), "standard input")
    else:
        text = args.text
    models, permissions = models_and_permissions(args, attended=False)
    # The text of a pipe or a file may be anyone's, so it does not get to name the person's files.
    files = files_to_attach(args.text or "", permissions.scope, args.attach or ())
    is_command = text.lstrip().startswith("/")
    if not (models.label or is_command):  # Refuse now, before an engine is started.
        raise FieldtermError(NO_MODEL)
    return p.Say(text, args.box, models, permissions, files)


def _save_trajectory(args: argparse.Namespace, client: Client, result: TurnResult) -> None:
    if args.trajectory and result.span:
        from fieldterm.cli.shared.trajectory import write_trajectory

        lines = client.call(p.ReadChat(args.box)).lines
        write_trajectory(args.trajectory, chosen_document(args), lines, span=result.span)
    elif args.trajectory:
        warn("No trajectory was written, because a slash command makes no turn.")
