"""An eval's arms, side by side in 80 columns."""

from collections.abc import Callable
from string import ascii_uppercase

from rich.cells import cell_len, set_cell_size

from fieldterm.agent.providers.models import SCRIPTED
from fieldterm.chatlog.text import one_line
from fieldterm.engine.protocol.evidence import flatten_calls
from fieldterm.evals.results import SUCCESSES, ArmResult, TaskResult

_WIDTH, _WIDEST_NAME, _ARMS_ABREAST = 80, 28, 4
_SHORT_VERDICTS = {"budget-exhausted": "budget", "unchecked": "no checks"}
_SUMS: dict[str, Callable[[TaskResult], int]] = {
    "Rounds": lambda result: result.rounds,
    "Calls": lambda result: len(flatten_calls(result.tool_calls)),
    "  that failed": lambda result: sum(not call.ok for call in flatten_calls(result.tool_calls)),
}
_SUMS_OF_A_MODEL: dict[str, Callable[[TaskResult], int]] = {
    "Tokens in": lambda result: result.tokens.input + result.tokens.cached,
    "Tokens out": lambda result: result.tokens.output,
}

Row = list[str]


def table_lines(arms: list[ArmResult]) -> list[str]:
    lines: list[str] = []
    for first in range(0, len(arms), _ARMS_ABREAST):
        lines += [""] * bool(lines) + _laid_out(arms[first : first + _ARMS_ABREAST])
    return lines


def _laid_out(arms: list[ArmResult]) -> list[str]:
    rows = [*_task_rows(arms), [""], *_sum_rows(arms)]
    left = min(max(cell_len(row[0]) for row in rows), _WIDEST_NAME) + 2
    widest = max(cell_len(text) for row in rows for text in row[1:])
    names = [one_line(arm.name, 70) for arm in arms]
    room = (_WIDTH - left) // len(arms)
    width = min(max([widest, *(cell_len(n) for n in names if cell_len(n) < room)]) + 3, room)
    key: list[str] = []
    for place, name in enumerate(names):
        if cell_len(name) >= width:
            names[place] = ascii_uppercase[len(key)]
            key.append(f"{names[place]}: {name}")
    lines = [
        _fitted(row[0], left) + "".join(_fitted(text, width) for text in row[1:])
        for row in (["", *names], *rows)
    ]
    return [*(line.rstrip() for line in lines), *[""] * bool(key), *key]


def _fitted(text: str, width: int) -> str:
    cut = text if cell_len(text) < width else f"{set_cell_size(text, width - 2)}…"
    return set_cell_size(cut, width)


def _task_rows(arms: list[ArmResult]) -> list[Row]:
    rows, group = [], ""
    for results in zip(*(arm.tasks for arm in arms), strict=True):
        if (task := results[0]).group != group:
            rows.append([one_line(group := task.group, _WIDEST_NAME)])
        name = "  " * bool(group) + one_line(task.task, 60) + " *" * task.held_out
        rows.append([name, *map(_cell, results)])
    return rows


def _cell(result: TaskResult) -> str:
    mark = "✓" if result.verdict in SUCCESSES else "✗"
    return f"{mark} {_SHORT_VERDICTS.get(result.verdict, result.verdict)}"


def _sum_rows(arms: list[ArmResult]) -> list[Row]:
    rows = [["Passed", *(_passed(arm.tasks) for arm in arms)]]
    if any(result.held_out for result in arms[0].tasks):
        held = ([result for result in arm.tasks if result.held_out] for arm in arms)
        rows.append(["  * held out", *map(_passed, held)])
    for name, figure in (
        _SUMS | ({} if arms[0].tasks[0].model == SCRIPTED else _SUMS_OF_A_MODEL)
    ).items():
        rows.append([name, *(f"{sum(map(figure, arm.tasks)):,}" for arm in arms)])
    return [*rows, ["Seconds", *(f"{sum(r.seconds for r in arm.tasks):.1f}" for arm in arms)]]


def _passed(results: list[TaskResult]) -> str:
    return f"{sum(result.verdict in SUCCESSES for result in results)} of {len(results)}"
