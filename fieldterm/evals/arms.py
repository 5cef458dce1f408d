"""Running a suite several ways, to compare them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import get_args

from fieldterm.agent.providers.models import Models, Script
from fieldterm.errors import FieldtermError
from fieldterm.evals.results import (
    SUCCESSES,
    ArmResult,
    EvalResult,
    TaskResult,
    Tokens,
    Verdict,
)
from fieldterm.evals.runner import RunConfig
from fieldterm.evals.task_file import Task

PLAIN = "plain"


@dataclass
class Arm:
    name: str
    withheld: list[str] = field(default_factory=list)
    has_lessons: bool = False

    def terms(self, usual: RunConfig, task: Task) -> RunConfig:
        """With no model in the usual ones, the task's solution is played."""
        models = usual.models if usual.models.label else Models(script=Script([*task.solution]))
        withheld, lessons = [*usual.withheld, *self.withheld], usual.lessons * self.has_lessons
        return replace(usual, models=models, withheld=withheld, lessons=lessons)


def parse_arm(spec: str) -> Arm:
    switches = [switch.strip() for switch in spec.split(",")]
    arm = Arm(",".join(switches))
    for switch in switches:
        if switch == "lessons":
            arm.has_lessons = True
        elif switch == "no-programs":
            arm.withheld.append("run_program")
        elif switch.startswith("without=") and (tool := switch.removeprefix("without=")):
            arm.withheld.append(tool)
        elif switch != PLAIN:
            raise FieldtermError(
                f"'{switch}' is no switch; there are plain, no-programs, lessons and without=TOOL"
            )
    return arm


def run_arms(
    tasks: list[Task], arms: list[Arm], run: Callable[[Task, Arm], TaskResult]
) -> EvalResult:
    """Task by task, so that a server's slow hour falls on every arm."""
    rows = [[run(task, arm) for arm in arms] for task in tasks]
    columns = [
        ArmResult(arm.name, sum(result.verdict in SUCCESSES for result in column), list(column))
        for arm, column in zip(arms, zip(*rows, strict=True), strict=True)
    ]
    every = [result for column in columns for result in column.tasks]
    return EvalResult(
        verdict=min((result.verdict for result in every), key=get_args(Verdict).index),
        checks=[check for result in every for check in result.checks],
        rounds=sum(result.rounds for result in every),
        tool_calls=[call for result in every for call in result.tool_calls],
        tokens=Tokens(
            sum(result.tokens.input for result in every),
            sum(result.tokens.cached for result in every),
            sum(result.tokens.output for result in every),
        ),
        cost=sum(result.cost for result in every),
        seconds=round(sum(result.seconds for result in every), 3),
        model=every[0].model,
        left_machine=any(result.left_machine for result in every),
        arms=columns,
    )
