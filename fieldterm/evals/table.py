"""A table that shows an eval's arms side by side, in 80 columns."""

from collections.abc import Callable
from string import ascii_uppercase

from rich.cells import cell_len, set_cell_size

from fieldterm.agent.providers.models import SCRIPTED
from fieldterm.chatlog.text import one_line
from fieldterm.engine.evidence.results import ArmResult, TaskResult
from fieldterm.engine.protocol.evidence import flatten_calls

Row = list[str]
"""A label, and then a cell for each arm."""

_TABLE_WIDTH = 80
_MAX_LABEL_WIDTH = 28
_MAX_ARMS_PER_TABLE = 4
_SHORT_VERDICTS = {"budget-exhausted": "budget", "unchecked": "no checks"}


def format_table(arms: list[ArmResult]) -> list[str]:
    """Return the lines of the table, or of several tables if the arms do not fit in one."""
    lines: list[str] = []
    for start in range(0, len(arms), _MAX_ARMS_PER_TABLE):
        if lines:
            lines.append("")
        lines += _format_one_table(arms[start : start + _MAX_ARMS_PER_TABLE])
    return lines


def _format_one_table(arms: list[ArmResult]) -> list[str]:
    rows = [*_task_rows(arms), [""], *_total_rows(arms)]
    names = [one_line(arm.name, 70) for arm in arms]
    label_width = min(max(cell_len(row[0]) for row in rows), _MAX_LABEL_WIDTH) + 2
    max_column_width = (_TABLE_WIDTH - label_width) // len(arms)
    widths = [cell_len(cell) for row in rows for cell in row[1:]]
    widths += [cell_len(name) for name in names if cell_len(name) < max_column_width]
    column_width = min(max(widths) + 3, max_column_width)

    # A name that does not fit its column is replaced by a letter, which a legend explains.
    headings = []
    legend: list[str] = []
    for name in names:
        if cell_len(name) < column_width:
            headings.append(name)
        else:
            letter = ascii_uppercase[len(legend)]
            headings.append(letter)
            legend.append(f"{letter}: {name}")

    lines = []
    for label, *cells in [["", *headings], *rows]:
        line = _fit(label, label_width) + "".join(_fit(cell, column_width) for cell in cells)
        lines.append(line.rstrip())
    if legend:
        lines += ["", *legend]
    return lines


def _fit(text: str, width: int) -> str:
    """Pad or cut text to a width, leaving at least one space after it."""
    if cell_len(text) >= width:
        text = f"{set_cell_size(text, width - 2)}…"
    return set_cell_size(text, width)


def _task_rows(arms: list[ArmResult]) -> list[Row]:
    rows = []
    group = ""
    for results in zip(*(arm.tasks for arm in arms), strict=True):
        first = results[0]
        if first.group != group:
            group = first.group
            rows.append([one_line(group, _MAX_LABEL_WIDTH)])
        label = one_line(first.task, 60)
        if group:
            label = f"  {label}"
        if first.held_out:
            label += " *"
        rows.append([label, *map(_verdict_cell, results)])
    return rows


def _verdict_cell(result: TaskResult) -> str:
    mark = "✓" if result.succeeded else "✗"
    return f"{mark} {_SHORT_VERDICTS.get(result.verdict, result.verdict)}"


def _total_rows(arms: list[ArmResult]) -> list[Row]:
    def sum_row(label: str, value: Callable[[TaskResult], float], number_format: str = ",") -> Row:
        return [label, *(format(sum(map(value, arm.tasks)), number_format) for arm in arms)]

    rows = [["Passed", *(_passed_cell(arm.tasks) for arm in arms)]]
    held_out_by_arm = [[result for result in arm.tasks if result.held_out] for arm in arms]
    if held_out_by_arm[0]:
        rows.append(["  * held out", *map(_passed_cell, held_out_by_arm)])
    rows.append(sum_row("Rounds", lambda result: result.rounds))
    rows.append(sum_row("Calls", lambda result: len(flatten_calls(result.tool_calls))))
    rows.append(sum_row("  that failed", _count_failed_calls))
    if arms[0].tasks[0].model != SCRIPTED:
        rows.append(sum_row("Tokens in", lambda result: result.tokens.input + result.tokens.cached))
        rows.append(sum_row("Tokens out", lambda result: result.tokens.output))
    rows.append(sum_row("Seconds", lambda result: result.seconds, ".1f"))
    return rows


def _count_failed_calls(result: TaskResult) -> int:
    return len([call for call in flatten_calls(result.tool_calls) if not call.ok])


def _passed_cell(results: list[TaskResult]) -> str:
    passed = [result for result in results if result.succeeded]
    return f"{len(passed)} of {len(results)}"
