"""Running one task: its set-up, the agent's turns, and the verdict."""

import time
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from fieldterm.agent.lessons import LESSONS_FILE
from fieldterm.agent.providers import ledger
from fieldterm.agent.providers.models import NO_MODEL, Models, Script
from fieldterm.agent.types import Permissions, TurnResult
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.engine import protocol as p
from fieldterm.engine.evidence.calls import CallList
from fieldterm.engine.protocol.evidence import Evidence
from fieldterm.errors import FieldtermError
from fieldterm.evals.checks import Judge
from fieldterm.evals.document_copy import borrow
from fieldterm.evals.leaks import saw_solution
from fieldterm.evals.results import TaskResult, Verdict
from fieldterm.evals.scratch import Scratch, scratch_engine
from fieldterm.evals.specs import PICTURE_KINDS, parse_check
from fieldterm.evals.task_file import Task
from fieldterm.files import write_atomically

_LOOK_SECONDS = 0.1
_MOST_ROUNDS = 64
_MAY_FAIL_IN_SET_UP = ("run_box", "launch_box")


@dataclass
class RunConfig:
    """How a task is run."""

    models: Models
    yes: bool = False
    allow_remote: bool = False
    seconds: float | None = None
    """How long the set-up may take, and then the agent."""
    withheld: list[str] = field(default_factory=list)
    """Besides the task's own."""
    lessons: str = ""
    with_boxes: bool = False
    """The task's document lends its boxes too."""
    captures: bool = False
    """Of pictures, even if no check needs one."""


@dataclass
class Run:
    result: TaskResult
    evidence: Evidence = field(default_factory=lambda: Evidence([], []))
    boxes: list[p.Box] = field(default_factory=list)
    lines: list[r.Record] = field(default_factory=list)
    """The log of the agent's chat."""


class _OutOfTimeError(Exception):
    pass


def refuse_unfit_model(models: Models, allow_remote: bool) -> None:
    if not models.label:
        raise FieldtermError(NO_MODEL)
    places = dict.fromkeys(model.destination for model in models.all_models() if model.is_remote)
    if places and not allow_remote:
        raise FieldtermError(
            f"nothing was sent: a task's goal, code and output would go to {' and '.join(places)}."
            " Give --allow-remote to agree."
        )


def run_task(
    task: Task,
    terms: RunConfig,
    on_line: Callable[[r.Record], None] = lambda line: None,
    before_removal: Callable[[Run, Scratch], None] = lambda run, scratch: None,
) -> Run:
    refuse_unfit_model(terms.models, terms.allow_remote)

    def furnish(document: Path, archive: Path) -> None:
        if task.document:
            borrow(Path(task.document), document, terms.with_boxes)
        if terms.lessons:
            write_atomically(document / LESSONS_FILE, terms.lessons)
        if task.demo_archive:
            from fieldterm.chatlog.store import Archive
            from fieldterm.demo import install_demo

            with Archive.open(archive) as opened:
                install_demo(opened)

    with scratch_engine(furnish) as scratch:
        run = _Runner(task, terms, scratch, on_line).run()
        before_removal(run, scratch)
    return run


class _Runner:
    def __init__(
        self, task: Task, terms: RunConfig, scratch: Scratch, on_line: Callable[[r.Record], None]
    ) -> None:
        self._task, self._terms, self._scratch, self._on_line = task, terms, scratch, on_line
        self._client, self._reading = scratch.client, ""
        self._checks = [parse_check(check) for check in task.checks]
        self._deadline: float | None = None
        self._result = TaskResult(
            verdict="error",
            model=terms.models.label,
            task=task.name,
            group=task.group,
            held_out=task.held_out,
            withheld=list(dict.fromkeys([*task.withheld, *terms.withheld])),
        )
        self._run = Run(self._result)

    def run(self) -> Run:
        try:
            self._set_up()
            self._work()
        except FieldtermError as error:
            self._result.verdict, self._result.problem = "error", str(error)
        self._result.rounds = _rounds_in(self._run.lines)
        self._add_up_charges()
        return self._run

    def _set_up(self) -> None:
        """In a chat of its own, so that it is neither shown to the agent nor put down to it."""
        if not (steps := [step for step in self._task.setup if step.final is None]):
            return
        models = Models(script=Script(list(steps)))
        # Awaiting would leave the rest of the set-up to run beside the agent.
        permissions = Permissions(yes=True, rounds=_MOST_ROUNDS, withheld=["await_builds"])
        request, calls = p.Say("Set up", p.OUTSIDE_CHAT, models, permissions), CallList()
        self._start_clock()
        try:
            while (report := self._say(request)).ending in ("capped", "asked"):
                continue
        except _OutOfTimeError:
            raise FieldtermError(f"The set-up took over {self._terms.seconds:g} s.") from None
        for line in self._client.call(p.ReadChat(p.OUTSIDE_CHAT)).lines:
            calls.take(line)
        for number, call in enumerate(calls.calls, 1):
            if not (call.ok or call.tool in _MAY_FAIL_IN_SET_UP):
                why = one_line(call.problem, 300)
                raise FieldtermError(f"Call {number} of the set-up, {call.tool}, failed: {why}")
        if report.problem:
            raise FieldtermError(f"The set-up failed: {report.problem}")

    def _work(self) -> None:
        task, terms, result = self._task, self._terms, self._result
        permissions = Permissions(
            False, terms.yes, terms.allow_remote, task.rounds, result.withheld
        )
        self._client.call(p.BeginEvidence(warm=not terms.models.script))
        started = self._start_clock()
        ending = "done"
        try:
            for text in (task.goal, *task.follow_ups):
                ending = self._turn(p.Say(text, "", terms.models, permissions))
                if result.problem:
                    break
        except _OutOfTimeError:
            ending, result.problem = "running", f"It was still going after {terms.seconds:g} s."
        except p.EngineError as error:  # A slash command was refused.
            ending, result.problem = "failed", str(error)
        result.seconds = round(time.monotonic() - started, 3)
        self._judge()
        if ending == "running":  # Stopping gives the call that was under way its result.
            self._client.call(p.StopTurn())
            result.tool_calls = self._client.call(p.ReadEvidence()).calls
        self._catch_up()
        result.verdict = self._verdict(ending)

    def _turn(self, request: p.Say) -> str:
        """With the turns that resume it after it has awaited builds, which share its cap."""
        result, start = self._result, len(self._run.lines)
        report = self._say(request)
        ending, result.reply, result.problem = report.ending, report.reply, report.problem
        cap = max(1, min(self._task.rounds, _MOST_ROUNDS))
        while ending == "awaiting":
            lines = self._run.lines[start:]
            ends = [line for line in lines if isinstance(line, r.End)]
            if _rounds_in(lines) > cap:
                self._client.call(p.StopTurn())
                ending = "capped"
            elif ends and (ending := ends[-1].ending) != "awaiting":
                result.reply, result.problem = _last_words(lines, ending)
            else:
                time.sleep(_LOOK_SECONDS)
                self._look()
        if ending == "capped":
            result.problem = f"It was stopped at the cap of {format_count(cap, 'round')}."
        return ending

    def _judge(self) -> None:
        run = self._run
        captures = self._terms.captures or any(c.kind in PICTURE_KINDS for c in self._checks)
        run.evidence = self._client.call(p.ReadEvidence(captures))
        run.boxes = self._client.call(p.ListBoxes()).boxes
        judge = Judge(run.boxes, run.evidence, self._scratch.archive)
        run.result.checks = [judge.checked(check) for check in self._checks]
        run.result.tool_calls = run.evidence.calls

    def _verdict(self, ending: str) -> Verdict:
        run, checks = self._run, self._result.checks
        if ending == "running":
            return "running"
        if run.result.problem and ending != "capped":
            return "error"
        if not checks:
            return "unchecked"
        if not all(check.ok for check in checks):
            return "budget-exhausted" if ending == "capped" else "fail"
        codes = [box.code for box in run.boxes]
        if saw_solution(self._task, run.lines, self._scratch.document, codes):
            run.result.problem = "It passed, but it had come upon the task's solution."
            return "leaked"
        return "pass"

    def _start_clock(self) -> float:
        now, seconds = time.monotonic(), self._terms.seconds
        self._deadline = seconds and now + seconds
        return now

    def _say(self, request: p.Say) -> TurnResult:
        answer = self._client.request(request)
        while not wait([answer], _LOOK_SECONDS).done:
            self._look()
        self._catch_up()
        return answer.result()

    def _look(self) -> None:
        self._catch_up()
        if self._deadline and time.monotonic() > self._deadline:
            raise _OutOfTimeError

    def _catch_up(self) -> None:
        state = self._client.call(p.ReadChat("", self._reading, len(self._run.lines)))
        self._reading = state.reading
        self._run.lines += state.lines
        for line in state.lines:
            self._on_line(line)

    def _add_up_charges(self) -> None:
        result, path = self._result, self._scratch.document / ledger.FILE
        remote = {model.name for model in self._terms.models.all_models() if model.is_remote}
        # A request that has begun is in the ledger only once it ends, which a crash prevents.
        result.left_machine = bool(remote and self._run.lines and self._client.closed.is_set())
        for line in path.read_bytes().splitlines() if path.exists() else ():
            charge = msgspec.json.decode(line, type=ledger.UsageRecord)
            result.tokens.input += charge.input + charge.cache_write
            result.tokens.cached += charge.cache_read
            result.tokens.output += charge.output
            result.cost += charge.cost
            result.left_machine |= charge.model in remote


def _rounds_in(lines: list[r.Record]) -> int:
    return sum(isinstance(line, r.Replied) and not line.discarded for line in lines)


def _last_words(lines: list[r.Record], ending: str) -> tuple[str, str]:
    """The reply and the problem of a turn that no request was answered with."""
    last = next(line for line in reversed(lines) if isinstance(line, r.Step))
    if isinstance(last, r.Note) and ending not in ("done", "asked"):
        return "", last.text
    words = (line for line in lines if isinstance(line, r.Words) and line.node == last.id)
    return "".join(line.text for line in words if not line.thinking), ""
