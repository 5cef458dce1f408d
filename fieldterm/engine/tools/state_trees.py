"""The agent's on-demand tools for the histories of boxes. The model reads their docstrings."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta

from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult, tool
from fieldterm.engine import protocol as p
from fieldterm.engine.operations import Operations
from fieldterm.engine.provenance import reads_archive
from fieldterm.engine.tools.inspection import wait_for_app
from fieldterm.errors import FieldtermError

APP_WAIT_SECONDS = 15.0
_STATES_PER_PAGE = 40
_CHARS_PER_PAGE = 6000
_MAX_TITLE_CHARS = 180
Offset = Annotated[int, Meta(ge=0)]


class StateTreeTools:
    def __init__(
        self,
        operations: Operations,
        is_watched: Callable[[], bool],
        broadcast: Callable[[p.ShowState], None],
    ) -> None:
        self._document = operations.document
        self._trees = operations.state_trees
        self._is_watched = is_watched
        self._broadcast = broadcast

    def tools(self) -> list[Tool]:
        on_demand = partial(tool, exposure="on_demand")
        readers = (self.list_states, self.read_state, self.show_state)
        return [
            *(on_demand(each, "states", "READ_DOCUMENT", family="reading") for each in readers),
            on_demand(self.fork_state, "states", "EXECUTE_CODE", family="computing"),
        ]

    async def list_states(
        self, context: ToolContext, tree: str = "", query: str = "", offset: Offset = 0
    ) -> ToolResult:
        """List the histories that boxes offer with `state_tree`. Given one, list 40 of its states,
        or of those whose id or title holds the query.
        """
        self._track_provenance(context, tree)
        if not tree:
            return ToolResult({"trees": msgspec.to_builtins(self._trees.trees())})
        found = [
            state
            for state in await self._trees.states(tree)
            if query.casefold() in f"{state.id}\n{state.title}".casefold()
        ]
        end = offset + _STATES_PER_PAGE
        page = found[offset:end]
        for state in page:
            state.title = (await context.redact(state.title))[:_MAX_TITLE_CHARS]
        next_offset = end if end < len(found) else None
        states = msgspec.to_builtins(page)
        return ToolResult({"states": states, "total": len(found), "next_offset": next_offset})

    async def read_state(
        self,
        context: ToolContext,
        tree: str,
        state: str,
        offset: Offset = 0,
        expected_hash: str = "",
    ) -> ToolResult:
        """Read 6,000 characters about a state. For a later page, give the first page's hash."""
        self._track_provenance(context, tree)
        if offset and not expected_hash:
            raise FieldtermError("A later page needs `expected_hash`, from the first page.")
        text = await context.redact(await self._trees.inspect(tree, state))
        digest = hashlib.sha256(text.encode()).hexdigest()[:16]
        if expected_hash not in ("", digest):
            raise FieldtermError("The state's text has changed. Start again from offset 0.")
        if offset and offset >= len(text):
            raise FieldtermError(f"The text has only {len(text):,} characters.")
        end = offset + _CHARS_PER_PAGE
        next_offset = end if end < len(text) else None
        page = {"text": text[offset:end], "hash": digest, "next_offset": next_offset}
        return ToolResult(page, is_bounded=True)

    async def show_state(self, context: ToolContext, tree: str, state: str) -> ToolResult:
        """Open a history in the person's app, with this state selected. It is not restored."""
        self._track_provenance(context, tree)
        await self._trees.own_id(tree, state)
        await wait_for_app(self._is_watched, APP_WAIT_SECONDS)
        self._broadcast(p.ShowState(self._trees.describe(tree), state))
        return ToolResult({"success": True})

    async def fork_state(
        self, context: ToolContext, tree: str, state: str, name: str
    ) -> ToolResult:
        """Start a named branch from a state, if its history has `can_fork`."""
        self._track_provenance(context, tree)
        return ToolResult({"result": await self._trees.fork(tree, state, name)})

    def _track_provenance(self, context: ToolContext, tree: str) -> None:
        """Without a known tree, the answer or the error names them all."""
        offered = self._trees.registrations()
        involved = [offered[tree]] if tree in offered else offered.values()
        boxes = [each.box for each in involved if each.box in self._document.boxes]
        context.from_archive |= reads_archive(self._document, boxes)
