"""Logs the calls that a person's message makes before the model is asked, as a skill's do."""

from collections.abc import Awaitable, Callable

import msgspec

from fieldterm.agent.events import Activity
from fieldterm.agent.shell.commits import commits_of_call
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult
from fieldterm.agent.turn_log import CallLog
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.tool_text import gist_of

ExpandMessage = Callable[[str, ToolContext], Awaitable[tuple[str, str] | None]]
"""If a message invokes a skill, this returns the skill's name and its filled-in text."""


class MessageCallLog(CallLog):
    """No call of the model's holds these calls, so each is a note for the person.

    One that edits or commits is logged whole under its note, for rewinding and for blame.
    """

    _outcome: ToolResult | None = None
    """What the latest tool returned. This is known even if the turn is then stopped."""

    def after_run(self, result: ToolResult) -> None:
        self._outcome = result

    def write_progress(self, text: str) -> None:
        self._emit(Activity(self._log.secrets.hide(text)))
        self._log.note(text)

    def write_nested_call(
        self,
        name: str,
        tool: Tool | None,
        arguments: JsonObject,
        result: ToolResult,
        context: ToolContext,
    ) -> None:
        gist = one_line(self._log.secrets.hide(gist_of(arguments)), 100)
        self._log.note(f"{'✓' if result.ok else '✗'} {name} {gist}".rstrip())
        outcome, self._outcome = self._outcome, None
        if tool is None or outcome is None:
            return
        if outcome.files or outcome.edits or commits_of_call(tool, arguments, result):
            call_log = self._write_call(tool, arguments)
            call_log.after_run(outcome)
            call_log.write_result(result, context, seconds=0)

    def _write_call(self, tool: Tool, arguments: JsonObject) -> CallLog:
        log = self._log
        note = log.tree.head
        assert note
        text = log.secrets.hide(msgspec.json.encode(arguments).decode())
        call = r.ToolCall(f"skill_{note}", tool.name, text, tool.family)
        log.chat.append(r.Replied(note, [call]))
        return CallLog(log, note, call, self._tools, self._emit)
