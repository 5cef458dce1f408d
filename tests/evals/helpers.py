"""Playing scripts as tasks, in real engines."""

import json

from fieldterm.agent.providers.models import Models, Script
from fieldterm.evals.runner import RunConfig, run_task
from fieldterm.evals.task_file import Step, Task


def step(tool, /, **arguments):
    return Step(tool, arguments)


def ran(name, code, tool="run_box", **more):
    return [step("new_box", name=name, code=code, **more), step(tool, box=name)]


def play(steps, *checks, seconds=None, **task):
    terms = RunConfig(Models(script=Script(steps)), yes=True, seconds=seconds)
    return run_task(Task("Do it.", checks=list(checks), **task), terms).result


def assert_judged(steps, expected, **task):
    """`expected` says of each check whether it passes."""
    result = play(steps, *expected, **task)
    assert not result.problem
    assert dict(zip(expected, (check.ok for check in result.checks), strict=True)) == expected
    return result


def script_file(path, *steps):
    path.write_text(json.dumps([{"tool": s.tool, "arguments": s.arguments} for s in steps]))
    return path
