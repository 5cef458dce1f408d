"""What `task` and `eval` share."""

import argparse
import fnmatch
import math
import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from fieldterm.agent.tools.definition import wire_name
from fieldterm.chatlog.sources.own.records import Request
from fieldterm.cli.shared.agent import add_model_flags
from fieldterm.cli.shared.command import add_json_flag, warn
from fieldterm.errors import FieldtermError
from fieldterm.evals.results import Totals, verdict_lines
from fieldterm.evals.runner import Run
from fieldterm.evals.scratch import Scratch


def add_task_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="approve every tool call")
    parser.add_argument(
        "--rounds", type=int, metavar="N", help="the cap for each turn: 24, from 1 to 64"
    )
    parser.add_argument(
        "--withhold", action="append", default=[], metavar="TOOL", help="a name or a glob"
    )
    parser.add_argument("--timeout", type=_seconds, metavar="S", help="stop a task after this")
    add_model_flags(parser, remote="let the task's text go to a remote model")
    add_json_flag(parser)


def _seconds(text: str) -> float:
    try:
        if 0 < (seconds := float(text)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")


def refuse_unwritable(path: Path | None) -> None:
    """Before a model is paid for."""
    if path and path.exists() and not path.is_file():
        raise FieldtermError(f"{path} is not a file, so it is not replaced.")
    above = next(folder for folder in path.absolute().parents if folder.exists()) if path else None
    if above and not (above.is_dir() and os.access(above, os.W_OK)):
        raise FieldtermError(f"{path} cannot be written: {above} is not a folder open to you.")


def trajectory_writer(path: Path | None) -> Callable[[Run, Scratch], None]:
    def write(run: Run, scratch: Scratch) -> None:
        if path and any(isinstance(line, Request) for line in run.lines):
            from fieldterm.cli.shared.trajectory import write_trajectory

            words = "\n".join(verdict_lines(run.result))
            write_trajectory(
                path, scratch.document, run.lines, archive=scratch.archive, final_note=words
            )
        elif path:
            warn("The agent had no turn, so no trajectory was written.")

    return write


def warn_of_unknown_tools(withheld: Iterable[str], known: Collection[str]) -> None:
    """A misspelt name would pass for a tool that makes no difference."""
    for glob in dict.fromkeys(withheld) if known else ():
        if not fnmatch.filter(known, wire_name(glob)):
            warn(f"No tool matches '{glob}', so it withheld nothing.")


def spent_words(totals: Totals) -> str:
    tokens = totals.tokens
    used = f"{tokens.input:,} tokens in, {tokens.cached:,} cached, {tokens.output:,} out"
    where = "Text left this machine." if totals.left_machine else "No text left this machine."
    return f"{totals.model}: {used}{f', ${totals.cost:.3f}' * bool(totals.cost)}.\n{where}"
