"""Running one command, and putting its failure into words."""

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
    except BrokenPipeError:  # Piped into `head`.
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
    if "FIELDTERM_RELAY" in os.environ:  # At once, before any child process could inherit it.
        from fieldterm.voice.relay import claim_socket

        claim_socket()
    if "_ARGCOMPLETE" in os.environ:
        from fieldterm.cli.completion import complete

        complete()
    name, *arguments = arguments if arguments and arguments[0] in COMMANDS else ["ui", *arguments]
    parser = parser_for(name)
    if name == "search":  # Or argparse takes `-hours` for `-h`.
        arguments = [f" {a}" if a.startswith("-h") and a != "-h" else a for a in arguments]
    if name == "ssh" and arguments[:1] not in (["-h"], ["--help"]):  # They are for ssh to read.
        parser.set_defaults(verbatim=arguments)
        arguments = []
    if not arguments and any(action.metavar == "ACTION" for action in parser._actions):
        parser.print_help(sys.stderr)
        return 2
    args, extra = parser.parse_known_args(arguments)
    # In a query, `-word` leaves a word out.
    if hasattr(args, "words") and not any(word.startswith("--") for word in extra):
        args.words += extra
    elif extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    args.usage_error = parser.error
    return int(module_for(name).run(args))
