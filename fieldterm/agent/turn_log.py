"""Writes what happens in one turn to the chat log, so that the loop need not know its records."""

import time
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.context import ContextPart, join_parts
from fieldterm.agent.events import Activity, Emit
from fieldterm.agent.repo.versions import edit_record, keep_versions
from fieldterm.agent.secrets.chat_secrets import ChatSecrets
from fieldterm.agent.shell.commits import commits_of_call
from fieldterm.agent.states import BranchStates
from fieldterm.agent.tools.definition import (
    JsonObject,
    Preview,
    Tool,
    ToolContext,
    ToolResult,
    wire_name,
)
from fieldterm.agent.tools.paging import MAX_UNPAGED_CHARS, result_page
from fieldterm.agent.tools.toolset import ToolSet
from fieldterm.agent.types import CallSummary, TurnResult
from fieldterm.blobs import store_blob
from fieldterm.chatlog.model import Call
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.diffs import Diff
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.tool_text import gist_of
from fieldterm.chatlog.work.model import Commit
from fieldterm.errors import describe

MAX_PROGRESS_LINES = 50


class TurnLog:
    def __init__(
        self,
        chat: ChatLog,
        states: BranchStates,
        secrets: KnownSecrets,
        chat_secrets: ChatSecrets | None = None,
    ) -> None:
        self.chat_secrets = chat_secrets or ChatSecrets(secrets)
        self.chat = chat
        self.tree = chat.tree
        self.secrets = secrets
        self.calls: list[CallSummary] = []
        self.latest_results: dict[str, JsonObject] = {}
        """The latest result of each tool in this turn, by the tool's wire name."""
        self.awaited: r.Await | None = None
        self._states = states
        self._saved_state_keys: set[str] = set()
        self._warnings: set[str] = set()
        self._unwritten_warnings: list[str] = []
        self._offered_tools: list[Tool] = []

    def note(self, text: str, keep_from: str = "") -> None:
        """Add a status line for the person. No model sees it."""
        text = self.secrets.hide(text)
        self.chat.append(r.Note(*self.chat.next_node(), "status", text, keep_from))

    def warn(self, text: str) -> None:
        """Queue a warning, to be written between rounds. Each is written once in a turn."""
        text = self.secrets.hide(text)
        if text not in self._warnings:
            self._warnings.add(text)
            self._unwritten_warnings.append(text)

    def write_warnings(self) -> None:
        warnings, self._unwritten_warnings = self._unwritten_warnings, []
        for text in warnings:
            self.chat.append_or_defer(r.Note(*self.chat.next_node(), "failure", text))

    def write_queued_messages(self) -> None:
        self.chat.append(r.Steer(*self.chat.next_node(), "\n\n".join(self.tree.waiting)))

    def write_setup(self, model: str, context: list[ContextPart], tools: ToolSet) -> None:
        """Record the instructions and tools that the model is given, if they have changed."""
        offered = tools.offered()
        if list(map(id, offered)) == list(map(id, self._offered_tools)):
            return
        self._offered_tools = offered
        declarations = msgspec.json.encode([tool.declaration for tool in offered])
        setup = r.Setup(
            node=self.tree.head or "",
            model=model,
            instructions=self.store_blob(join_parts(context, stable=True).encode(), ".md"),
            context=self.store_blob(join_parts(context, stable=False).encode(), ".md"),
            tools=self.store_blob(declarations, ".json"),
            boxes=dict(tool.origin for tool in tools.by_name().values() if tool.origin),
        )
        self.chat.append(setup)

    async def write_end(self, ending: r.Ending, result: TurnResult) -> None:
        chat = self.chat
        try:
            await self._save_states()
        except OSError as error:
            self.warn(f"The states were not saved: {describe(error)}")
        self.write_warnings()
        if ending == "asked":
            chat.append_or_defer(r.Note(*chat.next_node(), "reply", result.reply))
        elif ending == "awaiting" and self.awaited:
            chat.append_or_defer(r.Note(*chat.next_node(), "status", result.reply), self.awaited)
        elif ending in ("failed", "capped"):
            # If such a turn stayed, each later one would overflow too and drop all before it.
            never_fitted = result.error_kind == "overflow" and result.rounds == 0
            note = r.Note(*chat.next_node(), "failure", result.problem, leave_out=never_fitted)
            chat.append_or_defer(note)
        chat.append_or_defer(*self.tree.closing_records(ending, result.choices))

    async def save_states_before(self, message: r.Step) -> None:
        self._saved_state_keys = set(self._states.names())
        states = await self._states.capture(self.warn)
        self.chat.append(r.Saved(message.id, states, before=True))

    async def save_new_states(self) -> None:
        """Save the states of boxes that have just run, so a rewind can undo their first call."""
        new_keys = self._states.names().keys() - self._saved_state_keys
        if new_keys:
            self._saved_state_keys |= new_keys
            await self._save_states(only=new_keys)

    async def save_notes(self) -> None:
        await self._save_states(only=())

    async def _save_states(self, only: Iterable[str] | None = None) -> None:
        states = await self._states.capture(self.warn, only)
        latest = self.tree.latest_states
        changed = {key: digest for key, digest in states.items() if latest.get(key) != digest}
        if changed:
            self.chat.append_or_defer(r.Saved(self.tree.head or "", changed))

    def store_blob(self, data: bytes, suffix: str) -> str:
        return store_blob(self.chat.document, data, suffix).name

    def reply_text(self, response: r.Replied) -> str:
        blocks = self.tree.entries[response.node].node.blocks
        return "".join(block.body for block in blocks if block.kind == "reply")

    def span_from(self, message: r.Step) -> str:
        """Return the range of addresses from a message to the branch's last block."""
        path = self.tree.path_to(self.tree.head)
        last = next(entry.node for entry in reversed(path) if entry.node.blocks)
        return f"{message.id}.b0..{last.id}.b{len(last.blocks) - 1}"


class CallLog:
    """Records one call by the model. If it is a program, this includes the calls that it makes."""

    def __init__(
        self, log: TurnLog, node: str, call: r.ToolCall, tools: ToolSet, emit: Emit
    ) -> None:
        self.node = node
        self.call = call
        self._log = log
        self._tools = tools
        self._emit = emit
        self._pictures: list[bytes] = []
        self._shown: list[r.Shown] = []
        self._edits: list[int] = []
        self._changed: list[str] = []
        self._diffs: list[Diff] = []
        self._files: list[r.FileEdit] = []
        self._commits: list[Commit] = []
        self._progress_lines = 0

    def check(self, tool: Tool, arguments: JsonObject, preview: Preview) -> None:
        self._log.chat_secrets.check_call(tool, arguments, preview)

    async def redact(
        self, tool: Tool, arguments: JsonObject, preview: Preview, result: ToolResult
    ) -> ToolResult:
        return await self._log.chat_secrets.redact_result(tool, arguments, preview.command, result)

    async def before_run(self) -> None:
        await self._log.save_new_states()

    def after_run(self, result: ToolResult) -> None:
        """Keep what a tool did at once, since the turn may be stopped before the call ends."""
        self._pictures += result.pictures
        for caption, png in result.shown:
            blob = self._log.store_blob(png, ".png")
            self._shown.append(r.Shown(blob, one_line(self._log.secrets.hide(caption), 100)))
        self._edits += result.edits
        self._changed += result.changed
        for change in result.files:
            self._files.append(edit_record(change, self._log.secrets))
            try:
                keep_versions(self._log.chat.document, change, self._log.secrets)
            except OSError as error:
                self.warn(f"The edit of {change.path} cannot be undone: {describe(error)}")
        hide = self._log.secrets.hide
        self._diffs += [
            replace(diff, path=hide(diff.path), text=hide(diff.text)) for diff in result.diffs
        ]

    def warn(self, text: str) -> None:
        self._log.warn(text)

    def write_progress(self, text: str) -> None:
        text = self._log.secrets.hide(self._log.chat_secrets.redact_text(text, self.call.tool))
        self._emit(Activity(text))
        if self._progress_lines < MAX_PROGRESS_LINES:
            self._progress_lines += 1
            self._log.chat.append(r.Nested(self.node, self.call.id, f"… {text}"))

    def write_nested_call(
        self,
        name: str,
        tool: Tool | None,
        arguments: JsonObject,
        result: ToolResult,
        context: ToolContext,
    ) -> None:
        self._commits += commits_of_call(tool, arguments, result)
        gist = one_line(self._log.secrets.hide(gist_of(arguments)), 100)
        ok = result.ok
        if tool:
            call = Call(tool.name, tool.family, not ok, gist, result.cancelled)
        else:
            call = Call(one_line(name, 80), "other", not ok, gist)
        text = f"{'✓' if ok else '✗'} {call.name} {gist}".rstrip()
        self._log.chat.append(r.Nested(self.node, self.call.id, text, call))

    def write_result(self, result: ToolResult, context: ToolContext, seconds: float) -> None:
        """Write the call's result. A long one is stored whole, and only its first page is sent."""
        log = self._log
        text = msgspec.json.encode(result.data).decode()
        blob = ""
        if len(text) > MAX_UNPAGED_CHARS and not result.is_bounded and self._can_page():
            blob = log.store_blob(text.encode(), ".json")
            first_page = result_page(context.redactor(), text, blob, page=1)
            text = msgspec.json.encode({"success": result.ok, **first_page}).decode()
        record = r.Result(
            node=self.node,
            call=self.call.id,
            ok=result.ok,
            text=text,
            ms=int(1000 * seconds),
            started=round(time.time() - seconds, 3),
            images=[log.store_blob(picture, ".png") for picture in self._pictures],
            shown=self._shown,
            whole=blob,
            edits=self._edits,
            changed=tuple(dict.fromkeys(self._changed)),
            from_archive=context.from_archive,
            diffs=self._diffs,
            repo=context.scope.root if context.scope else "",
            files=self._files,
            commits=self._commits,
            cancelled=result.cancelled,
        )
        log.chat.append(record)
        tool = self._tools.by_name().get(wire_name(self.call.tool))
        if tool and tool.tier == "write" and result.ok:
            log.chat_secrets.exempt_from_requests(self.call.arguments, text)
        log.calls.append(CallSummary(self.call.tool, result.ok, self._nested_calls()))
        log.latest_results[wire_name(self.call.tool)] = result.data
        if result.awaited:
            log.awaited = result.awaited

    def _can_page(self) -> bool:
        return self.call.tool != "read_result" and "read_result" in self._tools.by_name()

    def _nested_calls(self) -> list[CallSummary]:
        tool = self._log.tree.entries[self.node].calls[self.call.id].tool
        if tool is None:
            return []
        return [CallSummary(call.name, not call.failed) for call in tool.calls]
