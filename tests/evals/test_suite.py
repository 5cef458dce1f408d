import pytest

from fieldterm.evals.runner import RunConfig, run_task, scripted_models
from fieldterm.evals.task_file import SHIPPED_SUITE, read_suite

TASKS = read_suite([SHIPPED_SUITE])


def test_the_suite_covers_each_kind_of_work():
    assert len(TASKS) >= 17
    assert {task.group for task in TASKS} == {"boxes", "pictures", "many-calls", "turns", "lenses"}


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_a_task_passes_with_its_solution_and_fails_with_an_idle_agent(task):
    solved, idle = (
        run_task(task, RunConfig(scripted_models(steps), yes=True)).result
        for steps in (task.solution, [])
    )
    assert (solved.verdict, idle.verdict) == ("pass", "fail"), (solved, idle)
