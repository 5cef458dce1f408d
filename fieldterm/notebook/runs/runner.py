"""Runs boxes one at a time, each after its ancestors, and knows the state of every box."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.graph import ancestors
from fieldterm.notebook.documents.storage import BoxRecord
from fieldterm.notebook.kernel.variables import shorten
from fieldterm.notebook.model import BoxState, Entry, Outcome, StaleReason, Variable
from fieldterm.notebook.runs.error_hints import add_hint
from fieldterm.notebook.runs.event_log import EventLog
from fieldterm.notebook.runs.kernel_loans import KernelLoan
from fieldterm.notebook.runs.kernel_lock import KernelLock
from fieldterm.notebook.runs.kernel_process import ExecuteRequest, KernelProcess
from fieldterm.notebook.runs.lineages import Lineage, compute_lineages
from fieldterm.notebook.runs.output_store import OutputStore
from fieldterm.notebook.runs.questions import Questions
from fieldterm.notebook.runs.registry import Registry
from fieldterm.notebook.runs.run_log import RunLog

Result = TypeVar("Result")
_SUCCESS_STATES: tuple[BoxState, ...] = ("ok", "live")
_STATES_WITH_VARIABLES: tuple[BoxState, ...] = ("ok", "live", "stopped")


@dataclass(eq=False)
class _Job:
    """A request to run one box, which may have to run the box's ancestors first."""

    box: str
    launch: bool
    width: int
    by_a_person: bool
    batch: object = None
    """Shared by the jobs that were queued together. When one of them fails, the others stop."""
    answered_by: str = ""
    """The client that will answer `input()`, if any."""
    install: str = ""
    executing_box: str = ""
    """The box that the kernel is executing for this job. Empty while the job is queued."""
    stop_reason: str = ""
    """Why the job was told to stop, if it was."""
    interrupt_task: asyncio.Task[None] | None = None
    loan: KernelLoan | None = None
    """The latest time that its box gave up the kernel to wait for the agent."""


class Runner:
    """The queue of runs for one document.

    `on_change` is called when a box's state may have changed, and `announce` with a message for the
    user. `on_success` is called with each box that has run, and whether a person asked for the run.
    """

    def __init__(
        self,
        document: Document,
        outputs: OutputStore,
        on_change: Callable[[], None],
        announce: Callable[[str], None],
        on_success: Callable[[str, bool], None],
    ) -> None:
        self._document = document
        self._outputs = outputs
        self._on_change = on_change
        self._announce = announce
        self._on_success = on_success

        self._kernel_lock = KernelLock(on_change)
        self._jobs: dict[_Job, asyncio.Task[Outcome]] = {}
        self._unfinished_jobs = Counter[str]()
        """For each box, how many of its jobs are queued or running."""
        self._executed_boxes: set[str] = set()
        self._python = document.python
        self._working_folder = document.working_folder

        self._lineages: dict[str, Lineage] = {}
        self._lineages_boxes = document.boxes
        self._lineages_generation = -1

        self.registrations = Registry()
        self.questions = Questions(on_change)
        self.kernel = KernelProcess(
            document.folder,
            working_folder=lambda: document.working_folder,
            on_entry=self._on_entry,
            on_picture=outputs.store_picture,
            on_registration=self.registrations.add,
            on_launch_failed=self._on_launch_failed,
            on_death=self._on_kernel_death,
            on_input=self._on_input,
        )
        self.kernel.on_log = EventLog(document.folder, outputs.secrets.hide, announce).add
        self.run_log = RunLog(document.folder)

    # A box's state.

    def state(self, box: str) -> BoxState:
        state = self._outputs[box].state
        if self._unfinished_jobs[box] and state != "running":
            return "queued"
        return state

    def blocker_of(self, requester: str) -> str:
        """Return what a requester waits behind: a box's name, "the kernel", or "" for nothing."""
        if requester not in self._kernel_lock.waiting:
            return ""
        for job in self._jobs:
            has_lent_kernel = job.loan and job.loan.is_open
            if (box := self._document.boxes.get(job.executing_box)) and not has_lent_kernel:
                return box.name
        return "the kernel"

    def stale(self, box: BoxRecord) -> StaleReason:
        """Return what has changed since the box last ran, or "" if nothing has."""
        record = self._outputs[box.id]
        if record.state == "idle":
            return ""
        if record.digest != box.digest:
            return "code"
        if record.ancestry is None:
            return "lost"
        lineage = self._lineage(box.id)
        if record.ancestry != lineage.fingerprint or lineage.has_edited_ancestor:
            return "ancestor"
        return ""

    def _lineage(self, box: str) -> Lineage:
        """All lineages are cached until a box runs or an edit replaces the document's `boxes`."""
        boxes, generation = self._document.boxes, self._outputs.generation
        if boxes is not self._lineages_boxes or generation != self._lineages_generation:
            self._lineages = compute_lineages(boxes, self._outputs)
            self._lineages_boxes = boxes
            self._lineages_generation = generation
        return self._lineages[box]

    async def list_variables(self, boxes: list[str]) -> list[Variable]:
        variables = await self.kernel.list_variables(boxes)
        for variable in variables:
            variable.preview = shorten(self._outputs.secrets.hide(variable.preview))
        return variables

    # Running.

    async def run(
        self,
        box: str,
        *,
        launch: bool = False,
        timeout: float | None = None,
        width: int = 80,
        by_a_person: bool = False,
        batch: object = None,
        answered_by: str = "",
        install: str = "",
    ) -> Outcome:
        """Run a box, after any ancestors that need it. Cancelling this interrupts the run.

        With `launch`, the box's tasks and timers stay alive. The timeout includes the time spent in
        the queue, so that a caller who gives one never waits for ever.
        """
        job = _Job(
            self._document.find(box).id, launch, width, by_a_person, batch, answered_by, install
        )
        task = asyncio.create_task(self._run_job_in_batch(job))
        self._jobs[job] = task
        self._unfinished_jobs[job.box] += 1
        task.add_done_callback(lambda _: self._unfinished_jobs.subtract([job.box]))
        self._on_change()
        try:
            await asyncio.wait([task], timeout=timeout)
            if not task.done():
                self._stop_job(job, f"timed out after {timeout:g} s")
                await asyncio.wait([task])
        except asyncio.CancelledError:
            self._stop_job(job, "was interrupted")
            await asyncio.wait([task])
            raise
        finally:
            del self._jobs[job]
            self._on_change()
        if task.cancelled():
            return Outcome("interrupted", f"{job.stop_reason} while it waited for another box")
        return task.result()

    async def run_batch(
        self, boxes: list[str], *, width: int, by_a_person: bool, answered_by: str = ""
    ) -> list[Outcome]:
        """Queue boxes in this order. If one fails or is stopped, those after it do not run."""
        batch = object()
        runs = [
            self.run(
                box, width=width, by_a_person=by_a_person, batch=batch, answered_by=answered_by
            )
            for box in boxes
        ]
        return await asyncio.gather(*runs)

    async def run_exclusively(
        self, use_kernel: Callable[[], Coroutine[Any, Any, Result]], seconds: float
    ) -> Result:
        """Use the kernel between runs, as a tool call does. Cancelling this interrupts it."""
        try:
            async with asyncio.timeout(seconds), self._kernel_lock:
                task = asyncio.create_task(use_kernel())
                try:
                    return await asyncio.shield(task)
                except asyncio.CancelledError:
                    await self._interrupt_until_done(task)
                    raise
        except TimeoutError:
            raise FieldtermError(f"It timed out after {seconds:g} s.") from None

    async def lend_kernel(
        self, box: str, work: Callable[[], Coroutine[Any, Any, Result]]
    ) -> Result:
        """Do work that a box waits for, and let others use the kernel meanwhile."""
        job = next((job for job in self._jobs if job.executing_box == box), None)
        is_launching = job is not None and job.launch and job.box == box
        if is_launching or self.state(box) == "live":  # It does not keep the kernel.
            return await work()
        if job is None or job.stop_reason:
            raise FieldtermError(
                "ask_agent works only while its box runs or is launched, not in a tool or a hook."
            )
        if job.loan:
            await job.loan.wait()
        task = asyncio.create_task(work())
        on_return = partial(self.questions.begin_run, box, job.answered_by)
        job.loan = loan = KernelLoan(self._kernel_lock, task, on_return)
        try:
            await loan.wait()
        except asyncio.CancelledError:
            await loan.recall()
            raise
        return task.result()

    async def _interrupt_job(self, job: _Job) -> None:
        if job.loan:  # Until it has the kernel back, an interrupt would reach another box.
            await job.loan.recall()
        await self.kernel.interrupt()

    async def _interrupt_until_done(self, task: asyncio.Task[Any]) -> None:
        interrupt = asyncio.create_task(self.kernel.interrupt())

        def on_done(_: object) -> None:
            interrupt.cancel()
            task.exception()  # Nobody wants the error, and asyncio complains unless it is fetched.

        task.add_done_callback(on_done)
        await asyncio.wait([task])

    async def _run_job_in_batch(self, job: _Job) -> Outcome:
        outcome = await self._run_job(job)
        if outcome.reason:
            self._stop_rest_of_batch(job)
        return outcome

    def _stop_rest_of_batch(self, job: _Job) -> None:
        for other in self._jobs:
            if job.batch and other.batch is job.batch and other is not job:
                self._stop_job(other, "was cancelled")

    async def _run_job(self, job: _Job) -> Outcome:
        async with self._kernel_lock:
            for box_id in self._ancestors_and_self(job.box):
                box = self._document.boxes.get(box_id)
                if job.stop_reason or box is None:
                    break
                if any(other.executing_box == box_id for other in self._jobs):
                    return Outcome("failed", f"did not run: '{box.name}' is waiting for the agent")
                if box_id == job.box:
                    return await self._execute(job, box)
                if self._ancestor_must_run(box):
                    outcome = await self._execute(job, box)
                    if outcome.state != "ok":
                        reason = f"did not run: its ancestor '{box.name}' {outcome.reason}"
                        return Outcome(outcome.state, reason, blamed=box_id)
        return Outcome("interrupted", job.stop_reason or "was deleted before it ran")

    def _ancestors_and_self(self, box: str) -> list[str]:
        if box not in self._document.boxes:
            return []
        return [*ancestors(self._document.boxes, box), box]

    def _ancestor_must_run(self, ancestor: BoxRecord) -> bool:
        """Return whether the kernel lacks its up-to-date variables. A live box is left running."""
        record = self._outputs[ancestor.id]
        if record.state == "live":
            return False
        fingerprint = self._lineage(ancestor.id).fingerprint
        is_up_to_date = record.digest == ancestor.digest and record.ancestry == fingerprint
        return not (is_up_to_date and record.state in _STATES_WITH_VARIABLES)

    async def _execute(self, job: _Job, box: BoxRecord) -> Outcome:
        """Execute one box in the kernel, and record how it ended."""
        fingerprint = self._lineage(box.id).fingerprint
        request = ExecuteRequest(
            box=box.id,
            name=box.name,
            code=self._document.code(box),
            ancestors=ancestors(self._document.boxes, box.id),
            launch=job.launch and box.id == job.box,
            width=job.width,
            install=job.install if box.id == job.box else "",
        )
        job.executing_box = box.id
        self._executed_boxes.add(box.id)
        if self._outputs[box.id].state == "live":
            # End the old run first, so that its last output does not land in the new record.
            await self.kernel.tear_down(box.id, forget=False)
        self.registrations.begin_run(box.id, box.revision)
        record = self._outputs.begin(box.id, box.digest)
        record.ancestry = fingerprint
        self.questions.begin_run(box.id, job.answered_by)
        started = time.monotonic()
        self._on_change()
        try:
            state, reason = await self.kernel.run(self._document.python, request)
        except FieldtermError as error:
            state, reason = "failed", str(error)
            self._outputs.add(box.id, Entry("error", reason))
        finally:
            if job.interrupt_task:  # The interrupt must not reach the next box.
                job.interrupt_task.cancel()
            if job.loan:
                await job.loan.recall()
                job.loan = None
                if job.interrupt_task:  # It may have been told to stop during that wait.
                    job.interrupt_task.cancel()
            job.executing_box = ""
            self.questions.end_run()

        if state in _SUCCESS_STATES:
            if box.id in self._document.boxes:
                self._on_success(box.id, job.by_a_person)
        else:
            self.registrations.remove_box(box.id)
            if job.stop_reason:
                state, reason = "interrupted", job.stop_reason
                self._outputs.add(box.id, Entry("note", f"This run {reason}."))
            else:
                reason = f"failed: {reason}" if reason else "failed"
        record.state = state
        record.seconds = time.monotonic() - started
        self.run_log.add(box.id, box.name, record)
        self._outputs.mark_changed(box.id)
        self._on_change()
        return Outcome(state, reason, blamed=box.id if reason else "")

    def _on_entry(self, box: str, entry: Entry) -> None:
        add_hint(entry, box, self._document)
        self._outputs.add(box, entry)

    async def _on_input(self, box: str, prompt: str, hidden: bool) -> dict[str, str]:
        return await self.questions.ask(box, self._outputs.secrets.hide(prompt), hidden)

    # Stopping.

    async def stop(self, box: str, forget: bool = False) -> None:
        """Interrupt a box's runs and end what it started. With `forget`, drop its variables."""
        jobs = [job for job in self._jobs if box in (job.box, job.executing_box)]
        for job in jobs:
            self._stop_job(job, "was interrupted")
            self._stop_rest_of_batch(job)
        if jobs:
            await asyncio.wait([self._jobs[job] for job in jobs])
        self.registrations.remove_box(box)
        await self.kernel.tear_down(box, forget)
        if box in self._document.boxes:
            self._end_if_live(box, "stopped")
        self._on_change()

    async def stop_kernel(self) -> None:
        """Stop every run, and end the kernel. The next run starts a new one."""
        tasks = list(self._jobs.values())
        for job in self._jobs:
            self._stop_job(job, "was stopped with the kernel")
        await self.kernel.close()
        if tasks:
            await asyncio.wait(tasks)
        self._forget_kernel_state(live_boxes_become="stopped")

    async def on_document_changed(self) -> None:
        """Stop the boxes that were deleted, and end the kernel if its Python or folder changed."""
        for box in self._executed_boxes - self._document.boxes.keys():
            self._executed_boxes.discard(box)
            await self.stop(box, forget=True)
            self._outputs.discard(box)
        python, folder = self._document.python, self._document.working_folder
        if python != self._python or folder != self._working_folder:
            self._python = python
            self._working_folder = folder
            await self.stop_kernel()

    def _stop_job(self, job: _Job, reason: str) -> None:
        if not job.stop_reason:
            job.stop_reason = reason
        if not job.executing_box:
            self._jobs[job].cancel()
        elif not job.interrupt_task:
            job.interrupt_task = asyncio.create_task(self._interrupt_job(job))

    def _end_if_live(self, box: str, new_state: BoxState) -> None:
        record = self._outputs[box]
        if record.state == "live":
            record.state = new_state
            self._outputs.mark_changed(box)

    def _on_launch_failed(self, box: str) -> None:
        if self._outputs[box].state == "live":
            self.registrations.remove_box(box)
            self._end_if_live(box, "failed")
            if found := self._document.boxes.get(box):
                self.run_log.add(box, found.name, self._outputs[box])
            self._on_change()

    def _on_kernel_death(self, cause: str) -> None:
        """Tell the user which boxes lost their variables."""
        executing = [job.executing_box for job in self._jobs if job.executing_box]
        finished: list[BoxRecord] = []
        live: list[BoxRecord] = []
        for box in self._document.boxes.values():
            record = self._outputs[box.id]
            if record.ancestry is None or box.id in executing:
                continue
            if record.state == "live":
                live.append(box)
            else:
                finished.append(box)

        message = _format_kernel_death(cause, finished, live)
        for box_id in [*executing, *(box.id for box in live)]:
            self._outputs.add(box_id, Entry("note", message))
        self._forget_kernel_state(live_boxes_become="interrupted")
        self._announce(message)

    def _forget_kernel_state(self, live_boxes_become: BoxState) -> None:
        self.registrations.on_kernel_ended()
        for box in self._document.boxes:
            self._outputs[box].ancestry = None
            self._end_if_live(box, live_boxes_become)
        self._on_change()


def _format_kernel_death(cause: str, finished: list[BoxRecord], live: list[BoxRecord]) -> str:
    sentences = [f"The kernel {cause}. A new one starts with the next run."]
    if lost := finished + live:
        sentences.append(f"Lost: the variables of {', '.join(box.name for box in lost)}.")
    else:
        sentences.append("No other box had run, so no state was lost.")
    if live:
        sentences.append(f"No longer live: {', '.join(box.name for box in live)}.")
    return " ".join(sentences)
