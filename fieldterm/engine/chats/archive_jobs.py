"""Runs the long jobs over the archive, which write a lens or answer a question."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from fieldterm.agent.archive.lens_author import CHARS_PER_TOKEN, ModelAuthor
from fieldterm.agent.archive.recall import recall
from fieldterm.agent.archive.team import open_team_view
from fieldterm.agent.providers import provider
from fieldterm.agent.subagent import SubagentRunner
from fieldterm.engine import protocol as p
from fieldterm.engine.chats.archive_access import ArchiveReader
from fieldterm.errors import FieldtermError
from fieldterm.lenses.jobs import Author, LensJob, OfflineAuthor, blocks_to_cover

# These are only for estimates.
_OVERHEAD_TOKENS = 1200
"""The instructions and tools that go with each stretch."""
_MAX_USED_CONTEXT_TOKENS = 80_000
_TOKENS_READ_PER_TOKEN_WRITTEN = 10


class ArchiveJobs:
    def __init__(
        self, archive: ArchiveReader, document: Path, on_progress: Callable[[p.Progress], None]
    ) -> None:
        self._archive = archive
        self._document = document
        self._on_progress = on_progress
        self._jobs: dict[str, asyncio.Task[object]] = {}

    def busy(self) -> list[str]:
        return ["a lens or an answer"] if self._jobs else []

    async def close(self) -> None:
        await asyncio.gather(*(self._cancel(job) for job in list(self._jobs)))

    async def perform(self, request: p.ArchiveRequest) -> object:
        match request:
            case p.CancelJob():
                await self._cancel(request.job)
                return None
            case p.EstimateLens():
                return await self._estimate(request)
            case _:
                return await self._start_and_wait(request)

    async def _start_and_wait(self, request: p.WriteLens | p.Recall) -> object:
        if destinations := request.models.remote_destinations(excluding=request.allowed):
            raise FieldtermError(
                "This would send text from your archive, redacted, to"
                f" {' and '.join(destinations)}. Give --allow-remote to agree."
            )
        if request.job in self._jobs:
            raise FieldtermError("That is already being done.")
        task = asyncio.create_task(self._run(request))
        self._jobs[request.job] = task
        try:
            await asyncio.wait([task])
        finally:
            del self._jobs[request.job]
        if task.cancelled():
            raise p.EngineError("Stopped. What was finished is kept, and is used if you ask again.")
        return task.result()

    async def _cancel(self, job: str) -> None:
        if task := self._jobs.get(job):
            task.cancel()
            await asyncio.wait([task])

    async def _run(self, request: p.WriteLens | p.Recall) -> object:
        stage = ""

        def on_stage(text: str) -> None:
            nonlocal stage
            stage = text
            self._on_progress(p.Progress(request.job, stage))

        def on_progress(text: str) -> None:
            self._on_progress(p.Progress(request.job, f"{stage}, {text}" if stage else text))

        secrets = request.models.secret_values()
        runner = SubagentRunner(request.models, self._document, on_progress)
        if isinstance(request, p.Recall) and request.team:
            view = await asyncio.to_thread(open_team_view, secrets)
            on_progress("searching and reading the team's chats")
            with view.library.archive:
                return await recall(view, runner, request.question)
        view = await asyncio.to_thread(self._archive.open_view, secrets)
        if isinstance(request, p.Recall):
            on_progress("searching and reading")
            return await recall(view, runner, request.question)
        author: Author = OfflineAuthor()
        if request.models.label:
            author = ModelAuthor(view, runner, on_progress)
        return await LensJob(view.library, author, on_stage).run(request.order)

    async def _estimate(self, request: p.EstimateLens) -> p.Estimate:
        models = request.models
        sizes = await asyncio.to_thread(self._measure, request)
        window = await provider.load_context_tokens(models)
        window_chars = CHARS_PER_TOKEN * min(window, _MAX_USED_CONTEXT_TOKENS)
        stretches = sum(1 + 2 * size // window_chars for size in sizes)  # Each is half a window.
        chat_tokens = sum(sizes) // CHARS_PER_TOKEN
        output_tokens = chat_tokens // _TOKENS_READ_PER_TOKEN_WRITTEN
        overhead_tokens = stretches * min(_OVERHEAD_TOKENS, window // 20)
        # What is written is read again, for the lens above it.
        input_tokens = chat_tokens + output_tokens + overhead_tokens

        cost = 0.0
        if models.main:
            await provider.load()
            info = provider.model_info(models.main)
            cost += input_tokens * (info.get("input_cost_per_token") or 0)
            cost += output_tokens * (info.get("output_cost_per_token") or 0)
        return p.Estimate(input_tokens, output_tokens, cost)

    def _measure(self, request: p.EstimateLens) -> list[int]:
        """Return the length in characters of each run of blocks that the lens must cover."""
        view = self._archive.open_view(request.models.secret_values())
        return [
            sum(len(section.text) for section in view.sections(blocks))
            for blocks in blocks_to_cover(view.library, request.order)
        ]
