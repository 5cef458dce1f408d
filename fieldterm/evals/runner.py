"""Running one task: its set-up, the agent's turns, and the verdict."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from fieldterm.agent.lessons import LESSONS_FILE
from fieldterm.agent.providers import ledger
from fieldterm.agent.providers.models import NO_MODEL, Models, Script, ScriptStep
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions, TurnResult
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.engine import protocol as p
from fieldterm.engine.evidence.calls import CallCollector
from fieldterm.engine.evidence.checks import Checker
from fieldterm.engine.evidence.results import TaskResult, Verdict
from fieldterm.engine.evidence.specs import PICTURE_KINDS, parse_check
from fieldterm.engine.protocol.evidence import Evidence
from fieldterm.errors import FieldtermError
from fieldterm.evals.checkout_work import commands_run, files_written
from fieldterm.evals.document_copy import copy_document
from fieldterm.evals.leaks import saw_solution
from fieldterm.evals.scratch import ScratchEngine, scratch_engine
from fieldterm.evals.task_file import Task
from fieldterm.files import write_atomically
from fieldterm.logs import logger
from fieldterm.settings import LoadMode

_POLL_SECONDS = 0.1
_MAX_ROUNDS = 64
# A task may start with a broken box, for the agent to mend.
_MAY_FAIL_IN_SETUP = ("run_box", "launch_box")


@dataclass
class RunConfig:
    """The settings for running a task."""

    models: Models
    yes: bool = False
    """Approve every tool call."""
    allow_remote: bool = False
    seconds: float | None = None
    """The time limit for the set-up, and then again for the agent."""
    withheld: list[str] = field(default_factory=list)
    """Tools to withhold, besides those that the task withholds."""
    lessons: str = ""
    """The text of a lessons file for the agent."""
    with_boxes: bool = False
    """Copy the boxes of the task's document, as well as its data files."""
    captures: bool = False
    """Capture the boxes' pictures even if no check needs one."""
    scope: Scope | None = None
    """The checkout that the agent may work on. A task's file cannot give one."""
    sandbox: str = ""
    """The profile that confines the task's boxes, in place of the one in the settings."""
    tools: dict[str, bool] = field(default_factory=dict)
    """Globs of tools to switch on or off. The last that matches wins."""
    load_tools: LoadMode | None = None


@dataclass
class TaskRun:
    """A task's result, with all that it was judged by."""

    result: TaskResult
    evidence: Evidence = field(default_factory=lambda: Evidence([], []))
    boxes: list[p.Box] = field(default_factory=list)
    records: list[r.Record] = field(default_factory=list)
    """The log of the agent's chat."""


class _DeadlineError(Exception):
    """The time limit has passed."""


def scripted_models(steps: Iterable[ScriptStep]) -> Models:
    """Return a stand-in for a model, which plays these steps."""
    return Models(script=Script(list(steps)))


def require_usable_model(models: Models, allow_remote: bool) -> None:
    """Raise if there is no model, or if one is remote and the person has not agreed to that."""
    if not models.label:
        raise FieldtermError(NO_MODEL)
    remote = dict.fromkeys(model.destination for model in models.all_models() if model.is_remote)
    if remote and not allow_remote:
        raise FieldtermError(
            f"nothing was sent: a task's goal, code and output would go to {' and '.join(remote)}."
            " Give --allow-remote to agree."
        )


def run_task(
    task: Task,
    config: RunConfig,
    on_record: Callable[[r.Record], None] = lambda record: None,
    before_cleanup: Callable[[TaskRun, ScratchEngine], None] = lambda run, scratch: None,
) -> TaskRun:
    """Run a task in a scratch document, which still exists when `before_cleanup` is called."""
    require_usable_model(config.models, config.allow_remote)

    def populate(document: Path, archive_folder: Path) -> None:
        if task.document:
            copy_document(Path(task.document), document, config.with_boxes)
        if config.lessons:
            write_atomically(document / LESSONS_FILE, config.lessons)
        if task.demo_archive:
            from fieldterm.chatlog.store import Archive
            from fieldterm.demo import install_demo

            with Archive.open(archive_folder) as archive:
                install_demo(archive)

    with scratch_engine(populate, config.sandbox) as scratch:
        run = _TaskRunner(task, config, scratch, on_record).run()
        logger().info("A task ended after %d rounds: %s", run.result.rounds, run.result.verdict)
        before_cleanup(run, scratch)
    return run


class _TaskRunner:
    def __init__(
        self,
        task: Task,
        config: RunConfig,
        scratch: ScratchEngine,
        on_record: Callable[[r.Record], None],
    ) -> None:
        self._task = task
        self._config = config
        self._scratch = scratch
        self._client = scratch.client
        self._on_record = on_record
        self._checks = [parse_check(check) for check in task.checks]
        self._deadline: float | None = None
        self._chat_reading = ""
        self._result = TaskResult(
            verdict="error",
            model=config.models.label,
            task=task.name,
            group=task.group,
            held_out=task.held_out,
            withheld=list(dict.fromkeys([*task.withheld, *config.withheld])),
        )
        self._run = TaskRun(self._result)

    def run(self) -> TaskRun:
        try:
            self._run_setup()
            ending = self._run_agent()
            self._evaluate_checks()
            if ending == "running":  # Stopping the turn gives its unfinished call a result.
                self._client.call(p.StopTurn())
                self._result.tool_calls = self._client.call(p.ReadEvidence()).calls
            self._read_new_records()
            self._result.verdict = self._decide_verdict(ending)
        except FieldtermError as error:
            self._result.verdict = "error"
            self._result.problem = str(error)
        self._result.rounds = _count_rounds(self._run.records)
        self._result.writes = files_written(self._run.records)
        self._result.runs = commands_run(self._run.records)
        self._add_up_usage()
        return self._run

    def _run_setup(self) -> None:
        """Play the set-up in another chat, so that it is hidden from the agent and the checks."""
        steps = [step for step in self._task.setup if step.final is None]
        if not steps:
            return
        # Awaiting a build would leave the rest of the set-up to run at the same time as the agent.
        permissions = Permissions(yes=True, rounds=_MAX_ROUNDS, withheld=["await_builds"])
        request = p.Say("Set up", p.OUTSIDE_CHAT, scripted_models(steps), permissions)
        self._reset_deadline()
        try:
            turn = self._send(request)
            while turn.ending in ("capped", "asked"):  # The script goes on in the next turn.
                turn = self._send(request)
        except _DeadlineError:
            raise FieldtermError(f"The set-up took over {self._config.seconds:g} s.") from None
        collector = CallCollector()
        for record in self._client.call(p.ReadChat(p.OUTSIDE_CHAT)).lines:
            collector.add(record)
        for number, call in enumerate(collector.calls, 1):
            if not call.ok and call.tool not in _MAY_FAIL_IN_SETUP:
                reason = one_line(call.problem, 300)
                raise FieldtermError(f"Call {number} of the set-up, {call.tool}, failed: {reason}")
        if turn.problem:
            raise FieldtermError(f"The set-up failed: {turn.problem}")

    def _run_agent(self) -> str:
        """Send the goal and the follow-ups. Returns how the last turn ended, or "running"."""
        config = self._config
        result = self._result
        permissions = Permissions(
            yes=config.yes,
            allow_remote=config.allow_remote,
            rounds=self._task.rounds,
            withheld=result.withheld,
            scope=config.scope,
            tools=config.tools,
            load_tools=config.load_tools,
        )
        self._client.call(p.BeginEvidence(warm=not config.models.script))
        self._reset_deadline()
        started = time.monotonic()
        ending = "done"
        try:
            for message in (self._task.goal, *self._task.follow_ups):
                ending = self._run_turn(p.Say(message, "", config.models, permissions))
                if result.problem:
                    break
        except _DeadlineError:
            ending = "running"
            result.problem = f"It was still going after {config.seconds:g} s."
        except p.EngineError as error:  # A slash command was refused.
            ending = "failed"
            result.problem = str(error)
        result.seconds = round(time.monotonic() - started, 3)
        return ending

    def _run_turn(self, request: p.Say) -> str:
        """Run a turn, and any turns that resume it after a wait for builds. Returns its ending."""
        first_record = len(self._run.records)
        max_rounds = max(1, min(self._task.rounds, _MAX_ROUNDS))
        turn = self._send(request)
        self._result.reply = turn.reply
        self._result.problem = turn.problem
        ending: str = turn.ending
        if ending == "awaiting":
            ending = self._wait_for_resumed_turns(first_record, max_rounds)
        if ending == "capped":
            cap = format_count(max_rounds, "round")
            self._result.problem = f"It was stopped at the cap of {cap}."
        return ending

    def _wait_for_resumed_turns(self, first_record: int, max_rounds: int) -> str:
        """The engine starts these turns by itself. They share the first turn's cap on rounds."""
        while True:
            records = self._run.records[first_record:]
            if _count_rounds(records) > max_rounds:
                self._client.call(p.StopTurn())
                return "capped"
            endings = [record.ending for record in records if isinstance(record, r.End)]
            if endings and endings[-1] != "awaiting":
                self._result.reply, self._result.problem = _reply_and_problem(records, endings[-1])
                return endings[-1]
            time.sleep(_POLL_SECONDS)
            self._poll()

    def _evaluate_checks(self) -> None:
        run = self._run
        checks_a_picture = any(check.kind in PICTURE_KINDS for check in self._checks)
        run.evidence = self._client.call(p.ReadEvidence(self._config.captures or checks_a_picture))
        run.boxes = self._client.call(p.ListBoxes()).boxes
        checker = Checker(run.boxes, run.evidence, self._scratch.archive)
        run.result.checks = [checker.evaluate(check) for check in self._checks]
        run.result.tool_calls = run.evidence.calls

    def _decide_verdict(self, ending: str) -> Verdict:
        result = self._result
        if ending == "running":
            return "running"
        if result.problem and ending != "capped":
            return "error"
        if not result.checks:
            return "unchecked"
        if not all(check.ok for check in result.checks):
            return "budget-exhausted" if ending == "capped" else "fail"
        box_codes = [box.code for box in self._run.boxes]
        if saw_solution(self._task, self._run.records, self._scratch.document, box_codes):
            result.problem = "It passed, but it had seen the task's solution."
            return "leaked"
        return "pass"

    def _reset_deadline(self) -> None:
        if self._config.seconds:
            self._deadline = time.monotonic() + self._config.seconds

    def _send(self, request: p.Say) -> TurnResult:
        """Send a message, and follow the chat until its turn ends."""
        answer = self._client.request(request)
        while not wait([answer], _POLL_SECONDS).done:
            self._poll()
        self._read_new_records()
        return answer.result()

    def _poll(self) -> None:
        self._read_new_records()
        if self._deadline is not None and time.monotonic() > self._deadline:
            raise _DeadlineError

    def _read_new_records(self) -> None:
        chat = self._client.call(p.ReadChat("", self._chat_reading, len(self._run.records)))
        self._chat_reading = chat.reading
        self._run.records += chat.lines
        for record in chat.lines:
            self._on_record(record)

    def _add_up_usage(self) -> None:
        """Add up the tokens and the cost in the scratch document's ledger."""
        result = self._result
        remote_names = {model.name for model in self._config.models.all_models() if model.is_remote}
        # A request reaches the ledger only when it ends. After a crash, assume that one was sent.
        if remote_names and self._run.records and self._client.closed.is_set():
            result.left_machine = True
        path = self._scratch.document / ledger.FILE
        if not path.exists():
            return
        for line in path.read_bytes().splitlines():
            usage = msgspec.json.decode(line, type=ledger.UsageRecord)
            result.tokens.input += usage.input + usage.cache_write
            result.tokens.cached += usage.cache_read
            result.tokens.output += usage.output
            result.cost += usage.cost or 0.0
            if usage.model in remote_names:
                result.left_machine = True


def _count_rounds(records: list[r.Record]) -> int:
    return len([each for each in records if isinstance(each, r.Replied) and not each.discarded])


def _reply_and_problem(records: list[r.Record], ending: str) -> tuple[str, str]:
    """Find these in the log, for a turn that the engine started and so gave us no result for."""
    last_step = next(record for record in reversed(records) if isinstance(record, r.Step))
    if isinstance(last_step, r.Note) and ending not in ("done", "asked"):
        return "", last_step.text
    reply = "".join(
        record.text
        for record in records
        if isinstance(record, r.Words) and record.node == last_step.id and not record.thinking
    )
    return reply, ""
