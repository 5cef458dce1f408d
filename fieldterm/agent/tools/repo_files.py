"""The `repo.*` tools, for the files of a checkout. The model reads the tools' docstrings."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, TypeVar

from msgspec import Meta

from fieldterm.agent.repo.changes import FileChange, apply_changes
from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.repo.edits import plan_patch, plan_write
from fieldterm.agent.repo.hashline import ShownLines, plan_edits
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.tools.definition import (
    JsonObject,
    Preview,
    Tool,
    ToolCancelledError,
    ToolContext,
    ToolResult,
    tool,
)
from fieldterm.agent.truncation import safe_cut
from fieldterm.errors import FieldtermError

_T = TypeVar("_T")
_Run = Callable[..., Awaitable[ToolResult]]
_Plan = Callable[..., list[FileChange]]
"""Takes a tool's arguments by name, and returns what the call would change."""
_READ_SECONDS = 10
_SEARCH_SECONDS = 30
_MAX_ECHOED_LINES = 120


class RepoTools:
    """`current_scope` gives the scope of the running turn."""

    def __init__(self, current_scope: Callable[[], Scope | None]) -> None:
        self._current_scope = current_scope
        self._shown_lines = ShownLines()
        self._previewed: list[FileChange] = []
        self._tools: list[Tool] = []

    def tools(self) -> list[Tool]:
        if self._current_scope() is None:
            return []
        if not self._tools:
            self._tools = self._define_tools()
        return self._tools

    async def read(
        self, context: ToolContext, path: str, start: int = 1, end: int = 0, hashline: bool = False
    ) -> ToolResult:
        """Read a file or picture. Path suffixes: :A-B,C-D :raw; a.zip:member; d.db:table,
        d.db:table:KEY, d.db?q=SQL. hashline gives a tag for repo.edit.
        """
        from fieldterm.agent.repo.reading import Reader

        reader = Reader(
            scope=self._scope,
            deadline=Deadline(_READ_SECONDS),
            cut=partial(_cut, context),
            start=start,
            end=end,
            shown_lines=self._shown_lines if hashline else None,
        )
        reading = await _in_thread(partial(reader.read, path), reader.deadline)
        if hashline:
            reading.data["edit_with"] = 'describe_tools(["repo.edit"])'
        return ToolResult(reading.data, pictures=reading.pictures, is_bounded=True)

    async def list_paths(self, context: ToolContext, glob: str = "**") -> ToolResult:
        """List files, e.g. src/**/*.py."""
        from fieldterm.agent.repo.listing import list_files

        deadline = Deadline(_SEARCH_SECONDS)
        work = partial(list_files, self._scope, glob, deadline)
        return ToolResult(await _in_thread(work, deadline))

    async def search(
        self,
        context: ToolContext,
        query: str,
        glob: str = "**",
        regex: bool = False,
        ignore_case: bool = False,
        limit: Annotated[int, Meta(ge=1, le=300)] = 100,
    ) -> ToolResult:
        """Find lines in files."""
        from fieldterm.agent.repo.ripgrep import Query
        from fieldterm.agent.repo.search import search_files

        deadline = Deadline(_SEARCH_SECONDS)
        wanted = Query(query, regex, ignore_case)
        safe_position = partial(safe_cut, context.redactor())
        work = partial(search_files, self._scope, wanted, glob, limit, deadline, safe_position)
        return ToolResult(await _in_thread(work, deadline))

    async def patch(
        self, context: ToolContext, path: str, old: str, new: str, replace_all: bool = False
    ) -> ToolResult:
        """Replace exact text, unique unless replace_all."""
        changes = await asyncio.to_thread(self._plan_patch, path, old, new, replace_all)
        return await self._apply(changes)

    async def write(
        self, context: ToolContext, path: str, content: str, overwrite: bool = False
    ) -> ToolResult:
        """Create a file."""
        changes = await asyncio.to_thread(self._plan_write, path, content, overwrite)
        return await self._apply(changes)

    async def edit(self, context: ToolContext, patch: str) -> ToolResult:
        """Edit files by line number, all or none. For each file give the [path#TAG] line of
        repo.read(hashline=true), then operations, one a line: `SWAP A.=B:`, `DEL A.=B`,
        `INS.PRE N:`, `INS.POST N:`, `INS.HEAD:`, `INS.TAIL:`. New lines follow an operation as
        `+text`. Ranges are inclusive. Numbers count in the file as read, and must be of lines
        that you were shown. Returns the new tags.
        """
        edits = await asyncio.to_thread(plan_edits, self._scope, patch, self._shown_lines)
        result = await self._apply([edit.change for edit in edits])
        max_lines = _MAX_ECHOED_LINES // len(edits)
        reports = [
            edit.report(self._shown_lines, partial(_cut, context), max_lines) for edit in edits
        ]
        result.data["text"] = "\n".join(reports)
        return replace(result, is_bounded=True)

    def _define_tools(self) -> list[Tool]:
        def reading(function: _Run, name: str) -> Tool:
            return tool(function, "repo", "FILESYSTEM_READ", name=name, family="reading")

        def editing(function: _Run, name: str, plan: _Plan) -> Tool:
            preview = partial(self._preview, plan)
            return tool(
                function, "repo", "FILESYSTEM_WRITE", name=name, family="editing", preview=preview
            )

        return [
            reading(self.read, "repo.read"),
            reading(self.list_paths, "repo.list"),
            reading(self.search, "repo.search"),
            editing(self.patch, "repo.patch", self._plan_patch),
            editing(self.write, "repo.write", self._plan_write),
            replace(editing(self.edit, "repo.edit", self._plan_edit), exposure="on_demand"),
        ]

    @property
    def _scope(self) -> Scope:
        scope = self._current_scope()
        if scope is None:
            raise FieldtermError("This chat has no repository.")
        return scope

    def _plan_patch(
        self, path: str, old: str, new: str, replace_all: bool = False
    ) -> list[FileChange]:
        return [plan_patch(self._scope, path, old, new, replace_all)]

    def _plan_write(self, path: str, content: str, overwrite: bool = False) -> list[FileChange]:
        return [plan_write(self._scope, path, content, overwrite)]

    def _plan_edit(self, patch: str) -> list[FileChange]:
        return [edit.change for edit in plan_edits(self._scope, patch, self._shown_lines)]

    def _preview(self, plan: _Plan, arguments: JsonObject) -> Preview:
        """A call that cannot work fails here, before the person is asked about it."""
        changes = self._previewed = plan(**arguments)
        paths = "\n".join(change.path for change in changes)
        return Preview(paths, [change.diff() for change in changes])

    async def _apply(self, changes: list[FileChange]) -> ToolResult:
        """Write the changes, if they are the ones that the person was shown."""
        previewed, self._previewed = self._previewed, []
        if previewed and previewed != changes:
            raise FieldtermError(
                "A file changed while this call awaited approval. Nothing was written."
            )
        return await write_changes(self._scope, changes)


async def write_changes(scope: Scope, changes: list[FileChange]) -> ToolResult:
    """Make the changes, and return the result that shows them and lets a rewind undo them."""
    diffs = await asyncio.to_thread(lambda: [change.diff() for change in changes])
    paths = [change.path for change in changes]
    result = ToolResult({"written": paths}, changed=paths, diffs=diffs, files=changes)
    writing = asyncio.ensure_future(asyncio.to_thread(apply_changes, scope, changes))
    try:
        await asyncio.shield(writing)
    except asyncio.CancelledError:
        # The thread goes on, and what it writes must reach the log, or it could not be undone.
        await asyncio.wait([writing])
        if writing.exception():
            raise
        raise ToolCancelledError(result) from None
    return result


async def _in_thread(work: Callable[[], _T], deadline: Deadline) -> _T:
    """Run work that watches a deadline, which a stopped turn brings forward to now."""
    try:
        return await asyncio.to_thread(work)
    finally:
        deadline.cancel()


def _cut(context: ToolContext, text: str, length: int) -> str:
    return text[: safe_cut(context.redactor(), text, length)]
