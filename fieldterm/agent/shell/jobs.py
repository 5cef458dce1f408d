"""A chat's background jobs: which of them run, and which ends the model has yet to hear of."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from fieldterm.agent.templates import prompt_file
from fieldterm.errors import FieldtermError

if TYPE_CHECKING:
    from fieldterm.agent.shell.job import Job

MAX_RUNNING = 16
_MAX_ENDED = 32


async def _ignore() -> None:
    pass


class Jobs:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.all: dict[str, Job] = {}
        self.on_end: Callable[[], Awaitable[None]] = _ignore
        """Awaited when a job has ended. It should see to it that `take_reports` is called."""
        self.is_closed = False
        """No job may start a turn any more."""
        self._on_change = on_change

    @property
    def running(self) -> "list[Job]":
        return [job for job in self.all.values() if job.is_running]

    @property
    def should_wake(self) -> bool:
        """Whether a job has ended by itself, and the model does not know."""
        return not self.is_closed and any(not job.was_stopped for job in self._unreported())

    @property
    def has_room(self) -> bool:
        return len(self.running) < MAX_RUNNING

    def check_room(self) -> None:
        if not self.has_room:
            raise FieldtermError(f"{MAX_RUNNING} jobs are running already. Stop one first.")

    def add(self, job: "Job") -> None:
        reported = [old.id for old in self.all.values() if old.is_reported]
        for old_id in reported[:-_MAX_ENDED]:
            del self.all[old_id]
        self.all[job.id] = job
        job.start(self._on_change, self.on_end)

    def find(self, job_id: str) -> "Job":
        if job_id not in self.all:
            known = f"This chat has: {', '.join(self.all)}." if self.all else "This chat has none."
            raise FieldtermError(f"There is no job '{job_id[:40]}'. {known}")
        return self.all[job_id]

    def take_reports(self) -> str:
        """Return the message about the ends that the model has not heard of, or "" if none."""
        ended = self._unreported()
        if not ended:
            return ""
        for job in ended:
            job.is_reported = True
        reports = "\n\n".join(job.report() for job in ended)
        return prompt_file("job_ended.md").format(reports=reports).strip()

    async def jobs_command(self, argument: str) -> str:
        """Run `/jobs`."""
        match argument.split():
            case []:
                lines = [job.summary() for job in self.all.values()]
                return "\n".join(lines) or "This chat has no background jobs."
            case ["cancel", job_id]:
                job = self.find(job_id)
                await job.stop()
                return job.summary()
            case [job_id] if job_id != "cancel":
                job = self.find(job_id)
                return f"{job.report()}\nLog: {job.log_path}"
        raise FieldtermError("Write /jobs, /jobs ID or /jobs cancel ID.")

    async def stop_all(self) -> None:
        await asyncio.gather(*(job.stop() for job in self.all.values()))

    def _unreported(self) -> "list[Job]":
        return [job for job in self.all.values() if not (job.is_running or job.is_reported)]
