"""Keeps a chat's history within the model's window, and writes summaries to its log."""

from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

from fieldterm.agent.compaction import points as p
from fieldterm.agent.compaction import sizes
from fieldterm.agent.compaction.summariser import Stretch, Summariser, Written, window_of
from fieldterm.agent.context import ContextPart
from fieldterm.agent.events import Activity, Emit
from fieldterm.agent.providers import provider
from fieldterm.agent.providers.client import ModelClient
from fieldterm.agent.sent_turns import sent_turns
from fieldterm.agent.templates import prompt
from fieldterm.agent.tools.toolset import ToolSet
from fieldterm.agent.turn_log import TurnLog
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogEntry, LogTree

CompactOutcome = Literal["compacted", "nothing", "no shorter"]
_ALWAYS_FITS_CHARS = 2_000
"""A history this short is not worth a summary, whatever the window."""


class Compactor:
    """Serves one turn, or one command."""

    def __init__(
        self,
        client: ModelClient,
        log: TurnLog,
        tools: ToolSet,
        emit: Emit,
        is_automatic: bool,
        on_summary: Callable[[r.Summary], None] = lambda summary: None,
    ) -> None:
        self._on_summary = on_summary
        self._is_automatic = is_automatic
        self._overflows: dict[str, int] = {}
        """The estimated tokens of the last request that each model found too long."""
        self._entry_chars: dict[str, int] = {}
        self._client = client
        self._log = log
        self._tree = log.tree
        self._tools = tools
        self._emit = emit
        self._summariser = Summariser(client, log, emit)

    async def respond(self, context: list[ContextPart]) -> r.Replied:
        """Get the model's next response, after making room for it."""
        if not self._is_automatic or self._client.models.script:
            return await self._client.respond(context, self._tools)
        await self._make_room(context)
        return await self._client.respond(context, self._tools, lambda: self._shrink(context))

    async def _shrink(self, context: list[ContextPart]) -> bool:
        """The window is smaller than was thought, or the fallback model's is. Compact for it."""
        assert self._client.model
        before = self._chars(self._sent())
        chars = self._fixed_chars(context) + before
        self._overflows[self._client.model.name] = chars // sizes.CHARS_PER_TOKEN
        await self._make_room(context)
        return self._chars(self._sent()) < before

    async def _make_room(self, context: list[ContextPart]) -> None:
        """Compact a history that is too long. Then cut its results, if that was not enough."""
        self._client.max_result_chars = 0
        sent = self._sent()
        chars = self._chars(sent)
        if chars < _ALWAYS_FITS_CHARS:
            return
        budget = await self._budget(context, sent)
        if chars <= budget.history:
            return
        cut = sizes.cut_index(sent, budget.recent)
        newest = sent[cut].step
        if isinstance(newest, r.Request) and len(newest.text) > 2 * budget.history:
            return  # No summary would make room for it, and it will not be sent again.
        if self._chars(sent[:cut]) > budget.summary:
            self._write_compaction(await self._summary_of(sent, cut, budget))
        self._client.max_result_chars = sizes.result_limit(self._sent(), budget.history)

    async def compact_now(self, context: list[ContextPart], focus: str) -> CompactOutcome:
        """Compact all but the last turn, or more if that is long."""
        turns = sent_turns(self._tree.path_to(self._tree.head))
        if not turns:
            return "nothing"
        sent = self._sent()
        budget = await self._budget(context, sent)
        cut = max(len(sent) - len(turns[-1]), sizes.cut_index(sent, budget.recent))
        if not any(isinstance(entry.step, r.Reply) for entry in sent[:cut]):
            return "nothing"
        summary = await self._summary_of(sent, cut, budget, focus)
        replaced = [entry for entry in sent[:cut] if entry.step.id not in summary.keeps]
        if len(summary.text) >= self._chars(replaced):
            return "no shorter"
        self._write_compaction(summary)
        return "compacted"

    def _write_compaction(self, summary: r.Summary) -> None:
        self._log.chat.append(summary, sync=True)
        self._on_summary(summary)

    async def summarise_branch(self, context: list[ContextPart], tip: str) -> r.Summary:
        """Add to this branch a summary of what only the branch that ends at `tip` has."""
        entries = only_on_branch(self._tree, tip)
        budget = await self._budget(context, self._sent())
        stretch = Stretch(entries, p.span_of(entries), budget.summary)
        written = await self._summariser.write(stretch)
        summary = self._record("branch", written, stretch, entries)
        self._log.chat.append(summary, sync=True)
        return summary

    def _sent(self) -> list[LogEntry]:
        return [entry for turn in sent_turns(self._tree.path_to(self._tree.head)) for entry in turn]

    async def _budget(self, context: list[ContextPart], sent: list[LogEntry]) -> sizes.Budget:
        window = provider.DEFAULT_CONTEXT_TOKENS
        if model := self._client.model:
            if not provider.is_loaded():
                self._emit(Activity("loading the model library"))
                await provider.load()
            window = window_of(model, self._client.models)
            window = min(window, self._overflows.get(model.name, window))
        fixed_chars = self._fixed_chars(context)
        return sizes.budget_for(window, fixed_chars, self._chars_per_token(sent, fixed_chars))

    def _chars_per_token(self, sent: Sequence[LogEntry], fixed_chars: int) -> float:
        """Measure by the latest reply, if what it was sent is still what comes before it."""
        summarised = max(
            (entry.step.time for entry in sent if isinstance(entry.step, r.Summary)), default=0.0
        )
        for index in reversed(range(len(sent))):
            entry = sent[index]
            if entry.node.usage and entry.step.time > summarised:
                return sizes.measured_chars_per_token(
                    entry, fixed_chars + self._chars(sent[:index])
                )
        return sizes.CHARS_PER_TOKEN

    def _chars(self, entries: Sequence[LogEntry]) -> int:
        """Each entry is measured once. Between rounds, which is when this runs, none can grow."""
        total = 0
        for entry in entries:
            size = self._entry_chars.get(entry.step.id)
            if size is None:
                size = self._entry_chars[entry.step.id] = sizes.entry_chars(entry)
            total += size
        return total

    def _fixed_chars(self, context: list[ContextPart]) -> int:
        declarations = msgspec.json.encode([tool.declaration for tool in self._tools.offered()])
        return len(declarations) + sum(len(part.text) for part in context)

    async def _summary_of(
        self, sent: list[LogEntry], cut: int, budget: sizes.Budget, focus: str = ""
    ) -> r.Summary:
        replaced = sent[:cut]
        path = self._tree.path_to(self._tree.head)
        ids = [entry.step.id for entry in path]
        # Summaries are sent ahead of their place in the branch, so the last may not be the latest.
        covered = path[: 1 + max(ids.index(entry.step.id) for entry in _originals(replaced))]

        first = replaced[0].step
        earlier = first if isinstance(first, r.Summary) and first.kind == "compaction" else None
        stretch = Stretch(
            entries=replaced[1:] if earlier else replaced,
            span=p.span_of(covered),
            max_chars=budget.summary,
            earlier=[point for point in earlier.points if point.section != p.FILES]
            if earlier
            else [],
            earlier_from_archive=bool(earlier and earlier.from_archive),
            focus=focus,
        )
        written = await self._summariser.write(stretch)
        summary = self._record("compaction", written, stretch, covered)
        summary.first = first.id
        summary.last = replaced[-1].step.id
        summary.keeps = _messages_of_cut_turn(sent, cut, budget.recent // 2)
        return summary

    def _record(
        self, kind: r.SummaryKind, written: Written, stretch: Stretch, covered: list[LogEntry]
    ) -> r.Summary:
        files = p.file_points(
            entry for entry in covered if written.from_archive or not entry.holds_archive_text
        )
        hide = self._log.secrets.hide
        points = [
            r.Point(point.section, hide(point.text), point.sources)
            for point in p.fit_points([*written.points, *files], stretch.max_chars)
        ]
        return r.Summary(
            *self._log.chat.next_node(),
            kind=kind,
            text=prompt(f"{kind}_summary", span=stretch.span, points=p.format_points(points)),
            points=points,
            span=stretch.span,
            author=written.author,
            from_archive=written.from_archive,
        )


def only_on_branch(tree: LogTree, tip: str) -> list[LogEntry]:
    """Return the entries that lead to `tip`, and that the current branch does not have."""
    shared = {entry.step.id for entry in tree.path_to(tree.head)}
    return [entry for entry in tree.path_to(tip) if entry.step.id not in shared]


def _originals(entries: list[LogEntry]) -> list[LogEntry]:
    return [entry for entry in entries if not isinstance(entry.step, r.Summary)] or entries


def _messages_of_cut_turn(sent: list[LogEntry], cut: int, max_chars: int) -> list[str]:
    """Return what the person said in the turn that the cut divides, as far as there is room."""
    if isinstance(sent[cut].step, r.Request | r.Wake | r.Seed):
        return []
    keeps = []
    for entry in reversed(sent[:cut]):
        if isinstance(entry.step, r.Request | r.Steer | r.Wake):
            if (size := sizes.entry_chars(entry)) <= max_chars:
                keeps.append(entry.step.id)
                max_chars -= size
            if not isinstance(entry.step, r.Steer):
                break
    return keeps[::-1]
