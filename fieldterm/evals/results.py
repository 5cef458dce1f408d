"""What `task --json` and `eval --json` print, and a verdict in words."""

from typing import Literal

from msgspec import Struct, field

from fieldterm.agent.providers.models import SCRIPTED
from fieldterm.engine.protocol.evidence import RecordedCall
from fieldterm.evals.checks import Checked

VERSION = 1
Verdict = Literal["error", "leaked", "running", "fail", "budget-exhausted", "pass", "unchecked"]
"""The gravest first."""
SUCCESSES: tuple[Verdict, ...] = ("pass", "unchecked")
SCRIPTED_REMARK = " (scripted replay, no model was called)"


class Tokens(Struct):
    input: int = 0
    """Apart from the cached ones."""
    cached: int = 0
    output: int = 0


class Totals(Struct, kw_only=True):
    version: int = VERSION
    verdict: Verdict
    checks: list[Checked] = []
    rounds: int = 0
    tool_calls: list[RecordedCall] = []
    tokens: Tokens = field(default_factory=Tokens)
    cost: float = 0.0
    seconds: float = 0.0
    model: str = ""
    left_machine: bool = False
    """Any text, not only the archive's, was sent to a model that is not on this machine."""


class TaskResult(Totals, kw_only=True):
    task: str
    group: str = ""
    held_out: bool
    withheld: list[str] = []
    reply: str = ""
    problem: str = ""


class ArmResult(Struct):
    name: str
    passed: int
    tasks: list[TaskResult]


class EvalResult(Totals, kw_only=True):
    arms: list[ArmResult]


def verdict_lines(result: TaskResult) -> list[str]:
    """A title, and a line for each check."""
    marked = [f"{'✓' if check.ok else '✗'} {check.title}" for check in result.checks]
    title = f"{'  '.join(marked) or 'No checks'} — {result.verdict.upper()}"
    details = (f"{mark} — {c.detail}" for mark, c in zip(marked, result.checks, strict=True))
    title += SCRIPTED_REMARK * (result.model == SCRIPTED)
    return [title, *details, *[result.problem] * bool(result.problem)]
