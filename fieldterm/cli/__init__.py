"""The `fieldterm` command. Only the module of the command that runs is imported."""

import argparse
import gc
import io
import os
import sys
from importlib import import_module

from fieldterm import __version__
from fieldterm.cli.command import warn
from fieldterm.errors import FieldtermError, describe

COMMANDS = {
    "index": "read chats into the archive",
    "list": "list the chats, newest first",
    "tree": "show a chat's branches",
    "outline": "show a chat as one line for each block",
    "read": "read a chat, or a range of it",
    "search": "find blocks in every chat",
    "lens": "check, write, draft, update, read and list lenses",
    "recall": "answer a question from the archive, with citations",
    "export": "write a chat or a lens as Markdown, HTML, JSON or ATIF",
    "resume": "go on with a chat in the program that wrote it",
    "label": "rename, star or tag a chat",
    "embed": "prepare, or remove, search by meaning",
    "stats": "show totals for the archive or one chat",
    "forget": "remove a chat from the archive for good",
    "box": "make, connect and run boxes of Python",
    "study": "list, start, cancel and prune long builds",
    "rule": "show, replay and review a guarded rule",
    "ask": "give the agent one message or slash command",
    "chat": "talk to the agent in line mode",
    "task": "give the agent a goal in a scratch document, and check the result",
    "eval": "run a suite of tasks and compare arms; mine tasks, distil lessons",
    "transcribe": "turn the speech in an audio file into text",
    "ssh": "open the app on another machine, with this one's microphone",
    "mcp": "serve the archive to other agents, on stdio",
    "engine": "stop a document's engine",
    "doctor": "show what is set up and what is missing",
}


def start() -> None:
    """The installed command. Collecting garbage among the imports is a tenth of a search's time."""
    gc.set_threshold(20_000)
    code = main()
    gc.freeze()  # Nor is any collected on the way out.
    sys.exit(code)


def main(argv: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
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
        from fieldterm.voice.relay import claim

        claim()
    if arguments and arguments[0] in COMMANDS:
        name, *arguments = arguments
        parser = argparse.ArgumentParser(f"fieldterm {name}", description=COMMANDS[name])
    else:
        name, parser = "ui", _top_parser()
    module = import_module(f"fieldterm.cli.{name}")
    module.configure(parser)
    if name == "search":  # Or argparse takes `-hours` for `-h`.
        arguments = [f" {a}" if a.startswith("-h") and a != "-h" else a for a in arguments]
    if name == "ssh" and arguments[:1] not in (["-h"], ["--help"]):  # They are for ssh to read.
        parser.set_defaults(verbatim=arguments)
        arguments = []
    args, extra = parser.parse_known_args(arguments)
    # In a query, `-word` leaves a word out.
    if hasattr(args, "words") and not any(word.startswith("--") for word in extra):
        args.words += extra
    elif extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    args.usage_error = parser.error
    return int(module.run(args))


def _top_parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<12}{purpose}" for name, purpose in COMMANDS.items())
    parser = argparse.ArgumentParser(
        "fieldterm",
        usage="fieldterm [PATH ...] [--demo] [--doc DIR]\n       fieldterm COMMAND ...",
        description="Read, search and zoom through your AI chats. With no command, opens the app.",
        epilog=f"commands (each has --help):\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"fieldterm {__version__}")
    return parser
