"""Starting, following, cancelling and pruning attempts."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import make_private
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.runs.runner import Runner
from fieldterm.studies.history import CUT_OFF, AttemptHistory
from fieldterm.studies.plans import BuildGraph, Plan
from fieldterm.studies.process import BuildProcess

_SAVE_PROGRESS_SECONDS = 2
_KERNEL_PATIENCE = 30


@dataclass
class _Job:
    process: BuildProcess
    following: asyncio.Task[None]
    halted: tuple[p.AttemptState, str] | None = None


class Builds:
    def __init__(
        self,
        document: Document,
        runner: Runner,
        secrets: KnownSecrets,
        plans: Callable[[], dict[str, Plan]],
        on_change: Callable[[bool], None],
        announce: Callable[[str], None],
    ) -> None:
        """`on_change` is told whether it is more than progress."""
        self._document, self._runner, self._secrets = document, runner, secrets
        self._plans, self._on_change, self._announce = plans, on_change, announce
        self._jobs: dict[str, _Job] = {}
        self._one_change = asyncio.Lock()
        self._saved_at = defaultdict[str, float](float)

    @cached_property
    def history(self) -> AttemptHistory:
        return AttemptHistory(self._document.folder, self._announce)

    @property
    def running(self) -> list[p.Attempt]:
        return [self.history.attempts[attempt] for attempt in self._jobs]

    @property
    def sessions(self) -> list[int]:
        return [job.process.group for job in self._jobs.values()]

    async def survey(self) -> BuildGraph:
        plans = self._plans()
        inputs = await asyncio.to_thread(lambda: {n: _inputs(plan) for n, plan in plans.items()})
        return BuildGraph(plans, inputs, self.history)

    async def stages(self) -> list[p.Stage]:
        boxes, stages = self._document.boxes, (await self.survey()).stages.values()
        for stage in stages:
            stage.box = boxes[stage.box].name if stage.box in boxes else ""
            stage.attempts = [replace(attempt, result=None) for attempt in stage.attempts]
        return list(stages)

    async def inspect(self, name: str) -> p.AttemptDetails:
        attempt, history = self.history.find(name), self.history
        is_current = (await self.survey()).stages[attempt.stage].current == attempt.id
        folder = str(history.folder(attempt.id)) * (not attempt.pruned)
        return p.AttemptDetails(
            attempt, is_current, folder, history.files(attempt), history.end_of_log(attempt)
        )

    async def start(self, name: str, fingerprint: str, who: str) -> p.Attempt:
        """Once it has forked, a caller who gives up must not leave it without a record."""
        await self.run_box_of(name)
        return await asyncio.shield(self._start(name, fingerprint, who))

    async def wait(self, names: list[str], seconds: float | None) -> list[p.Attempt]:
        attempts = [self.history.find(name) for name in names]
        if running := [self._jobs[a.id].following for a in attempts if a.id in self._jobs]:
            await asyncio.wait(running, timeout=seconds)
        return attempts

    async def cancel(self, name: str, who: str) -> p.Attempt:
        if (attempt := self.history.find(name)).id not in self._jobs:
            raise FieldtermError(f"{attempt.id} is not running: it has {_ended(attempt)}.")
        await self._halt([attempt.id], "cancelled", f"Cancelled by {who}.")
        return attempt

    async def close(self) -> None:
        await self._halt(list(self._jobs), "interrupted", CUT_OFF)

    def pin(self, name: str, pinned: bool) -> p.Attempt:
        if (attempt := self.history.find(name)).pruned:
            raise FieldtermError(f"{attempt.id} has been pruned.")
        attempt.pinned = pinned
        self.history.save(attempt)
        self._on_change(True)
        return attempt

    async def prune(self, study: str, apply: bool, only: list[str] | None = None) -> p.PruneResult:
        async with self._one_change:
            stages, history = (await self.survey()).stages, self.history
            if study and not any(name.startswith(f"{study}.") for name in stages):
                raise FieldtermError(f"There is no study '{study[:80]}'.")
            kept = _worth_keeping(history.attempts, {stage.current for stage in stages.values()})
            inside = [
                attempt
                for attempt in history.attempts.values()
                if not attempt.pruned and study in ("", attempt.id.partition(".")[0])
            ]
            removed = [a for a in inside if a.id not in kept and (only is None or a.id in only)]
            for attempt in removed if apply else ():  # First, so that half a folder is never used.
                attempt.pruned = True
                history.save(attempt)
            size = await asyncio.to_thread(sum, map(history.size, removed))
            for attempt in removed if apply else ():
                await asyncio.to_thread(history.remove_files, attempt)
        self._on_change(True)
        reasons = {attempt.id: kept[attempt.id] for attempt in inside if attempt.id in kept}
        return p.PruneResult(apply, [attempt.id for attempt in removed], size, reasons)

    def _plan(self, name: str) -> Plan:
        if plan := (plans := self._plans()).get(name):
            return plan
        known = f"There are {', '.join(plans)}." if plans else "Run a box that declares one."
        raise FieldtermError(f"There is no stage '{name[:80]}'. {known}")

    async def run_box_of(self, name: str) -> None:
        """Unless the kernel has the recipe as the box now gives it."""
        box, runner = self._document.boxes[self._plan(name).box], self._runner
        if runner.stale(box) or not runner.registrations.find(box.id, name):
            outcome = await runner.run(box.id, launch=runner.state(box.id) == "live")
            if outcome.reason:
                raise FieldtermError(f"{name} was not started: '{box.name}' {outcome.reason}")

    async def _start(self, name: str, fingerprint: str, who: str) -> p.Attempt:
        async with self._one_change:
            plan, survey = self._plan(name), await self.survey()
            stage, history = survey.stages[name], self.history
            if stage.blocked:
                raise FieldtermError(f"{name} was not started: {stage.blocked}.")
            if fingerprint not in ("", stage.fingerprint):
                raise FieldtermError(
                    f"{name} was not started: its fingerprint is now {stage.fingerprint}, not"
                    f" {fingerprint[:40]}. Something that it is built from has changed."
                )
            made_of = plan.version, survey.inputs(name), survey.needs(name)
            attempt = p.Attempt(history.new_id(name), stage.fingerprint, time.time(), who, *made_of)
            history.save(attempt)
            try:
                process = await self._launch(plan, attempt)
            except (FieldtermError, OSError) as error:
                self._finish(attempt, "failed", f"It could not start: {describe(error)}")
                raise FieldtermError(f"{attempt.id}: {attempt.message}") from None
            following = asyncio.create_task(self._follow(plan, attempt, process))
            self._jobs[attempt.id] = _Job(process, following)
        self._on_change(True)
        return attempt

    async def _launch(self, plan: Plan, attempt: p.Attempt) -> BuildProcess:
        def progressed(fraction: float | None, message: str) -> None:
            attempt.progress, attempt.message = fraction, message
            if time.monotonic() - self._saved_at[attempt.id] > _SAVE_PROGRESS_SECONDS:
                self._saved_at[attempt.id] = time.monotonic()
                self._save(attempt)
            self._on_change(False)

        async def fork(socket: str) -> int:
            if (registration := runner.registrations.find(plan.box, plan.name)) is None:
                raise FieldtermError("its box has stopped")
            return await runner.kernel.fork_build(registration, order | {"socket": socket})

        runner, folder = self._runner, make_private(self.history.folder(attempt.id))
        order = {"id": attempt.id, "folder": str(folder), "needs": self._needed(attempt)}
        order |= plan.prepare(attempt, folder)
        process = BuildProcess(self.history.log(attempt.id), self._secrets, progressed)
        await process.start(
            self._document.folder,
            lambda socket: runner.run_exclusively(lambda: fork(socket), _KERNEL_PATIENCE),
        )
        return process

    def _needed(self, attempt: p.Attempt) -> dict[str, Any]:
        """A stage of the same study goes by its short name."""
        study, history = attempt.id.partition(".")[0], self.history
        return {
            name.removeprefix(f"{study}."): {
                "id": used,
                "folder": str(history.folder(used)),
                "result": history.attempts[used].result,
            }
            for name, used in attempt.needs.items()
        }

    async def _follow(self, plan: Plan, attempt: p.Attempt, process: BuildProcess) -> None:
        state: p.AttemptState = "failed"
        message = "Its outcome could not be read."
        try:
            outcome = await process.outcome()
            if halted := self._jobs[attempt.id].halted:
                state, message = halted
                return
            attempt.result = msgspec.json.decode(self._secrets.hide(outcome.get("result", "null")))
            attempt.message = self._secrets.hide(outcome.get("message", ""))
            if outcome["state"] == "succeeded":
                attempt.inputs_moved = await asyncio.to_thread(_inputs, plan) != attempt.inputs
                attempt.progress = 1.0
                plan.conclude(attempt)
            state, message = outcome["state"], attempt.message
        finally:
            del self._jobs[attempt.id]
            self._finish(attempt, state, message)

    def _finish(self, attempt: p.Attempt, state: p.AttemptState, message: str) -> None:
        attempt.state, attempt.message, attempt.ended = state, message, time.time()
        self._saved_at.pop(attempt.id, None)
        self._save(attempt)
        self._on_change(True)

    def _save(self, attempt: p.Attempt) -> None:
        try:
            if self._document.folder.is_dir():
                self.history.save(attempt)
        except (FieldtermError, OSError) as error:
            self._announce(f"The record of {attempt.id} was not saved: {describe(error)}")

    async def _halt(self, attempts: list[str], state: p.AttemptState, why: str) -> None:
        for job in (jobs := [self._jobs[attempt] for attempt in attempts]):
            job.halted = job.halted or (state, why)
            job.process.stop()
        if jobs:
            await asyncio.wait([job.following for job in jobs])


def _inputs(plan: Plan) -> dict[str, str] | str:
    try:
        return plan.inputs()
    except FileNotFoundError as error:
        return f"its input {Path(error.filename).name} is missing ({error.filename})"
    except (FieldtermError, OSError, ValueError) as error:
        return describe(error).rstrip(".")


def _ended(attempt: p.Attempt) -> str:
    return attempt.state if attempt.state in ("succeeded", "failed") else f"been {attempt.state}"


def _worth_keeping(attempts: dict[str, p.Attempt], current: set[str]) -> dict[str, str]:
    kept = {}
    for attempt in attempts.values():
        reasons = {
            "running": attempt.state == "running",
            "current": attempt.id in current,
            "pinned": attempt.pinned,
        }
        if why := next((why for why, holds in reasons.items() if holds), ""):
            kept[attempt.id] = why
    for user in (users := list(kept)):
        for used in attempts[user].needs.values():
            if used in attempts and used not in kept:
                kept[used] = f"{user} depends on it"
                users.append(used)
    return kept
