"""Prints unified diffs, in colour on a terminal."""

import os
from collections.abc import Iterable
from typing import TextIO

from fieldterm.chatlog.sources.own.diffs import Diff
from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.chatlog.work_text import Line, LineKind, diff_line_kinds

_COLOUR_CODES: dict[LineKind, int] = {"file": 1, "hunk": 36, "added": 32, "removed": 31}
_ACTION_NOTES = {"create": " (new)", "delete": " (deleted)"}


def print_diff_lines(lines: Iterable[Line], stream: TextIO) -> None:
    use_colour = stream.isatty() and not os.environ.get("NO_COLOR")
    for kind, line in lines:
        line = escape_controls(line)
        if use_colour and kind in _COLOUR_CODES:
            line = f"\x1b[{_COLOUR_CODES[kind]}m{line}\x1b[0m"
        print(line, file=stream)


def print_agent_diff(diff: Diff, stream: TextIO, max_lines: int | None = None) -> None:
    """Print an edit by the agent, under the name of its box or file."""
    heading = Line("file", one_line(diff.path, 200) + _ACTION_NOTES.get(diff.action, ""))
    lines = diff.text.split("\n")[:-1]
    shown = lines[:max_lines]
    print_diff_lines([heading, *diff_line_kinds(shown)], stream)
    if len(shown) < len(lines):
        print(f"… and {len(lines) - len(shown):,} more", file=stream)
