"""Runs the tasks that boxes give the agent with `ask_agent`."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from fieldterm.agent.conversation import Conversation
from fieldterm.agent.provenance import mark_box
from fieldterm.agent.providers.models import (
    NO_MODEL,
    Models,
    Script,
    ScriptStep,
    choose_models,
    read_script,
)
from fieldterm.agent.types import Permissions, TurnResult
from fieldterm.engine.evidence.checks import Checker
from fieldterm.engine.evidence.format import format_verdict
from fieldterm.engine.evidence.recorder import EvidenceRecorder
from fieldterm.engine.evidence.results import CheckResult, TaskResult, Verdict
from fieldterm.engine.evidence.specs import PICTURE_KINDS, Check, parse_check
from fieldterm.engine.operations import Operations
from fieldterm.engine.provenance import reads_archive
from fieldterm.engine.tools.builds import AWAIT_BUILDS
from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import data_folder
from fieldterm.notebook.locations import DEMO_ARCHIVE_VARIABLE
from fieldterm.notebook.runs.kernel_lock import REQUESTER
from fieldterm.settings import load_settings

_NOT_REPORTED = ("version", "task", "group", "held_out", "withheld", "writes", "runs")
_NOT_MEASURED = ("tokens", "cost", "left_machine")


class _Task(Struct):
    """What kernel/asking.py sends. It has no way to give an approval."""

    id: str
    box: str
    goal: Annotated[str, Meta(pattern=r"\S")]
    checks: list[str | Check]
    rounds: Annotated[int, Meta(ge=1, le=64)]
    script: str | list[ScriptStep] | None
    chat: str | None


class BoxTasks:
    """`is_watched` says whether an app could ask a person."""

    def __init__(
        self,
        operations: Operations,
        chat_for: Callable[[str], Conversation],
        is_watched: Callable[[], bool],
    ) -> None:
        self._operations = operations
        self._document = operations.document
        self._chat_for = chat_for
        self._is_watched = is_watched
        self._running: dict[str, asyncio.Task[Any]] = {}
        self._one_at_a_time = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._recorders: list[EvidenceRecorder] = []

    def on_chat_changed(self) -> None:
        for recorder in self._recorders:
            recorder.on_chat_changed()

    def cancel(self, task_id: str) -> None:
        if running := self._running.get(task_id):
            running.cancel()

    async def ask(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            task = msgspec.convert(arguments, _Task)
        except msgspec.ValidationError as error:
            raise FieldtermError(f"ask_agent was given a bad argument: {error}") from None
        self._running[task.id] = running = asyncio.create_task(self._run_with_kernel(task))
        await asyncio.wait([running])
        del self._running[task.id]
        if running.cancelled():
            raise FieldtermError("The agent's turn was stopped.")
        fields = msgspec.to_builtins(running.result())
        return {key: fields[key] for key in fields if key not in _NOT_REPORTED + _NOT_MEASURED}

    async def _run_with_kernel(self, task: _Task) -> TaskResult:
        async with self._one_at_a_time[task.box]:
            return await self._operations.runner.lend_kernel(task.box, lambda: self._run(task))

    async def _run(self, task: _Task) -> TaskResult:
        chat = self._chat_for(task.box if task.chat is None else task.chat)
        from_archive = reads_archive(self._document, [task.box])
        try:
            checks = [parse_check(check) for check in task.checks]
            models = self._models(task, chat)
        except (FieldtermError, OSError) as error:
            await chat.record_unstarted(task.goal, describe(error), from_archive)
            raise

        REQUESTER.set(chat.session.key)
        permissions = Permissions(
            attended=self._is_watched(), rounds=task.rounds, withheld=[AWAIT_BUILDS]
        )
        started = time.monotonic()
        recorder = EvidenceRecorder(self._operations, chat)
        self._recorders.append(recorder)
        try:
            turn = await chat.say_for_box(task.goal, models, permissions, from_archive)
            evidence = await recorder.collect(any(check.kind in PICTURE_KINDS for check in checks))
        finally:
            self._recorders.remove(recorder)
        tree = chat.log.tree
        if any(entry.holds_archive_text for entry in tree.path_to(tree.head)):
            mark_box(self._document.folder, task.box)  # The box may show the reply.

        archive = Path(os.environ.get(DEMO_ARCHIVE_VARIABLE) or data_folder())
        checker = Checker(self._operations.workspace().boxes, evidence, archive)
        findings = [await asyncio.to_thread(checker.evaluate, check) for check in checks]
        result = TaskResult(
            verdict=_verdict(turn, findings),
            checks=findings,
            rounds=turn.rounds,
            tool_calls=evidence.calls,
            seconds=round(time.monotonic() - started, 3),
            model=models.label,
            task="",
            held_out=False,
            reply=turn.reply,
            problem=turn.problem,
        )
        await chat.add_note(format_verdict(result))
        return result

    def _models(self, task: _Task, chat: Conversation) -> Models:
        """Prefer the models that the person last used here, which a flag may have chosen."""
        if isinstance(task.script, str):
            return Models(script=read_script(Path(task.script)))
        if task.script is not None:
            if any(step.final is None and not step.tool for step in task.script):
                raise FieldtermError("A step of the script has neither `tool` nor `final`.")
            return Models(script=Script(task.script))
        for used in (chat.models, self._chat_for("").models):
            if used.main and not used.script:
                return used
        models = choose_models(load_settings())
        if not models.label:
            raise FieldtermError(NO_MODEL)
        return models


def _verdict(turn: TurnResult, checks: list[CheckResult]) -> Verdict:
    if turn.ending not in ("done", "asked", "capped"):
        return "error"
    if not checks:
        return "unchecked"
    if all(check.ok for check in checks):
        return "pass"
    return "budget-exhausted" if turn.ending == "capped" else "fail"
