import argparse
from functools import partial
from pathlib import Path

from fieldterm.agent.lessons import LESSONS_FILE, read_lessons
from fieldterm.agent.providers.models import SCRIPTED, Models, Script, read_script
from fieldterm.chatlog.sources.own.records import Record
from fieldterm.chatlog.text import format_count
from fieldterm.cli.shared.agent import RecordFormatter, chosen_models
from fieldterm.cli.shared.command import print_json, print_text, warn
from fieldterm.cli.shared.task_options import (
    add_task_flags,
    refuse_unwritable,
    spent_words,
    trajectory_writer,
    warn_of_unknown_tools,
)
from fieldterm.engine.protocol.evidence import flatten_calls
from fieldterm.errors import FieldtermError
from fieldterm.evals.results import SUCCESSES, TaskResult, verdict_lines
from fieldterm.evals.runner import RunConfig, run_task
from fieldterm.evals.specs import Check, parse_check
from fieldterm.evals.task_file import Step, Task, read_task
from fieldterm.notebook.locations import document_folder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a task's file")
    parser.add_argument("--goal", type=_words, metavar="TEXT", help="the first message")
    add_many = partial(parser.add_argument, action="append", default=[])
    add_many("--check", type=_check, metavar="SPEC", help="such as last-run-ok:Kite")
    add_many("--follow-up", type=_words, metavar="TEXT", help="a message for a later turn")
    parser.add_argument("--setup", type=Path, metavar="FILE", help="a script to play first")
    parser.add_argument("--demo", action="store_true", help="give it the demo's archive")
    parser.add_argument("--solution", action="store_true", help="play FILE's own solution")
    add_task_flags(parser)
    parser.add_argument("--trajectory", type=Path, metavar="FILE", help="write the chat as ATIF")


def _words(text: str) -> str:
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
    task = _task(args)
    if args.solution and not task.solution:
        raise FieldtermError(f"{args.file} has no solution.")
    models = Models(script=Script([*task.solution])) if args.solution else chosen_models(args)
    terms = RunConfig(models, args.yes, args.allow_remote, args.timeout, args.withhold)
    if args.doc and (document := document_folder(args.doc)).is_dir():
        task.document, terms.with_boxes = str(document), True
        terms.lessons = (
            read_lessons(document / LESSONS_FILE) if (document / LESSONS_FILE).is_file() else ""
        )
    elif args.doc:
        warn(f"There is no document at {args.doc}, so nothing is copied from it.")
    refuse_unwritable(args.trajectory)
    narrator = RecordFormatter()

    def narrate(line: Record) -> None:
        if words := narrator.format(line):
            warn(words)

    ran = run_task(task, terms, narrate, trajectory_writer(args.trajectory))
    warn_of_unknown_tools((result := ran.result).withheld, ran.evidence.tools)
    if args.json:
        print_json(result)
        if result.problem:
            warn(result.problem)
    else:
        print_text("\n".join([*verdict_lines(result), "", *_costs(result)]))
    return 0 if result.verdict in SUCCESSES else 1


def _task(args: argparse.Namespace) -> Task:
    """Flags add to a file's lists, and replace its other values."""
    task = read_task(args.file) if args.file else Task(args.goal, "task")
    task.goal = args.goal or task.goal
    task.checks += args.check
    task.follow_ups += args.follow_up
    task.demo_archive |= args.demo
    task.rounds = task.rounds if args.rounds is None else args.rounds
    steps = read_script(args.setup).steps if args.setup else []
    task.setup += [Step(s.tool, s.arguments, s.final, s.literal) for s in steps]
    return task


def _costs(result: TaskResult) -> list[str]:
    calls = flatten_calls(result.tool_calls)
    nested, failed = len(calls) - len(result.tool_calls), sum(not call.ok for call in calls)
    among = [f"{nested} in programs"] * bool(nested) + [f"{failed} failed"] * bool(failed)
    made = format_count(len(calls), "call") + f" ({', '.join(among)})" * bool(among)
    work = f"{format_count(result.rounds, 'round')}, {made}, {result.seconds:.1f} s."
    return [work] if result.model == SCRIPTED else [work, spent_words(result)]
