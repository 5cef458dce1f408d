"""The agent's on-demand tools for looking into a box. The model reads their docstrings."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated

from msgspec import Meta

from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.engine import protocol as p
from fieldterm.engine.kernel_requests import list_variables
from fieldterm.engine.operations import Operations
from fieldterm.engine.provenance import reads_archive
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.graph import ancestors

APP_WAIT_SECONDS = 5.0
_POLL_SECONDS = 0.1
_MAX_PROBLEMS = 50
_MAX_VARIABLES = 200


class InspectionTools:
    """`is_watched` says whether an app is open, and `broadcast` sends it an event."""

    def __init__(
        self,
        operations: Operations,
        is_watched: Callable[[], bool],
        broadcast: Callable[[p.ShowBox], None],
    ) -> None:
        self._operations = operations
        self._document = operations.document
        self._is_watched = is_watched
        self._broadcast = broadcast

    def tools(self) -> list[Tool]:
        on_demand = partial(tool, exposure="on_demand", family="reading")
        readers = (self.check_box, self.list_variables, self.show_box)
        return [on_demand(reader, "boxes", "READ_DOCUMENT") for reader in readers]

    async def check_box(
        self, context: ToolContext, box: str, code: str | None = None
    ) -> ToolResult:
        """Find syntax errors, undefined names and likely mistakes in a box, or in `code` that you
        mean to put there. Nothing is run or changed.
        """
        from fieldterm.engine.tools.box_problems import find_problems

        await self._operations.sync_from_disk()
        document = self._document
        found = document.find(box)
        context.from_archive |= reads_archive(document, [found.id])
        inherited = ancestors(document.boxes, found.id)
        variables = await self._operations.runner.list_variables(inherited)
        problems = await asyncio.to_thread(
            find_problems,
            document.code(found) if code is None else code,
            [document.code(document.boxes[ancestor]) for ancestor in inherited],
            [variable.name for variable in variables],
        )
        listed = [problem._asdict() for problem in problems]
        return ToolResult(_first("problems", listed, _MAX_PROBLEMS))

    async def list_variables(self, context: ToolContext, box: str = "") -> ToolResult:
        """List the names, types and short previews of the variables that a box can use, or of all
        the boxes that have run.
        """
        document = self._document
        variables = await list_variables(document, self._operations.runner, box)
        variables = [variable for variable in variables if variable.box in document.boxes]
        context.from_archive |= reads_archive(document, [variable.box for variable in variables])
        listed = [
            {
                "name": variable.name,
                "type": variable.type,
                "size": variable.size,
                "preview": variable.preview,
                "box": document.boxes[variable.box].name,
            }
            for variable in variables
        ]
        return ToolResult(_first("variables", listed, _MAX_VARIABLES))

    async def show_box(
        self, context: ToolContext, box: str, line: Annotated[int, Meta(ge=1)] = 1
    ) -> ToolResult:
        """Open a box in the person's app, at a line. It takes them from what they are doing, so
        use it when they ask to see something.
        """
        await self._operations.sync_from_disk()
        found = self._document.find(box)
        line_count = self._document.code(found).count("\n") + 1
        if line > line_count:
            raise FieldtermError(f"The box ends at line {line_count}.")
        await wait_for_app(self._is_watched, APP_WAIT_SECONDS)
        self._broadcast(p.ShowBox(found.id, found.name, line))
        return ToolResult({"success": True})


async def wait_for_app(is_watched: Callable[[], bool], seconds: float) -> None:
    try:
        async with asyncio.timeout(seconds):
            while not is_watched():
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        raise FieldtermError("No app has this document open, so nothing was shown.") from None


def _first(key: str, items: list[JsonObject], limit: int) -> JsonObject:
    data: JsonObject = {key: items[:limit]}
    if len(items) > limit:
        data["left_out"] = len(items) - limit
    return data
