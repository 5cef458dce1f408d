"""Starting, monitoring, cancelling and pruning attempts."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import msgspec
from msgspec.structs import replace

from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import make_private
from fieldterm.logs import logger
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.runs.runner import Runner
from fieldterm.studies.graph import BuildGraph
from fieldterm.studies.history import INTERRUPTED_MESSAGE, AttemptHistory
from fieldterm.studies.plans import Plan, try_hash_inputs
from fieldterm.studies.process import BuildProcess
from fieldterm.studies.types import Attempt, AttemptDetails, AttemptState, PruneResult, Stage

_SAVE_PROGRESS_SECONDS = 2
_WAIT_FOR_KERNEL_SECONDS = 30


@dataclass
class _RunningBuild:
    process: BuildProcess
    monitor: asyncio.Task[None]
    stopped_with: tuple[AttemptState, str] | None = None
    """The state and the message to record, if we stopped the process."""


class Builds:
    """A document's builds. An attempt is named by its id, or by its stage for the latest."""

    def __init__(
        self,
        document: Document,
        runner: Runner,
        secrets: KnownSecrets,
        *,
        get_plans: Callable[[], dict[str, Plan]],
        on_change: Callable[[], None],
        on_progress: Callable[[], None],
        announce: Callable[[str], None],
    ) -> None:
        self._document = document
        self._runner = runner
        self._secrets = secrets
        self._get_plans = get_plans
        self._on_change = on_change
        self._on_progress = on_progress
        self._announce = announce
        self._running: dict[str, _RunningBuild] = {}
        self._progress_saved_at: dict[str, float] = {}
        self._lock = asyncio.Lock()
        """Held while starting or pruning, since both act on a graph that must stay true."""

    @cached_property
    def history(self) -> AttemptHistory:
        return AttemptHistory(self._document.folder, self._announce)

    @property
    def running(self) -> list[Attempt]:
        return [self.history.attempts[attempt_id] for attempt_id in self._running]

    @property
    def sessions(self) -> list[int]:
        """The operating system's session id for each running attempt."""
        return [build.process.group for build in self._running.values()]

    async def stages(self) -> list[Stage]:
        """List the stages for a client: with the names of boxes, and without results."""
        graph = await self._graph()
        for stage in graph.stages.values():
            box = self._document.boxes.get(stage.box)
            stage.box = box.name if box else ""
            stage.attempts = [replace(attempt, result=None) for attempt in stage.attempts]
        return list(graph.stages.values())

    async def inspect(self, name: str) -> AttemptDetails:
        attempt = self.history.find(name)
        graph = await self._graph()
        return AttemptDetails(
            attempt=attempt,
            is_current=graph.stages[attempt.stage].current == attempt.id,
            folder="" if attempt.pruned else str(self.history.folder(attempt.id)),
            files=self.history.list_files(attempt),
            log=self.history.read_log_tail(attempt),
        )

    async def start(self, stage: str, fingerprint: str, who: str) -> Attempt:
        """Start an attempt. If `fingerprint` is not empty, it must still be the stage's."""
        await self.ensure_box_has_run(stage)
        # A caller that gives up after the fork must not leave a process with no record.
        return await asyncio.shield(self._start(stage, fingerprint, who))

    async def ensure_box_has_run(self, stage: str) -> None:
        """Run the box that declares a stage, unless the kernel already has its present recipe."""
        runner = self._runner
        box = self._document.boxes[self._find_plan(stage).box]
        if runner.stale(box) or not runner.registrations.find(box.id, stage):
            outcome = await runner.run(box.id, launch=runner.state(box.id) == "live")
            if outcome.reason:
                raise FieldtermError(f"{stage} was not started: '{box.name}' {outcome.reason}")

    async def wait(self, names: list[str], seconds: float | None) -> list[Attempt]:
        """Return these attempts once they have all ended, or the time has passed."""
        attempts = [self.history.find(name) for name in names]
        monitors = [self._running[each.id].monitor for each in attempts if each.id in self._running]
        if monitors:
            await asyncio.wait(monitors, timeout=seconds)
        return attempts

    async def cancel(self, name: str, who: str) -> Attempt:
        attempt = self.history.find(name)
        if attempt.id not in self._running:
            verb = "has" if attempt.state in ("succeeded", "failed") else "has been"
            raise FieldtermError(f"{attempt.id} is not running: it {verb} {attempt.state}.")
        await self._stop([attempt.id], "cancelled", f"Cancelled by {who}.")
        return attempt

    async def close(self) -> None:
        await self._stop(list(self._running), "interrupted", INTERRUPTED_MESSAGE)

    def pin(self, name: str, pinned: bool) -> Attempt:
        attempt = self.history.find(name)
        if attempt.pruned:
            raise FieldtermError(f"{attempt.id} has been pruned.")
        attempt.pinned = pinned
        self.history.save(attempt)
        self._on_change()
        return attempt

    async def prune(self, study: str, apply: bool, only: list[str] | None = None) -> PruneResult:
        """Find the attempts that are no longer needed, and with `apply` remove their files.

        An empty `study` means all studies. If `only` is given, no other attempt is removed.
        """
        history = self.history
        async with self._lock:
            stages = (await self._graph()).stages
            if study and not any(name.startswith(f"{study}.") for name in stages):
                raise FieldtermError(f"There is no study '{study[:80]}'.")
            current_ids = {stage.current for stage in stages.values()}
            reasons = _reasons_to_keep(history.attempts, current_ids)
            kept = {}
            unneeded = []
            for attempt in history.attempts.values():
                if attempt.pruned or (study and attempt.study != study):
                    continue
                if attempt.id in reasons:
                    kept[attempt.id] = reasons[attempt.id]
                elif only is None or attempt.id in only:
                    unneeded.append(attempt)
            if apply:
                # They are marked first, so that a half-removed folder is never used.
                for attempt in unneeded:
                    attempt.pruned = True
                    history.save(attempt)
            size = await asyncio.to_thread(sum, map(history.size_on_disk, unneeded))
            if apply:
                for attempt in unneeded:
                    await asyncio.to_thread(history.remove_files, attempt)
        self._on_change()
        return PruneResult(apply, [attempt.id for attempt in unneeded], size, kept)

    async def _graph(self) -> BuildGraph:
        plans = self._get_plans()
        inputs = await asyncio.to_thread(
            lambda: {name: try_hash_inputs(plan) for name, plan in plans.items()}
        )
        return BuildGraph(plans, inputs, self.history)

    def _find_plan(self, stage: str) -> Plan:
        plans = self._get_plans()
        if stage in plans:
            return plans[stage]
        hint = f"There are {', '.join(plans)}." if plans else "Run a box that declares one."
        raise FieldtermError(f"There is no stage '{stage[:80]}'. {hint}")

    async def _start(self, name: str, fingerprint: str, who: str) -> Attempt:
        async with self._lock:
            plan = self._find_plan(name)
            graph = await self._graph()
            stage = graph.stages[name]
            if stage.blocked:
                raise FieldtermError(f"{name} was not started: {stage.blocked}.")
            if fingerprint and fingerprint != stage.fingerprint:
                raise FieldtermError(
                    f"{name} was not started: its fingerprint is now {stage.fingerprint}, not"
                    f" {fingerprint[:40]}. Something that it is built from has changed."
                )
            attempt = Attempt(
                id=self.history.new_id(name),
                fingerprint=stage.fingerprint,
                started=time.time(),
                who=who,
                version=plan.version,
                inputs=graph.input_hashes(name),
                needs=graph.current_dependencies(name),
            )
            self.history.save(attempt)
            try:
                process = await self._launch(plan, attempt)
            except (FieldtermError, OSError) as error:
                self._finish(attempt, "failed", f"It could not start: {describe(error)}")
                raise FieldtermError(f"{attempt.id}: {attempt.message}") from None
            monitor = asyncio.create_task(self._monitor(plan, attempt, process))
            self._running[attempt.id] = _RunningBuild(process, monitor)
        logger().info("A build started; %d running", len(self._running))
        self._on_change()
        return attempt

    async def _launch(self, plan: Plan, attempt: Attempt) -> BuildProcess:
        runner = self._runner
        folder = make_private(self.history.folder(attempt.id))
        request = {
            "id": attempt.id,
            "folder": str(folder),
            "needs": self._describe_dependencies(attempt),
            **plan.prepare(attempt, folder),
        }

        async def fork(socket: str) -> int:
            registration = runner.registrations.find(plan.box, plan.name)
            if registration is None:
                raise FieldtermError("its box has stopped")
            return await runner.kernel.fork_build(registration, request | {"socket": socket})

        async def fork_when_kernel_is_free(socket: str) -> int:
            return await runner.run_exclusively(partial(fork, socket), _WAIT_FOR_KERNEL_SECONDS)

        on_progress = partial(self._record_progress, attempt)
        process = BuildProcess(self.history.log_path(attempt.id), self._secrets, on_progress)
        await process.start(self._document.folder, fork_when_kernel_is_free)
        return process

    def _describe_dependencies(self, attempt: Attempt) -> dict[str, Any]:
        """Return the recipe's `build.needs`, where a stage of the same study has its short name."""
        return {
            stage.removeprefix(f"{attempt.study}."): {
                "id": attempt_id,
                "folder": str(self.history.folder(attempt_id)),
                "result": self.history.attempts[attempt_id].result,
            }
            for stage, attempt_id in attempt.needs.items()
        }

    def _record_progress(self, attempt: Attempt, fraction: float | None, message: str) -> None:
        attempt.progress = fraction
        attempt.message = message
        now = time.monotonic()
        if now - self._progress_saved_at.get(attempt.id, 0.0) > _SAVE_PROGRESS_SECONDS:
            self._progress_saved_at[attempt.id] = now
            self._save_or_announce(attempt)
        self._on_progress()

    async def _monitor(self, plan: Plan, attempt: Attempt, process: BuildProcess) -> None:
        """Wait for an attempt's process to end, and record the outcome."""
        state: AttemptState = "failed"
        message = "Its outcome could not be read."
        try:
            outcome = await process.wait()
            if stopped_with := self._running[attempt.id].stopped_with:
                state, message = stopped_with
                return
            attempt.result = msgspec.json.decode(self._secrets.hide(outcome.get("result", "null")))
            attempt.message = self._secrets.hide(outcome.get("message", ""))
            if outcome["state"] == "succeeded":
                inputs_now = await asyncio.to_thread(try_hash_inputs, plan)
                attempt.inputs_moved = inputs_now != attempt.inputs
                attempt.progress = 1.0
                plan.on_success(attempt)
            state = outcome["state"]
            message = attempt.message
        finally:
            del self._running[attempt.id]
            self._finish(attempt, state, message)

    def _finish(self, attempt: Attempt, state: AttemptState, message: str) -> None:
        attempt.state = state
        attempt.message = message
        attempt.ended = time.time()
        self._progress_saved_at.pop(attempt.id, None)
        self._save_or_announce(attempt)
        logger().info("A build ended after %.1f s: %s", attempt.ended - attempt.started, state)
        self._on_change()

    def _save_or_announce(self, attempt: Attempt) -> None:
        try:
            if self._document.folder.is_dir():  # Saving must not bring back a deleted document.
                self.history.save(attempt)
        except (FieldtermError, OSError) as error:
            logger().exception("The record of a build was not saved")
            self._announce(f"The record of {attempt.id} was not saved: {describe(error)}")

    async def _stop(self, attempt_ids: list[str], state: AttemptState, message: str) -> None:
        builds = [self._running[attempt_id] for attempt_id in attempt_ids]
        for build in builds:
            if build.stopped_with is None:
                build.stopped_with = state, message
            build.process.stop()
        if builds:
            await asyncio.wait([build.monitor for build in builds])


def _reasons_to_keep(attempts: dict[str, Attempt], current_ids: set[str]) -> dict[str, str]:
    """Return the reason for each attempt that must not be pruned, by its id."""
    reasons = {}
    for attempt in attempts.values():
        if attempt.state == "running":
            reasons[attempt.id] = "running"
        elif attempt.id in current_ids:
            reasons[attempt.id] = "current"
        elif attempt.pinned:
            reasons[attempt.id] = "pinned"
    queue = list(reasons)
    for dependent in queue:  # It grows as dependencies are found.
        for dependency in attempts[dependent].needs.values():
            if dependency in attempts and dependency not in reasons:
                reasons[dependency] = f"{dependent} depends on it"
                queue.append(dependency)
    return reasons
