"""`fieldterm task`: give the agent one goal in a scratch document, and check what it did."""

import argparse
from functools import partial
from pathlib import Path

from fieldterm.agent.lessons import LESSONS_FILE, read_lessons
from fieldterm.agent.providers.models import SCRIPTED, read_script
from fieldterm.chatlog.sources.own.records import Record
from fieldterm.cli.shared.agent import RecordFormatter, chosen_models
from fieldterm.cli.shared.checkout import add_checkout_flags, chosen_scope
from fieldterm.cli.shared.command import print_json, print_text, warn
from fieldterm.cli.shared.task_options import (
    add_task_flags,
    require_writable,
    save_trajectory,
    warn_of_unknown_tools,
)
from fieldterm.cli.shared.tool_flags import add_tool_flags, tool_switches
from fieldterm.engine.evidence.format import (
    format_checkout_work,
    format_effort,
    format_model_usage,
    format_verdict,
)
from fieldterm.engine.evidence.results import TaskResult
from fieldterm.engine.evidence.specs import Check, parse_check
from fieldterm.errors import FieldtermError
from fieldterm.evals.runner import RunConfig, run_task, scripted_models
from fieldterm.evals.task_file import Step, Task, read_task
from fieldterm.notebook.locations import document_folder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a task's file")
    parser.add_argument("--goal", type=_non_blank, metavar="TEXT", help="the first message")
    add_repeatable = partial(parser.add_argument, action="append", default=[])
    add_repeatable("--check", type=_check, metavar="SPEC", help="a check, such as last-run-ok:Kite")
    add_repeatable("--follow-up", type=_non_blank, metavar="TEXT", help="a later turn's message")
    parser.add_argument("--setup", type=Path, metavar="FILE", help="a script to play first")
    parser.add_argument("--demo", action="store_true", help="give the task the demo's archive")
    parser.add_argument("--solution", action="store_true", help="play FILE's own solution")
    add_checkout_flags(parser)
    add_tool_flags(parser)
    add_task_flags(parser)
    parser.add_argument("--trajectory", type=Path, metavar="FILE", help="write the chat as ATIF")


def _non_blank(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return text


def _check(spec: str) -> Check:
    try:
        return parse_check(spec)
    except FieldtermError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def run(args: argparse.Namespace) -> int:
    if not (args.file or args.goal):
        args.usage_error("give --goal, or a task's FILE")
    if args.solution and (args.script or args.model or args.api_base or not args.file):
        args.usage_error("--solution needs a FILE, and takes the place of a model or a script")
    task = _make_task(args)
    if args.solution and not task.solution:
        raise FieldtermError(f"{args.file} has no solution.")
    config = RunConfig(
        models=scripted_models(task.solution) if args.solution else chosen_models(args),
        yes=args.yes,
        allow_remote=args.allow_remote,
        seconds=args.timeout,
        withheld=args.withhold,
        scope=chosen_scope(args, confines_boxes=True),
        sandbox=args.sandbox,
        tools=tool_switches(args),
        load_tools=args.load_tools,
    )
    if args.doc:
        _start_from_document(args.doc, task, config)
    if args.trajectory:
        require_writable(args.trajectory)
    formatter = RecordFormatter()

    def print_progress(record: Record) -> None:
        if text := formatter.format(record):
            warn(text)

    task_run = run_task(task, config, print_progress, partial(save_trajectory, args.trajectory))
    warn_of_unknown_tools(task_run.result.withheld, task_run.evidence.tools)
    _print_result(task_run.result, args.json)
    return 0 if task_run.result.succeeded else 1


def _make_task(args: argparse.Namespace) -> Task:
    """Combine the file with the flags, which add to its lists and replace its other values."""
    task = read_task(args.file) if args.file else Task(args.goal, name="task")
    if args.goal:
        task.goal = args.goal
    if args.demo:
        task.demo_archive = True
    if args.rounds is not None:
        task.rounds = args.rounds
    task.checks += args.check
    task.follow_ups += args.follow_up
    if args.setup:
        for step in read_script(args.setup).steps:
            task.setup.append(Step(step.tool, step.arguments, step.final, step.literal))
    return task


def _start_from_document(name: str, task: Task, config: RunConfig) -> None:
    """Give the task a copy of a document's boxes, data files and lessons."""
    document = document_folder(name)
    if not document.is_dir():
        warn(f"There is no document at {name}, so nothing is copied from it.")
        return
    task.document = str(document)
    config.with_boxes = True
    if (document / LESSONS_FILE).is_file():
        config.lessons = read_lessons(document / LESSONS_FILE)


def _print_result(result: TaskResult, as_json: bool) -> None:
    if as_json:
        print_json(result)
        if result.problem:
            warn(result.problem)
        return
    print_text(f"{format_verdict(result)}\n\n{format_effort(result)}")
    for line in format_checkout_work(result):
        print_text(line)
    if result.model != SCRIPTED:
        print_text(format_model_usage(result))
