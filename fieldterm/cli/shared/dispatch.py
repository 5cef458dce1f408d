"""Running one command, and turning any failure into a message and an exit code."""

import argparse
import io
import os
import sys

from fieldterm.cli.shared.command import warn
from fieldterm.cli.shared.parsers import COMMANDS, module_for, parser_for
from fieldterm.errors import FieldtermError, describe


def run_command(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        code = _dispatch(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The output was piped into something like `head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        warn("fieldterm: interrupted")
        return 130
    except (FieldtermError, OSError) as error:
        warn(f"fieldterm: {describe(error)}")
        return 1
    except Exception as error:
        from fieldterm.crash import crash_message

        warn(f"fieldterm: {crash_message(error)}")
        return 1
    return code


def _dispatch(arguments: list[str]) -> int:
    if "FIELDTERM_RELAY" in os.environ:  # Claim it before any child process can inherit it.
        from fieldterm.voice.relay import claim_socket

        claim_socket()
    if "_ARGCOMPLETE" in os.environ:
        from fieldterm.cli.shared.completion import complete

        complete()
    command = "ui"
    if arguments and arguments[0] in COMMANDS:
        command, *arguments = arguments
    parser = parser_for(command)
    needs_action = any(each.metavar == "ACTION" and each.required for each in parser._actions)
    if needs_action and not arguments:
        parser.print_help(sys.stderr)
        return 2
    args = _parse(parser, command, arguments)
    args.usage_error = parser.error
    return int(module_for(command).run(args))


def _parse(
    parser: argparse.ArgumentParser, command: str, arguments: list[str]
) -> argparse.Namespace:
    if command == "ssh" and arguments[:1] not in (["-h"], ["--help"]):
        return argparse.Namespace(verbatim=arguments)  # The options are ssh's own.
    if command == "search":
        # A leading space keeps argparse from reading `-hours` as `-h`.
        arguments = [
            f" {word}" if word.startswith("-h") and word != "-h" else word for word in arguments
        ]
    args, unknown = parser.parse_known_args(arguments)
    # In a query, `-word` is not a flag: it excludes that word.
    if hasattr(args, "words") and not any(word.startswith("--") for word in unknown):
        args.words += unknown
    elif unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    return args
