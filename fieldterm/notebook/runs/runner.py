"""Running boxes: ancestors first, one at a time, and what each box's state then is."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.graph import ancestors
from fieldterm.notebook.documents.storage import BoxRecord
from fieldterm.notebook.model import BoxState, Entry, Outcome, StaleReason
from fieldterm.notebook.runs.kernel_process import ExecuteRequest, KernelProcess
from fieldterm.notebook.runs.lineages import Lineage, lineages
from fieldterm.notebook.runs.output_store import OutputStore
from fieldterm.notebook.runs.registry import Registry

Result = TypeVar("Result")
_HOLDS_NAMES: tuple[BoxState, ...] = ("ok", "live", "stopped")


@dataclass(eq=False)
class _Job:
    box: str
    launch: bool
    width: int
    by_a_person: bool
    current: str = ""
    """The box that is executing for it: an ancestor, or the box itself."""
    halted: str = ""
    """Why it was told to stop."""
    interrupting: asyncio.Task[None] | None = None


class Runner:
    def __init__(
        self,
        document: Document,
        outputs: OutputStore,
        on_change: Callable[[], None],
        announce: Callable[[str], None],
        on_success: Callable[[str, bool], None],
    ) -> None:
        """`on_success` hears of each box that has run, and whether a person asked for that."""
        self._on_success = on_success
        self._document, self._outputs = document, outputs
        self._on_change, self._announce = on_change, announce
        self._jobs: dict[_Job, asyncio.Task[Outcome]] = {}
        self._unfinished_jobs = Counter[str]()
        """For each box, how many of its jobs are queued or running."""
        self._lineages: dict[str, Lineage] = {}
        self._lineages_boxes, self._lineages_generation = document.boxes, -1
        self._turn = asyncio.Lock()
        self._known: set[str] = set()
        self._python = document.python
        self.registrations = Registry()
        self.kernel = KernelProcess(
            document.folder,
            on_entry=outputs.add,
            on_picture=outputs.store_picture,
            on_failure=self._launch_failed,
            on_death=self._kernel_died,
            on_offer=self.registrations.add,
        )

    def state(self, box: str) -> BoxState:
        state = self._outputs[box].state
        return "queued" if self._unfinished_jobs[box] and state != "running" else state

    def stale(self, box: BoxRecord) -> StaleReason:
        record = self._outputs[box.id]
        if record.state == "idle":
            return ""
        if record.digest != box.digest:
            return "code"
        if record.ancestry is None:
            return "lost"
        lineage = self._lineage(box.id)
        return "ancestor" if record.ancestry != lineage.fingerprint or lineage.is_edited else ""

    async def run(
        self,
        box: str,
        *,
        launch: bool = False,
        timeout: float | None = None,
        width: int = 80,
        by_a_person: bool = False,
    ) -> Outcome:
        job = _Job(self._document.find(box).id, launch, width, by_a_person)
        self._jobs[job] = work = asyncio.create_task(self._work(job))
        self._unfinished_jobs[job.box] += 1
        work.add_done_callback(lambda _: self._unfinished_jobs.subtract([job.box]))
        self._on_change()
        try:
            # The time in the queue counts: a caller with a timeout must never wait for ever.
            if not (await asyncio.wait([work], timeout=timeout))[0]:
                self._halt(job, f"timed out after {timeout:g} s")
                await asyncio.wait([work])
        except asyncio.CancelledError:
            self._halt(job, "was interrupted")
            await asyncio.wait([work])
            raise
        finally:
            del self._jobs[job]
            self._on_change()
        if work.cancelled():
            return Outcome("interrupted", f"{job.halted} while it waited for another box")
        return work.result()

    async def run_exclusively(
        self, work: Callable[[], Coroutine[Any, Any, Result]], seconds: float
    ) -> Result:
        """For code that is no box's run. Cancelling this interrupts it."""
        try:
            async with asyncio.timeout(seconds), self._turn:
                task = asyncio.create_task(work())
                try:
                    return await asyncio.shield(task)
                except asyncio.CancelledError:
                    interrupting = asyncio.create_task(self.kernel.interrupt())
                    task.add_done_callback(lambda _: (interrupting.cancel(), task.exception()))
                    await asyncio.wait([task])
                    raise
        except TimeoutError:
            raise FieldtermError(f"It timed out after {seconds:g} s.") from None

    async def stop(self, box: str, forget: bool = False) -> None:
        jobs = [job for job in self._jobs if box in (job.box, job.current)]
        for job in jobs:
            self._halt(job, "was interrupted")
        if jobs:
            await asyncio.wait([self._jobs[job] for job in jobs])
        self.registrations.withdraw(box)
        await self.kernel.tear_down(box, forget)
        if box in self._document.boxes and (record := self._outputs[box]).state == "live":
            record.state = "stopped"
            self._outputs.touch(box)
        self._on_change()

    async def follow_document(self) -> None:
        """Retire the boxes that were deleted, and a kernel whose Python is no longer the one."""
        for box in self._known - self._document.boxes.keys():
            self._known.discard(box)
            await self.stop(box, forget=True)
            self._outputs.discard(box)
        if self._python != self._document.python:
            self._python = self._document.python
            await self.restart()

    async def restart(self) -> None:
        works = list(self._jobs.values())
        for job in self._jobs:
            self._halt(job, "was stopped with the kernel")
        await self.kernel.close()
        if works:
            await asyncio.wait(works)
        self._lose_everything("stopped")

    def _halt(self, job: _Job, why: str) -> None:
        job.halted = job.halted or why
        if not job.current:
            self._jobs[job].cancel()
        elif not job.interrupting:
            job.interrupting = asyncio.create_task(self.kernel.interrupt())

    async def _work(self, job: _Job) -> Outcome:
        async with self._turn:
            boxes = self._document.boxes
            for box_id in [*ancestors(boxes, job.box), job.box] if job.box in boxes else ():
                box = self._document.boxes.get(box_id)
                if job.halted or box is None:
                    break
                if box_id == job.box:
                    return await self._execute(job, box)
                if self._must_run(box) and (ran := await self._execute(job, box)).state != "ok":
                    return Outcome(
                        ran.state, f"did not run: its ancestor '{box.name}' {ran.reason}", box_id
                    )
        return Outcome("interrupted", job.halted or "was deleted before it ran")

    def _must_run(self, ancestor: BoxRecord) -> bool:
        """Whether it has not yet run as it now is. A live one is left to its work."""
        record = self._outputs[ancestor.id]
        if record.state == "live":
            return False
        fingerprint = self._lineage(ancestor.id).fingerprint
        current = record.digest == ancestor.digest and record.ancestry == fingerprint
        return not (current and record.state in _HOLDS_NAMES)

    async def _execute(self, job: _Job, box: BoxRecord) -> Outcome:
        ancestry = self._lineage(box.id).fingerprint
        above = ancestors(self._document.boxes, box.id)
        launch = job.launch and box.id == job.box
        order = ExecuteRequest(box.id, box.name, self._document.code(box), above, launch, job.width)
        job.current = box.id
        self._known.add(box.id)
        if self._outputs[box.id].state == "live":
            await self.kernel.tear_down(box.id, False)  # Its last words belong to the run before.
        self.registrations.begin(box.id, box.revision)
        record = self._outputs.begin(box.id, box.digest)
        record.ancestry, started = ancestry, time.monotonic()
        self._on_change()
        try:
            state, reason = await self.kernel.run(self._document.python, order)
        except FieldtermError as error:
            state, reason = "failed", str(error)
            self._outputs.add(box.id, Entry("error", reason))
        finally:
            if job.interrupting:  # It must not reach the next box.
                job.interrupting.cancel()
            job.current = ""
        if state not in ("ok", "live"):
            self.registrations.withdraw(box.id)
        elif box.id in self._document.boxes:
            self._on_success(box.id, job.by_a_person)
        if job.halted and state not in ("ok", "live"):
            state, reason = "interrupted", job.halted
            self._outputs.add(box.id, Entry("note", f"This run {reason}."))
        elif state not in ("ok", "live"):
            reason = f"failed: {reason}" if reason else "failed"
        record.state, record.seconds = state, time.monotonic() - started
        self._outputs.touch(box.id)
        self._on_change()
        return Outcome(state, reason, box.id if reason else "")

    def _lineage(self, box: str) -> Lineage:
        """Cached until a box runs or the document is edited, which replaces its `boxes`."""
        boxes, generation = self._document.boxes, self._outputs.generation
        if boxes is not self._lineages_boxes or generation != self._lineages_generation:
            self._lineages = lineages(boxes, self._outputs)
            self._lineages_boxes, self._lineages_generation = boxes, generation
        return self._lineages[box]

    def _launch_failed(self, box: str) -> None:
        if (record := self._outputs[box]).state == "live":
            record.state = "failed"
            self.registrations.withdraw(box)
            self._outputs.touch(box)
            self._on_change()

    def _kernel_died(self, cause: str) -> None:
        running = [job.current for job in self._jobs if job.current]
        held, live = list[BoxRecord](), list[BoxRecord]()
        for box in self._document.boxes.values():
            record = self._outputs[box.id]
            if record.ancestry is not None and box.id not in running:
                (live if record.state == "live" else held).append(box)
        words = [f"The kernel {cause}. A new one starts with the next run."]
        if lost := held + live:
            words.append(f"Lost: the variables of {', '.join(box.name for box in lost)}.")
        if live:
            words.append(f"No longer live: {', '.join(box.name for box in live)}.")
        text = " ".join(words if lost else [*words, "No other box had run, so no state was lost."])
        for box_id in [*running, *(box.id for box in live)]:
            self._outputs.add(box_id, Entry("note", text))
        self._lose_everything("interrupted")
        self._announce(text)

    def _lose_everything(self, live_becomes: BoxState) -> None:
        self.registrations.lose()
        for box in self._document.boxes:
            record = self._outputs[box]
            record.ancestry = None
            if record.state == "live":
                record.state = live_becomes
                self._outputs.touch(box)
        self._on_change()
