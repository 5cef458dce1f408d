"""`fieldterm ssh`: open the app on another machine, with this machine's microphone."""

import argparse
import asyncio
import getopt
import os
import sys

from fieldterm.cli.shared.command import warn
from fieldterm.cli.shared.parsers import COMMANDS
from fieldterm.cli.shared.speech_download import ensure_speech_model
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings, ssh_command
from fieldterm.voice.ssh_session import NOT_INSTALLED, is_link_failure, run_session

# ssh's own options, in getopt's syntax. They are parsed only to find the host among them.
_SSH_OPTIONS = "46AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "fieldterm ssh HOST [ssh options] [-- fieldterm arguments]"
    parser.epilog = "Ctrl+T in the remote app records and transcribes on this machine."


def run(args: argparse.Namespace) -> int:
    ssh_arguments, remote_arguments = _split_arguments(args.verbatim)
    try:
        _, hosts = getopt.gnu_getopt(ssh_arguments, _SSH_OPTIONS)
    except getopt.GetoptError as error:
        args.usage_error(f"{error} by ssh; arguments for fieldterm go after --")
    if len(hosts) != 1:
        args.usage_error("name one HOST; arguments for fieldterm go after --")
    host = hosts[0]
    settings = load_settings()
    for problem in settings.problems:
        warn(problem)
    ssh = ssh_command(settings)
    terminal = _open_terminal()
    try:  # Ask now, because the remote side may not make this machine download anything.
        ensure_speech_model(settings, ask_once=True)
    except FieldtermError as error:
        warn(f"Going on without voice: {error}")
    # Only the app is started again, because running a command twice could do its work twice.
    opens_app = not remote_arguments or remote_arguments[0] not in COMMANDS
    code = asyncio.run(
        run_session(settings, ssh, ssh_arguments, remote_arguments, terminal, reconnects=opens_app)
    )
    if code == NOT_INSTALLED:
        raise FieldtermError(
            f"{host} has no `{settings.remote_fieldterm}`. Install fieldterm there, or give its"
            f" path as remote_fieldterm in the settings. `fieldterm index {host}:` reads that"
            " machine's chats without it."
        )
    if is_link_failure(code):
        raise FieldtermError(
            f"the connection to {host} failed or was lost. Boxes and turns that were running"
            " there go on: connect again to see them."
        )
    return code


def _split_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Return the arguments before `--`, and those after it."""
    if "--" not in arguments:
        return arguments, []
    index = arguments.index("--")
    return arguments[:index], arguments[index + 1 :]


def _open_terminal() -> int:
    try:
        return os.open("/dev/tty", os.O_WRONLY | os.O_NOCTTY)
    except OSError:
        if sys.stderr.isatty():
            return sys.stderr.fileno()
        raise FieldtermError("this needs a terminal, to show when the microphone is on") from None
