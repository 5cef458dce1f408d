"""Searches the workspace for the app, answers from the manual, and embeds while all is quiet."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.search import text
from fieldterm.agent.search.finder import SECONDS, Filters, Finder
from fieldterm.agent.search.model import Corpus, Matches
from fieldterm.agent.search.tools import SearchTools, until_deadline
from fieldterm.agent.subagent import SubagentRunner
from fieldterm.engine import protocol as p
from fieldterm.engine.chats.manual_answer import answer_from_manual
from fieldterm.errors import FieldtermError
from fieldterm.logs import logger

_LIMITS = {"text": text.MAX_MATCHES, "symbols": 200, "meaning": 10}
_CORPORA: dict[str, list[Corpus]] = {
    "document": ["boxes", "guides"],
    "library": ["library"],
    "manual": ["manual"],
    "examples": ["examples"],
}
_EMBEDDING_SECONDS = 5
_PAUSE_SECONDS = 1
_RECHECK_SECONDS = 60


class WorkspaceSearch:
    """`is_busy` says whether a box, a build or the agent is at work."""

    def __init__(
        self, document: Path, is_busy: Callable[[], bool], on_progress: Callable[[p.Progress], None]
    ) -> None:
        self._finder = Finder(document)
        self._is_busy = is_busy
        self._on_progress = on_progress
        self._embedder: asyncio.Task[None] | None = None
        self._has_new_search = asyncio.Event()
        self.jobs: dict[str, asyncio.Task[object]] = {}
        self.tools = SearchTools(self._finder, self._embed_when_quiet).tools()

    async def perform(self, request: p.SearchRequest) -> object:
        self.cancel(request.job)
        task = self.jobs[request.job] = asyncio.create_task(self._run(request))
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            if self.jobs.get(request.job) is task:
                del self.jobs[request.job]
        if task.cancelled():
            raise p.EngineError("Stopped.")
        return task.result()

    def cancel(self, job: str) -> None:
        if task := self.jobs.get(job):
            task.cancel()

    async def close(self) -> None:
        tasks = [*self.jobs.values(), *([self._embedder] if self._embedder else [])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, request: p.SearchRequest) -> object:
        if isinstance(request, p.AskManual):
            return await self._answer(request)
        if request.mode == "text":
            return await until_deadline(partial(self._search_text, request), text.SECONDS)
        matches = await until_deadline(partial(self._search_index, request), SECONDS)
        if request.mode == "meaning":
            self._embed_when_quiet()
        return matches

    def _search_text(self, request: p.SearchWorkspace, deadline: Deadline) -> Matches:
        if request.scope == "examples":
            raise FieldtermError("The examples are searched by name or by meaning.")
        ignore_case = request.query == request.query.lower()
        query = text.TextQuery(request.scope, request.query, "", (), ignore_case, _LIMITS["text"])
        result = text.search_text(self._finder.document, query, deadline)
        return Matches(result.matches, result.notice)

    def _search_index(self, request: p.SearchWorkspace, deadline: Deadline) -> Matches:
        if request.scope not in _CORPORA:
            raise FieldtermError(f"The scope '{request.scope}' is searched only for text.")
        search = self._finder.symbols if request.mode == "symbols" else self._finder.search
        filters = Filters(_CORPORA[request.scope])
        results = search(request.query, filters, _LIMITS[request.mode], deadline)
        return Matches([found.as_match() for found in results.found], results.notice)

    async def _answer(self, request: p.AskManual) -> str:
        def send(answer: str) -> None:
            self._on_progress(p.Progress(request.job, answer))

        runner = SubagentRunner(request.models, self._finder.document, send)
        return await answer_from_manual(
            runner, request.question, request.passages, request.earlier, send
        )

    def _embed_when_quiet(self) -> None:
        """Nothing is embedded until the first search by meaning."""
        self._has_new_search.set()
        if self._embedder is None or self._embedder.done():
            self._embedder = asyncio.create_task(self._keep_vectors_fresh())

    async def _keep_vectors_fresh(self) -> None:
        while True:
            await asyncio.sleep(_PAUSE_SECONDS)
            if self.jobs or self._is_busy():
                continue
            self._has_new_search.clear()
            try:
                is_done = await until_deadline(self._finder.embed_pending, _EMBEDDING_SECONDS)
            except (FieldtermError, OSError):
                logger().exception("Embedding the workspace stopped")
                return
            if is_done:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._has_new_search.wait(), _RECHECK_SECONDS)
