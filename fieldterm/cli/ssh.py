import argparse
import asyncio
import getopt
import os
import sys

from fieldterm.cli.shared.command import warn
from fieldterm.cli.transcribe import at_hand
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings, ssh_command
from fieldterm.voice.ssh_session import NOT_INSTALLED, SSH_FAILED, run_session

_SSH_OPTIONS = "46AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "fieldterm ssh HOST [ssh options] [-- fieldterm arguments]"
    parser.epilog = "Ctrl+T in the remote app records and transcribes on this machine."


def run(args: argparse.Namespace) -> int:
    given: list[str] = args.verbatim
    split = given.index("--") if "--" in given else len(given)
    try:
        _, hosts = getopt.gnu_getopt(given[:split], _SSH_OPTIONS)
    except getopt.GetoptError as error:
        args.usage_error(f"{error} by ssh; arguments for fieldterm go after --")
    if len(hosts) != 1:
        args.usage_error("name one HOST; arguments for fieldterm go after --")
    settings = load_settings()
    for problem in settings.problems:
        warn(problem)
    ssh = ssh_command(settings)
    try:
        terminal = os.open("/dev/tty", os.O_WRONLY | os.O_NOCTTY)
    except OSError:
        if not sys.stderr.isatty():
            raise FieldtermError(
                "this needs a terminal, to show when the microphone is on"
            ) from None
        terminal = sys.stderr.fileno()
    try:  # Asked here: the remote side may not make this machine download anything.
        at_hand(settings, ask_once=True)
    except FieldtermError as error:
        warn(f"Going on without voice: {error}")
    code = asyncio.run(run_session(settings, ssh, given[:split], given[split + 1 :], terminal))
    if code == NOT_INSTALLED:
        raise FieldtermError(
            f"{hosts[0]} has no `{settings.remote_fieldterm}`. Install fieldterm there, or give its"
            f" path as remote_fieldterm in the settings. `fieldterm index {hosts[0]}:` reads that"
            " machine's chats without it."
        )
    if code == SSH_FAILED or code < 0:
        raise FieldtermError(
            f"the connection to {hosts[0]} failed or was lost. Boxes and turns that were running"
            " there go on: connect again to see them."
        )
    return code
