"""The flags that the `task` and `eval` commands share, and the code behind them."""

import argparse
import fnmatch
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from fieldterm.agent.tools.definition import wire_name
from fieldterm.chatlog.sources.own.records import Request
from fieldterm.cli.shared.agent import add_model_flags
from fieldterm.cli.shared.command import add_json_flag, positive_seconds, warn
from fieldterm.engine.evidence.format import format_verdict
from fieldterm.errors import FieldtermError
from fieldterm.evals.runner import TaskRun
from fieldterm.evals.scratch import ScratchEngine


def add_task_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="approve every tool call")
    parser.add_argument(
        "--rounds", type=int, metavar="N", help="the most rounds in a turn, 1 to 64 (default 24)"
    )
    parser.add_argument(
        "--withhold",
        action="append",
        default=[],
        metavar="TOOL",
        help="keep a tool from the agent, by name or glob",
    )
    parser.add_argument(
        "--timeout", type=positive_seconds, metavar="S", help="stop a task after S seconds"
    )
    add_model_flags(parser, remote="let the task's text go to a remote model")
    add_json_flag(parser)


def require_writable(path: Path) -> None:
    """Raise if an output file cannot be written. Call this before paying for a model."""
    if path.exists() and not path.is_file():
        raise FieldtermError(f"{path} is not a file, so it is not replaced.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise FieldtermError(f"{path} cannot be written: {folder} is not a writable folder.")


def save_trajectory(path: Path | None, run: TaskRun, scratch: ScratchEngine) -> None:
    """Write a task's chat and verdict as ATIF, if `--trajectory` gave a path."""
    if path is None:
        return
    if not any(isinstance(record, Request) for record in run.records):
        warn("The agent had no turn, so no trajectory was written.")
        return
    from fieldterm.cli.shared.trajectory import write_trajectory

    verdict = format_verdict(run.result)
    write_trajectory(
        path, scratch.document, run.records, archive=scratch.archive, final_note=verdict
    )


def warn_of_unknown_tools(withheld: Iterable[str], known_tools: Collection[str]) -> None:
    """Warn of a misspelt `--withhold`, which would look like a tool that makes no difference."""
    if not known_tools:  # The task failed before its tools were listed.
        return
    for glob in dict.fromkeys(withheld):
        if not fnmatch.filter(known_tools, wire_name(glob)):
            warn(f"No tool matches '{glob}', so it withheld nothing.")
