"""The slash commands that write summaries, and the one that shows what they cite."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from fieldterm.agent.compaction.compactor import Compactor, only_on_branch
from fieldterm.agent.compaction.sizes import CHARS_PER_TOKEN, total_chars
from fieldterm.agent.compaction.tools import cited_blocks, format_blocks
from fieldterm.agent.context import ContextPart
from fieldterm.agent.sent_turns import sent_entries
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError

_MIN_REPLIES_TO_OFFER = 6
_MAX_ZOOM_CHARS = 20_000


class SummaryJob(NamedTuple):
    """The outcome of a command that asks a model. It is queued and stopped as a turn is."""

    write: Callable[[Compactor, list[ContextPart]], Awaitable[str]]
    when_stopped: str = "Stopped. No summary was written."

    async def run(self, compactor: Compactor, context: Awaitable[list[ContextPart]]) -> str:
        try:
            return await self.write(compactor, await context)
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
            return self.when_stopped


def compact(tree: LogTree, focus: str) -> SummaryJob:
    def history_tokens() -> int:
        return total_chars(sent_entries(tree.path_to(tree.head))) // CHARS_PER_TOKEN

    async def write(compactor: Compactor, context: list[ContextPart]) -> str:
        before = history_tokens()
        outcome = await compactor.compact_now(context, focus)
        if outcome == "nothing":
            return "There is nothing to compact yet: the last turn always stays."
        if outcome == "no shorter":
            return "The history stays as it is, since its summary came out no shorter."
        return (
            f"The history was about {before:,} tokens, and is now about {history_tokens():,}."
            " /zoom shows what the summary cites."
        )

    return SummaryJob(write)


def summarise_branch(tree: LogTree, number: str) -> SummaryJob:
    tips = {str(index): tip for index, tip in enumerate(tree.tips, 1)}
    tip = tips.get(number) if number else tree.last_rewound_from or tree.left_from
    if tip is None:
        raise FieldtermError("/summarise takes the number of another branch. /branches lists them.")
    if not any(entry.node.blocks for entry in only_on_branch(tree, tip)):
        raise FieldtermError("That branch has nothing that this one lacks.")

    async def write(compactor: Compactor, context: list[ContextPart]) -> str:
        await compactor.summarise_branch(context, tip)
        return "The agent now has a summary of that branch. /zoom shows what it cites."

    return SummaryJob(write)


def offer_branch_summary(tree: LogTree) -> list[str]:
    """Return a line that offers a summary, if much was done on the branch that was just left."""
    tip = tree.last_rewound_from or tree.left_from
    left = only_on_branch(tree, tip) if tip else []
    if sum(isinstance(entry.step, r.Reply) for entry in left) < _MIN_REPLIES_TO_OFFER:
        return []
    return ["/summarise tells the agent what was tried on the branch that you left."]


def zoom(tree: LogTree, number: str) -> str:
    """List the points of the branch's latest summary, or show the messages that one cites."""
    summary = tree.latest_summary(tree.head)
    if summary is None:
        raise FieldtermError("This branch has no summary. /compact writes one.")
    points = {str(index): point for index, point in enumerate(summary.points, 1)}
    if not number:
        lines = [f"{index}. {point.section}: {point.text}" for index, point in points.items()]
        return "\n".join([*lines, "/zoom N shows the messages that a point cites."])
    if number not in points:
        raise FieldtermError(f"/zoom takes the number of a point: 1 to {len(points)}.")
    text = format_blocks(cited_blocks(tree, points[number].sources))
    if len(text) > _MAX_ZOOM_CHARS:
        rest = f"fieldterm show {tree.info().name} has the rest."
        text = f"{text[:_MAX_ZOOM_CHARS]}\n… {rest}"
    return text
