"""`fieldterm eval`: run a suite of tasks, mine tasks from boxes, or distil lessons."""

import argparse
import itertools
import re
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import msgspec

from fieldterm.agent.lessons import LESSONS_FILE, read_lessons, strip_comments
from fieldterm.agent.providers.models import SCRIPTED, Models
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.cli.shared.agent import chosen_models
from fieldterm.cli.shared.command import positive_number, print_json, print_text, warn
from fieldterm.cli.shared.task_options import (
    add_task_flags,
    require_writable,
    save_trajectory,
    warn_of_unknown_tools,
)
from fieldterm.engine.evidence.format import SCRIPTED_NOTE, format_model_usage
from fieldterm.engine.evidence.results import EvalResult, TaskResult
from fieldterm.errors import FieldtermError
from fieldterm.evals.arms import PLAIN, Arm, parse_arm, run_arms
from fieldterm.evals.runner import RunConfig, require_usable_model, run_task
from fieldterm.evals.table import format_table
from fieldterm.evals.task_file import SHIPPED_SUITE, Task, read_suite
from fieldterm.files import write_atomically
from fieldterm.notebook.locations import document_folder

_DEFAULT_MINING_SECONDS = 60
_USAGE = """fieldterm eval [PATH ...] [--arm SWITCHES ...] [--live | --model NAME] [options]
       fieldterm eval mine [BOX ...] [--doc DIR] [--timeout S]
       fieldterm eval distil [REPORT ...] [--doc DIR]
       fieldterm eval distil --improve-tools [--proposals N] [--apply] [--mark-reviewed]"""
# `eval mine` and `eval distil` refuse these flags.
_SUITE_FLAGS = (
    "arm", "only", "held_out", "list", "live", "report", "trajectory",
    "rounds", "withhold", "model", "api_base", "script",
)  # fmt: skip
_MODEL_FLAGS = ("model", "api_base", "script")
_REVIEW_FLAGS = ("proposals", "apply", "mark_reviewed")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = _USAGE
    parser.epilog = (
        "`mine` makes tasks from a document's boxes, and runs each box twice in a scratch copy."
        f" `distil` adds lessons to the document's {LESSONS_FILE}, from reports or from its chats."
    )
    add = parser.add_argument
    add("words", nargs="*", metavar="PATH", help="task files or folders (default: built-in)")
    add(
        "--arm",
        action="append",
        type=_arm,
        metavar="SWITCHES",
        help="a configuration to compare: plain, or any of no-programs,lessons,without=TOOL",
    )
    add("--only", action="append", metavar="GLOB", help="only tasks whose name or group matches")
    add("--held-out", action="store_true", help="only the held-out tasks")
    add("--list", action="store_true", help="list the tasks, and run none")
    add("--live", action="store_true", help="use the model in the settings, not the solutions")
    add_task_flags(parser)
    add("--report", type=Path, metavar="FILE", help="also save the results as JSON")
    add("--trajectory", type=Path, metavar="DIR", help="write each run there as ATIF")
    add = parser.add_argument_group("for distil").add_argument
    add("--improve-tools", action="store_true", help="have a model propose docstrings for tools")
    add("--proposals", type=positive_number, metavar="N", help="the most edits (default 1)")
    add("--apply", action="store_true", help="make the proposed edits")
    add("--mark-reviewed", action="store_true", help="leave these calls out of later reviews")


def _arm(spec: str) -> Arm:
    try:
        return parse_arm(spec)
    except FieldtermError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def run(args: argparse.Namespace) -> int:
    if unknown_flags := [word for word in args.words if word.startswith("-")]:
        args.usage_error(f"unrecognized arguments: {' '.join(unknown_flags)}")
    action = args.words[0] if args.words else ""
    if args.improve_tools and args.words != ["distil"]:
        args.usage_error("--improve-tools goes with `eval distil`, and takes no report")
    for flag in _REVIEW_FLAGS:
        if getattr(args, flag) and not args.improve_tools:
            args.usage_error(f"--{flag.replace('_', '-')} needs --improve-tools")
    if action in ("mine", "distil"):
        for flag in _SUITE_FLAGS:
            if getattr(args, flag) and not (args.improve_tools and flag in _MODEL_FLAGS):
                args.usage_error(f"eval {action} does not take --{flag.replace('_', '-')}")
        if action == "mine":
            _mine(args, box_names=args.words[1:])
        elif args.improve_tools:
            from fieldterm.cli.shared.tool_review import improve_tools

            improve_tools(args)
        else:
            _distil(args, reports=args.words[1:])
        return 0
    tasks = _choose_tasks(args)
    if args.list:
        _print_tasks(tasks, args.json)
        return 0
    result = _run_suite(args, tasks)
    _report(args, result)
    return 0 if result.succeeded else 1


def _choose_tasks(args: argparse.Namespace) -> list[Task]:
    tasks = read_suite([Path(word) for word in args.words] or [SHIPPED_SUITE])
    if args.only:
        for glob in args.only:
            if not any(_matches(task, glob) for task in tasks):
                raise FieldtermError(
                    f"No task's name or group matches '{glob}'. --list shows them."
                )
        tasks = [task for task in tasks if any(_matches(task, glob) for glob in args.only)]
    if args.held_out:
        tasks = [task for task in tasks if task.held_out]
        if not tasks:
            raise FieldtermError("None of those tasks is held out.")
    if args.rounds is not None:
        for task in tasks:
            task.rounds = args.rounds
    return tasks


def _matches(task: Task, glob: str) -> bool:
    return fnmatch(task.name, glob) or fnmatch(task.group, glob)


def _print_tasks(tasks: list[Task], as_json: bool) -> None:
    if as_json:
        keys = "name", "group", "held_out", "goal"
        print_json([{key: getattr(task, key) for key in keys} for task in tasks])
        return
    labels = []
    for task in tasks:
        label = f"{task.group}/{task.name}" if task.group else task.name
        labels.append(f"{label} *" if task.held_out else label)
    width = max(map(len, labels))
    for label, task in zip(labels, tasks, strict=True):
        print_text(f"{label:<{width}}  {one_line(task.goal, max(78 - width, 20))}")


def _run_suite(args: argparse.Namespace, tasks: list[Task]) -> EvalResult:
    arms_by_name = {arm.name: arm for arm in args.arm or [Arm(PLAIN)]}
    arms = list(arms_by_name.values())
    config = _make_config(args, tasks, arms)
    if args.report:
        require_writable(args.report)
    if args.trajectory:
        require_writable(args.trajectory / "a.json")
    run_numbers = itertools.count(1)
    known_tools: set[str] = set()
    withheld: list[str] = []

    def run_one(task: Task, arm: Arm) -> TaskResult:
        trajectory = args.trajectory / _trajectory_name(task, arm) if args.trajectory else None
        task_run = run_task(
            task, arm.config_for(task, config), before_cleanup=partial(save_trajectory, trajectory)
        )
        result = task_run.result
        known_tools.update(task_run.evidence.tools)
        withheld.extend(result.withheld)
        name = f"{task.name}, {arm.name}" if len(arms) > 1 else task.name
        warn(f"[{next(run_numbers)}/{len(tasks) * len(arms)}] {name}: {result.verdict}")
        if problem := _first_problem(result):
            warn(f"  {one_line(problem, 300)}")
        return result

    eval_result = run_arms(tasks, arms, run_one)
    warn_of_unknown_tools(withheld, known_tools)
    return eval_result


def _make_config(args: argparse.Namespace, tasks: list[Task], arms: list[Arm]) -> RunConfig:
    config = RunConfig(
        models=Models(),
        yes=True,
        allow_remote=args.allow_remote,
        seconds=args.timeout,
        withheld=args.withhold,
    )
    if args.live or args.model or args.api_base or args.script:
        config.models = chosen_models(args)
        require_usable_model(config.models, args.allow_remote)
        if not (config.models.script or args.yes):
            raise FieldtermError(
                "A live eval runs the model's code without asking, and with all your rights."
                " Give --yes to agree."
            )
    elif unsolved := [task.name for task in tasks if not task.solution]:
        raise FieldtermError(f"'{unsolved[0]}' has no solution to play. Give --live or --model.")
    if any(arm.has_lessons for arm in arms):
        path = document_folder(args.doc) / LESSONS_FILE
        config.lessons = read_lessons(path) if path.is_file() else ""
        if not strip_comments(config.lessons):
            raise FieldtermError(f"There are no lessons in {path}. `eval distil` writes some.")
    return config


def _trajectory_name(task: Task, arm: Arm) -> str:
    safe_names = (re.sub(r"[^\w=,-]+", "_", name) for name in (task.name, arm.name))
    return f"{'.'.join(safe_names)}.json"


def _first_problem(result: TaskResult) -> str:
    if result.problem:
        return result.problem
    for check in result.checks:
        if not check.ok:
            return f"{check.title} — {check.detail}"
    return ""


def _report(args: argparse.Namespace, result: EvalResult) -> None:
    if args.report:
        write_atomically(args.report.resolve(), msgspec.json.format(msgspec.json.encode(result)))
    if args.json:
        print_json(result)
    else:
        footer = SCRIPTED_NOTE if result.model == SCRIPTED else format_model_usage(result)
        print_text("\n".join([*format_table(result.arms), "", footer]))


def _mine(args: argparse.Namespace, box_names: list[str]) -> None:
    from fieldterm.evals.miner import mine

    seconds = args.timeout or _DEFAULT_MINING_SECONDS
    result = mine(document_folder(args.doc), box_names, seconds, on_progress=warn)
    if args.json:
        print_json(result)
    else:
        for task in result.tasks:
            line = f"✓ {task.box}: {Path(task.file).name}"
            if task.held_out:
                line += " (held out)"
            if not task.new:
                line += " (kept as it was)"
            print_text(line)
        for skipped in result.skipped:
            print_text(f"– {skipped.box}: {skipped.reason}")
    if not result.tasks:
        raise FieldtermError("No task could be made from any box.")
    if not args.json:
        folder = Path(result.tasks[0].file).parent
        print_text(f"\n{format_count(len(result.tasks), 'task')} in {folder}")


def _distil(args: argparse.Namespace, reports: list[str]) -> None:
    from fieldterm.evals.lessons import distil

    result = distil(document_folder(args.doc), [Path(report) for report in reports])
    if args.json:
        print_json(result)
        return
    new_lessons = [lesson for lesson in result.lessons if lesson.new]
    source = f"{format_count(result.calls, 'call')} in the {'reports' if reports else 'chats'}"
    if result.held_out:
        source += f", leaving out {format_count(result.held_out, 'held-out run')}"
    summary = f"{format_count(len(new_lessons), 'new lesson')} from {source}."
    if not new_lessons:
        print_text(summary)
        return
    for lesson in new_lessons:
        print_text(f"- {lesson.text} ({lesson.seen} times)")
    print_text(f"\n{summary}")
    print_text(f"The agent is given them from its next turn. Review them in {result.file}")
