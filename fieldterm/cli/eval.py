import argparse
import itertools
import re
from fnmatch import fnmatch
from pathlib import Path

import msgspec

from fieldterm.agent.lessons import LESSONS_FILE, read_lessons, strip_comments
from fieldterm.agent.providers.models import SCRIPTED, Models
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.cli.shared.agent import chosen_models
from fieldterm.cli.shared.command import print_json, print_text, warn
from fieldterm.cli.shared.eval_table import table_lines
from fieldterm.cli.shared.task_options import (
    add_task_flags,
    refuse_unwritable,
    spent_words,
    trajectory_writer,
    warn_of_unknown_tools,
)
from fieldterm.errors import FieldtermError
from fieldterm.evals.arms import PLAIN, Arm, parse_arm, run_arms
from fieldterm.evals.results import SCRIPTED_REMARK, SUCCESSES, TaskResult
from fieldterm.evals.runner import RunConfig, refuse_unfit_model, run_task
from fieldterm.evals.task_file import SHIPPED_SUITE, Task, read_suite
from fieldterm.files import write_atomically
from fieldterm.notebook.locations import document_folder

_MINING_SECONDS = 60
_USAGE = """fieldterm eval [PATH ...] [--arm SWITCHES ...] [--live | --model NAME] [options]
       fieldterm eval mine [BOX ...] [--doc DIR] [--timeout S]
       fieldterm eval distil [REPORT ...] [--doc DIR]"""
_FLAGS_OF_A_RUN = (
    "arm", "only", "held_out", "list", "live", "report", "trajectory",
    "rounds", "withhold", "model", "api_base", "script",
)  # fmt: skip


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = _USAGE
    parser.epilog = (
        "`mine` makes tasks of a document's boxes, and runs each twice in a scratch copy."
        f" `distil` adds to its {LESSONS_FILE}, from reports or else from its chats."
    )
    add = parser.add_argument
    add("words", nargs="*", metavar="PATH", help="task files or folders; else the shipped tasks")
    add(
        "--arm",
        action="append",
        type=_arm,
        metavar="SWITCHES",
        help="a column: plain, or any of no-programs,lessons,without=TOOL",
    )
    add("--only", action="append", metavar="GLOB", help="of tasks' names or groups")
    add("--held-out", action="store_true", help="only the held-out tasks")
    add("--list", action="store_true", help="list the tasks, and run none")
    add("--live", action="store_true", help="use the model in the settings, not the solutions")
    add_task_flags(parser)
    add("--report", type=Path, metavar="FILE", help="save the JSON too")
    add("--trajectory", type=Path, metavar="DIR", help="write each run there as ATIF")


def _arm(spec: str) -> Arm:
    try:
        return parse_arm(spec)
    except FieldtermError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def run(args: argparse.Namespace) -> int:
    if flags := [word for word in args.words if word.startswith("-")]:
        args.usage_error(f"unrecognized arguments: {' '.join(flags)}")
    action, *rest = args.words or [""]
    if action not in ("mine", "distil"):
        return _evaluate(args, _chosen_tasks(args))
    if given := [name for name in _FLAGS_OF_A_RUN if getattr(args, name)]:
        args.usage_error(f"eval {action} does not take --{given[0].replace('_', '-')}")
    return _mine(args, rest) if action == "mine" else _distil(args, rest)


def _chosen_tasks(args: argparse.Namespace) -> list[Task]:
    tasks = read_suite([*map(Path, args.words)] or [SHIPPED_SUITE])

    def fits(task: Task, glob: str) -> bool:
        return fnmatch(task.name, glob) or fnmatch(task.group, glob)

    for glob in args.only or ():
        if not any(fits(task, glob) for task in tasks):
            raise FieldtermError(f"No task's name or group matches '{glob}'. --list shows them.")
    tasks = [task for task in tasks if any(fits(task, glob) for glob in args.only or ["*"])]
    if not (tasks := [task for task in tasks if task.held_out or not args.held_out]):
        raise FieldtermError("None of those tasks is held out.")
    for task in tasks:
        task.rounds = task.rounds if args.rounds is None else args.rounds
    return tasks


def _evaluate(args: argparse.Namespace, tasks: list[Task]) -> int:
    if args.list:
        _list(tasks, args.json)
        return 0
    arms = list({arm.name: arm for arm in args.arm or [Arm(PLAIN)]}.values())
    terms, numbers = _terms(args, tasks, arms), itertools.count(1)
    tools: set[str] = set()
    refuse_unwritable(args.report)
    refuse_unwritable(args.trajectory and args.trajectory / "a.json")

    def run_one(task: Task, arm: Arm) -> TaskResult:
        stem = ".".join(re.sub(r"[^\w=,-]+", "_", name) for name in (task.name, arm.name))
        write = trajectory_writer(args.trajectory and args.trajectory / f"{stem}.json")
        ran = run_task(task, arm.terms(terms, task), before_removal=write)
        result = ran.result
        tools.update(ran.evidence.tools)
        place = f"[{next(numbers)}/{len(tasks) * len(arms)}]"
        warn(f"{place} {task.name}{f', {arm.name}' * (len(arms) > 1)}: {result.verdict}")
        faults = (f"{check.title} — {check.detail}" for check in result.checks if not check.ok)
        if fault := result.problem or next(faults, ""):
            warn(f"  {one_line(fault, 300)}")
        return result

    result = run_arms(tasks, arms, run_one)
    warn_of_unknown_tools((g for a in result.arms for t in a.tasks for g in t.withheld), tools)
    if args.report:
        write_atomically(args.report.resolve(), msgspec.json.format(msgspec.json.encode(result)))
    if args.json:
        print_json(result)
    else:
        spent = SCRIPTED_REMARK.strip() if result.model == SCRIPTED else spent_words(result)
        print_text("\n".join([*table_lines(result.arms), "", spent]))
    return 0 if result.verdict in SUCCESSES else 1


def _terms(args: argparse.Namespace, tasks: list[Task], arms: list[Arm]) -> RunConfig:
    terms = RunConfig(Models(), True, args.allow_remote, args.timeout, args.withhold)
    if args.live or args.model or args.api_base or args.script:
        terms.models = chosen_models(args)
        refuse_unfit_model(terms.models, args.allow_remote)
        if not (terms.models.script or args.yes):
            raise FieldtermError(
                "A live eval runs the model's code unasked, and with all your rights."
                " Give --yes to agree."
            )
    elif unsolved := [task.name for task in tasks if not task.solution]:
        raise FieldtermError(f"'{unsolved[0]}' has no solution to play. Give --live or --model.")
    if any(arm.has_lessons for arm in arms):
        path = document_folder(args.doc) / LESSONS_FILE
        terms.lessons = read_lessons(path) if path.is_file() else ""
        if not strip_comments(terms.lessons):
            raise FieldtermError(f"There are no lessons in {path}. `eval distil` writes some.")
    return terms


def _list(tasks: list[Task], as_json: bool) -> None:
    if as_json:
        keys = "name", "group", "held_out", "goal"
        print_json([{key: getattr(task, key) for key in keys} for task in tasks])
        return
    labels = [f"{t.group}/{t.name}".removeprefix("/") + " *" * t.held_out for t in tasks]
    width = max(map(len, labels))
    for label, task in zip(labels, tasks, strict=True):
        print_text(f"{label:<{width}}  {one_line(task.goal, max(78 - width, 20))}")


def _mine(args: argparse.Namespace, boxes: list[str]) -> int:
    from fieldterm.evals.miner import mine

    mining = mine(document_folder(args.doc), boxes, args.timeout or _MINING_SECONDS, warn)
    if args.json:
        print_json(mining)
    else:
        for task in mining.tasks:
            remarks = " (held out)" * task.held_out + " (kept as it was)" * (not task.new)
            print_text(f"✓ {task.box}: {Path(task.file).name}{remarks}")
        for skipped in mining.skipped:
            print_text(f"– {skipped.box}: {skipped.reason}")
    if not mining.tasks:
        raise FieldtermError("No box made a task.")
    if not args.json:
        print_text(
            f"\n{format_count(len(mining.tasks), 'task')} in {Path(mining.tasks[0].file).parent}"
        )
    return 0


def _distil(args: argparse.Namespace, reports: list[str]) -> int:
    from fieldterm.evals.lessons import distil

    found = distil(document_folder(args.doc), [*map(Path, reports)])
    if args.json:
        print_json(found)
        return 0
    new = [lesson for lesson in found.lessons if lesson.new]
    for lesson in new:
        print_text(f"- {lesson.text} ({lesson.seen} times)")
    looked = f"{format_count(found.calls, 'call')} in the {'reports' if reports else 'chats'}"
    looked += f", leaving out {format_count(found.held_out, 'held-out run')}" * bool(found.held_out)
    print_text("\n" * bool(new) + f"{format_count(len(new), 'new lesson')} from {looked}.")
    if new:
        print_text(f"The agent is given them from its next turn. Review them in {found.file}")
    return 0
