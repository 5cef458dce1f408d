"""Printing and following builds, for the `study` and `rule` commands."""

import sys
from concurrent.futures import wait

from fieldterm.chatlog.text import one_line
from fieldterm.cli.shared.command import print_json, print_text, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.studies.format import format_attempt_status

CLIENT_NAME = "command line"
"""It is recorded as who started an attempt or decided a review."""
_POLL_SECONDS = 0.5
_CLEAR_LINE = "\r\x1b[K"


def print_attempt(attempt: p.Attempt, as_json: bool) -> None:
    if as_json:
        print_json(attempt)
    else:
        print_text(f"{attempt.id}  {format_attempt_status(attempt)}")


def follow_attempt(client: Client, name: str, as_json: bool) -> int:
    """Show an attempt's progress until it ends, and return the exit code.

    Ctrl-C stops the following, but not the attempt.
    """
    finished = client.request(p.WaitForBuilds([name]))
    status_shown = ""
    try:
        while not wait([finished], _POLL_SECONDS).done:
            (attempt,) = client.call(p.WaitForBuilds([name], seconds=0))
            status = one_line(format_attempt_status(attempt), 78)
            if sys.stderr.isatty() and status != status_shown:
                print(_CLEAR_LINE + status, end="", file=sys.stderr, flush=True)
                status_shown = status
    except KeyboardInterrupt:
        warn(f"\nThe build is still running. `fieldterm study cancel {name}` stops it.")
        raise
    if status_shown:
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
    (attempt,) = finished.result()
    print_attempt(attempt, as_json)
    return 0 if attempt.state == "succeeded" else 1
