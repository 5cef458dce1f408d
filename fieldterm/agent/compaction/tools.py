"""Tools with which the model manages its own context. It reads their docstrings."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from msgspec import Meta

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.compaction.points import format_points, span_of
from fieldterm.agent.sent_turns import sent_entries
from fieldterm.agent.states import BranchStates
from fieldterm.agent.templates import prompt
from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult, tool
from fieldterm.agent.truncation import safe_cut
from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogEntry, LogTree
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError

_PAGE_CHARS = 4_000
"""Less than other results' pages, since a chat that was compacted may be short of room."""


class ContextTools:
    def __init__(self, log: ChatLog, states: BranchStates) -> None:
        self._log = log
        self._tree = log.tree
        self._states = states
        self._detour_tools = [
            tool(function, "agent", "AGENT_STATE", exposure="on_demand", family="notes")
            for function in (self.checkpoint, self.rewind)
        ]
        self._read_back = tool(self.read_back, "agent", "AGENT_STATE", family="reading")
        self._unlisted_read_back = replace(self._read_back, exposure="hidden")

    def tools(self) -> list[Tool]:
        """`read_back` takes no room in a request until there is a summary to use it on."""
        read_back = self._read_back if self._tree.has_summaries else self._unlisted_read_back
        return [*self._detour_tools, read_back]

    async def read_back(
        self, context: ToolContext, source: str, page: Annotated[int, Meta(ge=1)] = 1
    ) -> ToolResult:
        """Read the messages that a summary cites. `source` is an address or FIRST..LAST."""
        blocks = cited_blocks(self._tree, [source.strip("[] ")])
        entries = self._tree.entries
        context.from_archive |= any(
            entries[node_of(block.address)].holds_archive_text for block in blocks
        )
        text = format_blocks(blocks)
        pages = max(1, math.ceil(len(text) / _PAGE_CHARS))
        if page > pages:
            raise FieldtermError(f"The last page of {source} is {pages}.")
        redactor = context.redactor()
        start = safe_cut(redactor, text, (page - 1) * _PAGE_CHARS)
        end = safe_cut(redactor, text, page * _PAGE_CHARS)
        return ToolResult({"page": page, "pages": pages, "text": text[start:end]})

    async def checkpoint(self, context: ToolContext, goal: str) -> ToolResult:
        """Mark the start of a detour, such as a long search. `rewind` then replaces the detour in
        your context by your report of it.
        """
        if anchor := self._open_checkpoint():
            detour = self._sent_since(anchor)
            if detour is None:
                reason = "its start is no longer in the context"
            elif any(map(_is_from_person, detour)):
                reason = "the person has spoken since"
            else:
                raise FieldtermError("A checkpoint is open already. Call `rewind` first.")
            closed = f"The last checkpoint was closed with no report: {reason}."
            self._log.append(r.Note(*self._log.next_node(), "status", closed))
        text = f"Checkpoint: {one_line(context.secrets.hide(goal), 200)}"
        self._log.append(r.Note(*self._log.next_node(), "status", text, checkpoint=True))
        notes = self._states.notes
        notes.described = sorted({*notes.described, "rewind"})
        return ToolResult({"next": "Call rewind(report) when the detour is over."})

    async def rewind(self, context: ToolContext, report: str) -> ToolResult:
        """Replace everything since `checkpoint` by this report. Put in it all that you will need.
        No edit is undone.
        """
        anchor = self._open_checkpoint()
        if anchor is None:
            raise FieldtermError("No checkpoint is open.")
        detour = self._sent_since(anchor)
        if detour is None:
            raise FieldtermError("The checkpoint is no longer in your context. Just go on.")
        replies = [entry for entry in detour if isinstance(entry.step, r.Reply)]
        if not replies:
            raise FieldtermError("Nothing has happened since the checkpoint.")
        if not report.strip():
            raise FieldtermError("The report is empty.")

        kept = [entry for entry in detour if _is_from_person(entry)]
        calls = replies[-1].replied.calls if replies[-1].replied else []
        if [call.tool for call in calls] != ["rewind"]:  # The other results are yet to be read.
            kept.append(replies[-1])
        span = span_of([anchor, replies[-1]])
        points = [r.Point("Report", context.secrets.hide(report.strip()), [span])]
        summary = r.Summary(
            *self._log.next_node(),
            kind="detour",
            text=prompt("detour_summary", span=span, points=format_points(points)),
            points=points,
            span=span,
            author=context.caller,
            from_archive=context.from_archive,
            first=anchor.step.id,
            last=detour[-1].step.id,
            keeps=[entry.step.id for entry in kept],
        )
        self._log.append(summary, sync=True)
        return ToolResult({"rewound": True})

    def _open_checkpoint(self) -> LogEntry | None:
        for entry in reversed(self._tree.path_to(self._tree.head)):
            if isinstance(entry.step, r.Summary) and entry.step.kind == "detour":
                return None
            if isinstance(entry.step, r.Note) and entry.step.checkpoint:
                return entry
        return None

    def _sent_since(self, anchor: LogEntry) -> list[LogEntry] | None:
        """Return the anchor and what follows it, or None if it is no longer sent."""
        sent = sent_entries(self._tree.path_to(self._tree.head))
        return next((sent[index:] for index, entry in enumerate(sent) if entry is anchor), None)


def _is_from_person(entry: LogEntry) -> bool:
    step = entry.step
    if isinstance(step, r.Steer | r.Wake) and step.mail:
        return step.mail.kind in ("person", "parent")
    return isinstance(step, r.Request) or (isinstance(step, r.Steer) and not step.about_jobs)


def cited_blocks(tree: LogTree, sources: Sequence[str]) -> list[Block]:
    """Return the cited blocks, without thinking or the notes that are only for the person."""
    chat = Chat(tree.info(), tree.nodes())
    return [
        block
        for source in sources
        for block in chat.resolve(source)
        if block.kind not in ("thinking", "status", "failure")
    ]


def format_blocks(blocks: Sequence[Block]) -> str:
    return "\n\n".join(f"[{block.address}] {block.kind}: {block.text}" for block in blocks)
