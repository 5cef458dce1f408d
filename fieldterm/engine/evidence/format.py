"""The results of tasks and evals as text for a terminal."""

from fieldterm.agent.providers.models import SCRIPTED
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.engine.evidence.results import TaskResult, Totals
from fieldterm.engine.protocol.evidence import flatten_calls

SCRIPTED_NOTE = "(scripted replay, no model was called)"


def format_verdict(result: TaskResult) -> str:
    """Return a summary line, a line for each check, and any problem."""
    titles = [f"{'✓' if check.ok else '✗'} {check.title}" for check in result.checks]
    summary = f"{'  '.join(titles) or 'No checks'} — {result.verdict.upper()}"
    if result.model == SCRIPTED:
        summary += f" {SCRIPTED_NOTE}"
    lines = [summary]
    for title, check in zip(titles, result.checks, strict=True):
        lines.append(f"{title} — {check.detail}")
    if result.problem:
        lines.append(result.problem)
    return "\n".join(lines)


def format_effort(result: TaskResult) -> str:
    """Return the number of rounds and calls, and the time that they took."""
    calls = flatten_calls(result.tool_calls)
    notes = []
    if nested_count := len(calls) - len(result.tool_calls):
        notes.append(f"{nested_count} in programs")
    if failed_calls := [call for call in calls if not call.ok]:
        notes.append(f"{len(failed_calls)} failed")
    call_count = format_count(len(calls), "call")
    if notes:
        call_count += f" ({', '.join(notes)})"
    return f"{format_count(result.rounds, 'round')}, {call_count}, {result.seconds:.1f} s."


def format_checkout_work(result: TaskResult) -> list[str]:
    """Return a line for each write in the checkout, and for each command."""
    lines = [f"Wrote {path}" for path in result.writes]
    for run in result.runs:
        outcome = "ok" if run.ok else "failed"
        if run.exit_code is not None:
            outcome = f"exit {run.exit_code}"
        lines.append(f"Ran {one_line(run.command, 200)} ({outcome})")
    return lines


def format_model_usage(totals: Totals) -> str:
    """Return the tokens and the cost, and whether any text left this machine."""
    tokens = totals.tokens
    usage = f"{tokens.input:,} tokens in, {tokens.cached:,} cached, {tokens.output:,} out"
    if totals.cost:
        usage += f", ${totals.cost:.3f}"
    privacy = "Text left this machine." if totals.left_machine else "No text left this machine."
    return f"{totals.model}: {usage}.\n{privacy}"
