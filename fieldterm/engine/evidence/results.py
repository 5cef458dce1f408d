"""The results of tasks and evals. Their fields are the keys of `task --json` and `eval --json`."""

from typing import Literal

from msgspec import Struct, field

from fieldterm.engine.protocol.evidence import RecordedCall

VERSION = 1
Verdict = Literal["error", "leaked", "running", "fail", "budget-exhausted", "pass", "unchecked"]
"""The verdicts, from worst to best."""


class CheckResult(Struct):
    spec: str
    kind: str
    title: str
    ok: bool
    detail: str
    """What was found, in words."""


class Tokens(Struct):
    input: int = 0
    """The input tokens that were not read from a cache."""
    cached: int = 0
    output: int = 0


class Totals(Struct, kw_only=True):
    """The fields that a task's result and an eval's result share."""

    version: int = VERSION
    verdict: Verdict
    checks: list[CheckResult] = []
    rounds: int = 0
    tool_calls: list[RecordedCall] = []
    tokens: Tokens = field(default_factory=Tokens)
    cost: float = 0.0
    seconds: float = 0.0
    model: str = ""
    left_machine: bool = False
    """Whether any text, not only the archive's, was sent to a model on another machine."""

    @property
    def succeeded(self) -> bool:
        return self.verdict in ("pass", "unchecked")


class CommandRun(Struct):
    command: str
    ok: bool
    exit_code: int | None = None
    """None for a command that a program ran, or that was sent to the background."""


class TaskResult(Totals, kw_only=True):
    task: str
    group: str = ""
    held_out: bool
    withheld: list[str] = []
    reply: str = ""
    problem: str = ""
    writes: list[str] = []
    """The path of each write in the checkout, in order."""
    runs: list[CommandRun] = []


class ArmResult(Struct):
    name: str
    passed: int
    tasks: list[TaskResult]


class EvalResult(Totals, kw_only=True):
    arms: list[ArmResult]
