"""The `repo.*` tools, for the files of a checkout. The model reads the tools' docstrings."""

import asyncio
from collections.abc import Callable
from functools import partial

from fieldterm.agent.repo.access import open_file, read_all
from fieldterm.agent.repo.changes import FileChange, apply_changes
from fieldterm.agent.repo.edits import plan_patch, plan_write
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.repo.text_file import TextFile
from fieldterm.agent.tools.definition import (
    JsonObject,
    Preview,
    Tool,
    ToolCancelledError,
    ToolContext,
    ToolResult,
    tool,
)
from fieldterm.errors import FieldtermError


class RepoTools:
    """`current_scope` gives the scope of the running turn."""

    def __init__(self, current_scope: Callable[[], Scope | None]) -> None:
        self._current_scope = current_scope
        editing = partial(tool, family="editing")
        self._tools = [
            tool(self.read, "repo", "FILESYSTEM_READ", name="repo.read", family="reading"),
            editing(
                self.patch,
                "repo",
                "FILESYSTEM_WRITE",
                name="repo.patch",
                preview=partial(self._preview, plan_patch),
            ),
            editing(
                self.write,
                "repo",
                "FILESYSTEM_WRITE",
                name="repo.write",
                preview=partial(self._preview, plan_write),
            ),
        ]

    def tools(self) -> list[Tool]:
        return self._tools if self._current_scope() else []

    async def read(
        self, context: ToolContext, path: str, start: int = 1, end: int = 0
    ) -> ToolResult:
        """Read a file's lines."""
        with open_file(self._scope, path) as file:
            lines = TextFile.decode(read_all(file, path), path).lines
        rows = list(enumerate(lines, 1))[start - 1 : end or start + 1999]
        text = "\n".join(f"{number}:{line}" for number, line in rows)
        return ToolResult({"path": path, "total": len(lines), "text": text})

    async def patch(
        self, context: ToolContext, path: str, old: str, new: str, replace_all: bool = False
    ) -> ToolResult:
        """Replace exact text, which must be unique unless replace_all."""
        return await self._apply([plan_patch(self._scope, path, old, new, replace_all)])

    async def write(
        self, context: ToolContext, path: str, content: str, overwrite: bool = False
    ) -> ToolResult:
        """Create a file."""
        return await self._apply([plan_write(self._scope, path, content, overwrite)])

    @property
    def _scope(self) -> Scope:
        scope = self._current_scope()
        if scope is None:
            raise FieldtermError("This chat has no repository.")
        return scope

    def _preview(self, plan: Callable[..., FileChange], arguments: JsonObject) -> Preview:
        change = plan(self._scope, **arguments)
        return Preview(change.path, [change.diff()])

    async def _apply(self, changes: list[FileChange]) -> ToolResult:
        paths = [change.path for change in changes]
        diffs = [change.diff() for change in changes]
        result = ToolResult({"written": paths}, changed=paths, diffs=diffs, files=changes)
        writing = asyncio.ensure_future(asyncio.to_thread(apply_changes, self._scope, changes))
        try:
            await asyncio.shield(writing)
        except asyncio.CancelledError:
            await asyncio.wait([writing])
            if writing.exception():
                raise
            raise ToolCancelledError(result) from None
        return result
