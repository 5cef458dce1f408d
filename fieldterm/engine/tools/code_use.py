"""The agent's queries about how code is used. The model reads their docstrings."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from fieldterm.agent.provenance import read_marks
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.chatlog.text import iso_time
from fieldterm.engine.operations import Operations
from fieldterm.engine.provenance import reads_archive
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text
from fieldterm.notebook.runs import code_use
from fieldterm.notebook.runs.code_use import MAX_ROWS, Source
from fieldterm.notebook.runs.run_log import LoggedRun

_FIRST_SECONDS = 600


class CodeUseTools:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._document = operations.document

    def tools(self) -> list[Tool]:
        queries = (self.recent_failures, self.find_uses, self.most_used_symbols, self.related_code)
        return [
            tool(query, "code_use", "READ_DOCUMENT", exposure="on_demand", family="reading")
            for query in queries
        ]

    async def recent_failures(self, context: ToolContext) -> ToolResult:
        """List the runs of boxes that failed, newest first, and the names that did not resolve."""
        runs = await self._read_runs(context)
        sources = await asyncio.to_thread(self._sources_of, runs)
        all_code = "\n".join(source.code for source in sources)
        context.from_archive |= reads_archive(self._document, list(self._document.boxes), all_code)
        rows = []
        unresolved = Counter[str]()
        succeeded_later = set()
        for run in reversed(runs):
            if run.state in ("ok", "live"):
                succeeded_later.add(run.box)
            if failure := run.failure:
                row: JsonObject = {
                    "time": iso_time(run.time),
                    "box": self._name(run),
                    "error": failure.message,
                    "succeeded_since": run.box in succeeded_later,
                }
                if failure.frames:
                    frame = failure.frames[-1]
                    row |= {"at": f"{frame.box_name}:{frame.line}", "code": frame.code}
                rows.append(row)
                if name := failure.name or failure.package:
                    unresolved[name] += 1
        return _rows("failures", rows, unresolved=dict(unresolved.most_common(MAX_ROWS)))

    async def find_uses(
        self, context: ToolContext, name: str = "", box: str = "", line: int = 0
    ) -> ToolResult:
        """Find the lines in boxes that use a name, which may be dotted. Or give a box and a line,
        to find what calls the function there. Names are matched, and types are not inferred.
        """
        if bool(name) == bool(box):
            raise FieldtermError("Give either a name, or a box and a line.")
        sources = await self._present_sources(context)
        if box:
            name = code_use.definition_at(self._document.code(self._document.find(box)), line)
        uses = await asyncio.to_thread(code_use.uses_of, sources, name)
        rows = [{"box": use.box, "line": use.line, "code": use.text} for use in uses]
        return _rows("uses", rows, name=name)

    async def most_used_symbols(self, context: ToolContext, at_start: bool = False) -> ToolResult:
        """Rank the library symbols in the code that was run. With `at_start`, count only the runs
        in the document's first 10 minutes.
        """
        runs = await self._read_runs(context)
        if at_start and self._document.history:
            end = self._document.history[0].time + _FIRST_SECONDS
            runs = [run for run in runs if run.time <= end]
        rows = await asyncio.to_thread(lambda: code_use.most_used(self._sources_of(runs)))
        return _rows("symbols", rows)

    async def related_code(self, context: ToolContext, snippet: str) -> ToolResult:
        """Find the boxes that share the most names with a snippet, and see the closest lines."""
        sources = await self._present_sources(context)
        # Redacted first, since a secret of several lines could be cut at the excerpt's edge.
        sources = [Source(source.box, await context.redact(source.code)) for source in sources]
        return _rows("boxes", await asyncio.to_thread(code_use.related, sources, snippet))

    async def _present_sources(self, context: ToolContext) -> list[Source]:
        await self._operations.sync_from_disk()
        boxes = self._document.boxes
        context.from_archive |= not read_marks(self._document.folder).boxes.isdisjoint(boxes)
        return [Source(box.name, self._document.code(box)) for box in boxes.values()]

    async def _read_runs(self, context: ToolContext) -> list[LoggedRun]:
        runs = await asyncio.to_thread(self._operations.runner.run_log.read)
        marked = read_marks(self._document.folder).boxes
        context.from_archive |= any(run.box in marked for run in runs)
        return runs

    def _sources_of(self, runs: Sequence[LoggedRun]) -> list[Source]:
        """Return each version of a box that was run, once."""
        sources = []
        for name, digest in dict.fromkeys((self._name(run), run.digest) for run in runs):
            blob = self._document.files.blob_path(digest)
            if blob.is_file() and not blob.is_symlink():
                sources.append(Source(name, read_text(blob)))
        return sources

    def _name(self, run: LoggedRun) -> str:
        box = self._document.boxes.get(run.box)
        return box.name if box else run.name


def _rows(key: str, rows: Sequence[object], **more: object) -> ToolResult:
    counts = {"total": len(rows), "complete": len(rows) <= MAX_ROWS}
    return ToolResult({key: rows[:MAX_ROWS], **counts, **more})
