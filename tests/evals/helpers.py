"""Helpers that run scripts as tasks, in real engines."""

import json

from fieldterm.evals.runner import RunConfig, run_task, scripted_models
from fieldterm.evals.task_file import Step, Task


def step(tool, /, **arguments):
    return Step(tool, arguments)


def create_and_run(name, code, tool="run_box", **more):
    return [step("new_box", name=name, code=code, **more), step(tool, box=name)]


def run_script(steps, *checks, seconds=None, **task):
    config = RunConfig(scripted_models(steps), yes=True, seconds=seconds)
    return run_task(Task("Do it.", checks=list(checks), **task), config).result


def assert_checks(steps, expected, **task):
    """Run a script. `expected` maps each check to whether it must pass."""
    result = run_script(steps, *expected, **task)
    assert not result.problem
    assert dict(zip(expected, (check.ok for check in result.checks), strict=True)) == expected
    return result


def write_script(path, *steps):
    path.write_text(json.dumps([{"tool": s.tool, "arguments": s.arguments} for s in steps]))
    return path
