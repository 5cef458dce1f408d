"""Running a suite of tasks in several configurations, called arms, to compare them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import get_args

from fieldterm.engine.evidence.results import ArmResult, EvalResult, TaskResult, Tokens, Verdict
from fieldterm.errors import FieldtermError
from fieldterm.evals.runner import RunConfig, scripted_models
from fieldterm.evals.task_file import Task

PLAIN = "plain"


@dataclass
class Arm:
    name: str
    withheld: list[str] = field(default_factory=list)
    has_lessons: bool = False

    def config_for(self, task: Task, base: RunConfig) -> RunConfig:
        """Apply this arm to a configuration. If that has no model, play the task's solution."""
        return replace(
            base,
            models=base.models if base.models.label else scripted_models(task.solution),
            withheld=[*base.withheld, *self.withheld],
            lessons=base.lessons if self.has_lessons else "",
        )


def parse_arm(spec: str) -> Arm:
    switches = [switch.strip() for switch in spec.split(",")]
    arm = Arm(",".join(switches))
    for switch in switches:
        if switch == "lessons":
            arm.has_lessons = True
        elif switch == "no-programs":
            arm.withheld.append("run_program")
        elif switch.startswith("without=") and switch != "without=":
            arm.withheld.append(switch.removeprefix("without="))
        elif switch != PLAIN:
            raise FieldtermError(
                f"'{switch}' is not a switch; there are plain, no-programs, lessons and"
                " without=TOOL"
            )
    return arm


def run_arms(
    tasks: list[Task], arms: list[Arm], run: Callable[[Task, Arm], TaskResult]
) -> EvalResult:
    arm_results = [ArmResult(arm.name, passed=0, tasks=[]) for arm in arms]
    # The arms take turns at each task, so that a server's slow hour affects them all alike.
    for task in tasks:
        for arm, arm_result in zip(arms, arm_results, strict=True):
            result = run(task, arm)
            arm_result.tasks.append(result)
            if result.succeeded:
                arm_result.passed += 1
    return _add_up(arm_results)


def _add_up(arms: list[ArmResult]) -> EvalResult:
    results = [result for arm in arms for result in arm.tasks]
    worst_first = get_args(Verdict)
    return EvalResult(
        verdict=min((result.verdict for result in results), key=worst_first.index),
        checks=[check for result in results for check in result.checks],
        rounds=sum(result.rounds for result in results),
        tool_calls=[call for result in results for call in result.tool_calls],
        tokens=Tokens(
            input=sum(result.tokens.input for result in results),
            cached=sum(result.tokens.cached for result in results),
            output=sum(result.tokens.output for result in results),
        ),
        cost=sum(result.cost for result in results),
        seconds=round(sum(result.seconds for result in results), 3),
        model=results[0].model,
        left_machine=any(result.left_machine for result in results),
        arms=arms,
    )
