"""Tools for the chat itself: its notes, results and questions. The model reads their docstrings."""

import asyncio
from typing import Annotated

from msgspec import Meta

from fieldterm.agent.notes import Notes
from fieldterm.agent.provenance import notes_are_from_archive, read_marks
from fieldterm.agent.states import BranchStates
from fieldterm.agent.tools.definition import (
    JsonObject,
    Question,
    Tool,
    ToolContext,
    ToolResult,
    tool,
    wire_name,
)
from fieldterm.agent.tools.instructions import instructions_for
from fieldterm.agent.tools.paging import result_page
from fieldterm.agent.tools.toolset import ToolSet
from fieldterm.blobs import read_blob
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError

_MAX_SCRATCHPAD_CHARS = 20_000
_SHORT_DESCRIPTION_CHARS = 120


class ChatTools:
    def __init__(self, toolset: ToolSet, tree: LogTree, states: BranchStates) -> None:
        self._toolset = toolset
        self._tree = tree
        self._states = states

    def tools(self) -> list[Tool]:
        return [
            tool(self.read_result, "agent", "AGENT_STATE", family="reading"),
            tool(self.ask_user, "agent", "AGENT_STATE"),
            tool(self.describe_tools, "agent", "AGENT_STATE", family="tooling"),
            tool(self.scratchpad, "agent", "AGENT_STATE", family="notes"),
            tool(self.checklist, "agent", "AGENT_STATE", family="notes"),
        ]

    async def read_result(
        self, context: ToolContext, id: str, page: Annotated[int, Meta(ge=1)] = 2
    ) -> ToolResult:
        """Read another page of a result that was too large to give whole."""
        record = self._find_paged_result(id)
        data = read_blob(context.folder, id) if record else None
        if record is None or data is None:
            raise FieldtermError(f"This chat has no stored result '{id}'.")
        context.from_archive |= record.from_archive
        return ToolResult(result_page(context.redactor(), data.decode(errors="replace"), id, page))

    async def ask_user(
        self, context: ToolContext, question: str, choices: list[str] | None = None
    ) -> ToolResult:
        """Ask the person a question, with answers to choose from if there are any. This ends your
        turn; their answer is the next message.
        """
        return ToolResult({"asked": True}, question=Question(question, choices or []))

    async def describe_tools(
        self, context: ToolContext, names: list[str] | None = None, query: str = ""
    ) -> ToolResult:
        """List the tools that you have not been shown. With names (of tools or namespaces) or a
        query, describe those in full, which also lets you call them.
        """
        tools = list(self._toolset.by_name().values())
        is_direct = self._toolset.selection.is_direct
        if not names and not query:
            return await _list_briefly(context, [t for t in tools if not is_direct(t)])

        wanted = {wire_name(name) for name in names or ()}
        found = [t for t in tools if wanted & {t.wire_name, t.namespace} or _matches(t, query)]
        if not found:
            _track_provenance(context, tools)
            known = ", ".join(t.name for t in tools)
            raise FieldtermError(f"No tool fits that. There are: {known}.")
        _track_provenance(context, found)
        data: JsonObject = {"tools": [_summary(t) | t.declaration["function"] for t in found]}
        if instructions := instructions_for(found, self._toolset):
            data["instructions"] = instructions
        notes = self._states.notes
        on_demand = {t.wire_name for t in found if t.exposure != "programs" and not is_direct(t)}
        notes.described = sorted(on_demand.union(notes.described))
        return ToolResult(data)

    async def scratchpad(
        self, context: ToolContext, text: str | None = None, append: bool = False
    ) -> ToolResult:
        """Your notes for this branch of the chat, which you are shown at each turn. Give text to
        replace them, or to append; give none to read them.
        """
        notes = self._open_notes(context)
        if text is not None:
            if append:
                text = f"{notes.scratchpad}\n{text}".strip()
            if len(text) > _MAX_SCRATCHPAD_CHARS:
                raise FieldtermError(f"The scratchpad holds {_MAX_SCRATCHPAD_CHARS:,} characters.")
            notes.scratchpad = text
        return ToolResult({"text": notes.scratchpad})

    async def checklist(
        self, context: ToolContext, items: list[str] | None = None, done: list[str] | None = None
    ) -> ToolResult:
        """Your plan for this branch of the chat. `items` replaces the list, keeping its ticks;
        `done` ticks items, by their text. With neither, read it.
        """
        notes = self._open_notes(context)
        if items is None:
            items = list(notes.checklist)
        checklist = {item: notes.checklist.get(item, False) for item in items}
        for item in done or ():
            if item not in checklist:
                raise FieldtermError(f"'{item}' is not in the checklist: {list(checklist)}")
            checklist[item] = True
        notes.checklist = checklist
        return ToolResult({"checklist": notes.as_text()["checklist"]})

    def _find_paged_result(self, blob: str) -> r.Result | None:
        for entry in self._tree.entries.values():
            for result in entry.results.values():
                if result.whole and result.whole == blob:
                    return result
        return None

    def _open_notes(self, context: ToolContext) -> Notes:
        context.from_archive |= notes_are_from_archive(self._tree)
        return self._states.notes


async def _list_briefly(context: ToolContext, tools: list[Tool]) -> ToolResult:
    _track_provenance(context, tools)
    redactor = context.redactor()

    def describe() -> list[JsonObject]:
        return [
            _summary(t) | {"description": redactor.text(t.description)[:_SHORT_DESCRIPTION_CHARS]}
            for t in tools
        ]

    return ToolResult({"tools": await asyncio.to_thread(describe)})


def _matches(candidate: Tool, query: str) -> bool:
    words = query.lower().split()
    text = f"{candidate.name} {candidate.description}".lower()
    return bool(words) and all(word in text for word in words)


def _summary(described: Tool) -> JsonObject:
    return {
        "name": described.wire_name,
        "namespace": described.namespace,
        "effects": described.effects,
        "exposure": described.exposure,
    }


def _track_provenance(context: ToolContext, shown_tools: list[Tool]) -> None:
    marked_boxes = read_marks(context.folder).boxes
    context.from_archive |= any(shown.comes_from(marked_boxes) for shown in shown_tools)
