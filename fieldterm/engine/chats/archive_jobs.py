"""The engine's work on the archive: lenses and answers, with progress and cancelling."""

import asyncio
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from fieldterm.agent.archive.lens_author import CHARS_A_TOKEN, ModelAuthor
from fieldterm.agent.archive.recall import recall
from fieldterm.agent.archive.view import ArchiveReading
from fieldterm.agent.providers import provider
from fieldterm.agent.providers.models import Models
from fieldterm.agent.subagent import Errands
from fieldterm.chatlog.indexing import catch_up
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.store import Archive
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.lenses.jobs import Author, LensJob, OfflineAuthor, blocks_to_cover
from fieldterm.lenses.library import Library
from fieldterm.notebook.locations import DEMO_ARCHIVE_VARIABLE

# Of instructions and tools, sent with each stretch.
_OVERHEAD_TOKENS = 1200
_OUTPUT_SHARE = 10


class ArchiveWork:
    def __init__(self, document: Path, on_progress: Callable[[p.Progress], None]) -> None:
        self._document, self._on_progress = document, on_progress
        self._jobs: dict[str, asyncio.Task[object]] = {}

    @cached_property
    def _archive(self) -> Archive:
        demo = os.environ.get(DEMO_ARCHIVE_VARIABLE)
        return Archive.open(Path(demo) if demo else None)

    def reading(self, models: Models) -> ArchiveReading:
        """Slow. The client's secrets come with its models, as our environment may differ."""
        if not os.environ.get(DEMO_ARCHIVE_VARIABLE):
            catch_up(self._archive)
        known = (*models.secrets, *(model.key for model in models.all_models()))
        return ArchiveReading(Library(self._archive), Redactor(known))

    def busy(self) -> list[str]:
        return ["a lens or an answer"] * bool(self._jobs)

    async def close(self) -> None:
        await asyncio.gather(*map(self._cancel, list(self._jobs)))

    async def perform(self, request: p.ArchiveRequest) -> object:
        if isinstance(request, p.CancelJob):
            await self._cancel(request.job)
            return None
        if isinstance(request, p.EstimateLens):
            return await self._estimate(request)
        if places := request.models.remote_destinations(excluding=request.allowed):
            raise FieldtermError(
                f"This would send text from your archive, redacted, to {' and '.join(places)}."
                " Give --allow-remote to agree."
            )
        if request.job in self._jobs:
            raise FieldtermError("That is already being done.")
        self._jobs[request.job] = work = asyncio.create_task(self._work(request))
        try:
            await asyncio.wait([work])
        finally:
            del self._jobs[request.job]
        if work.cancelled():
            raise p.EngineError("Stopped. What was finished is kept, and is used if you ask again.")
        return work.result()

    async def _cancel(self, job: str) -> None:
        if work := self._jobs.get(job):
            work.cancel()
            await asyncio.wait([work])

    async def _work(self, request: p.WriteLens | p.Recall) -> object:
        stage = ""

        def show(words: str) -> None:
            self._on_progress(p.Progress(request.job, f"{stage}, {words}".removeprefix(", ")))

        def begin(words: str) -> None:
            nonlocal stage
            self._on_progress(p.Progress(request.job, stage := words))

        reading = await asyncio.to_thread(self.reading, request.models)
        errands = Errands(request.models, self._document, show)
        if isinstance(request, p.Recall):
            show("searching and reading")
            return await recall(reading, errands, request.question)
        author: Author = OfflineAuthor()
        if request.models.label:
            author = ModelAuthor(reading, errands, show)
        return await LensJob(reading.library, author, begin).run(request.order)

    async def _estimate(self, request: p.EstimateLens) -> p.Estimate:
        def measure() -> list[int]:
            reading = self.reading(request.models)
            runs = blocks_to_cover(reading.library, request.order)
            return [sum(len(text) for _, text in reading.sections(run)) for run in runs]

        sizes = await asyncio.to_thread(measure)
        window = await Errands(request.models, self._document, print).context_tokens()
        stretches = sum(1 + 2 * size // (CHARS_A_TOKEN * min(window, 80_000)) for size in sizes)
        read = sum(sizes) // CHARS_A_TOKEN
        written, facts = read // _OUTPUT_SHARE, {}
        read += written + stretches * min(_OVERHEAD_TOKENS, window // 20)
        if request.models.main:
            await provider.load()
            facts = provider.facts_of(request.models.main)
        prices = (facts.get(f"{way}_cost_per_token") or 0 for way in ("input", "output"))
        cost = sum(price * tokens for price, tokens in zip(prices, (read, written), strict=True))
        return p.Estimate(read, written, cost)
