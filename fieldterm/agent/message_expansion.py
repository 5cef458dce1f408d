"""Logs the calls that a person's message makes before the model is asked, as a skill's do."""

from collections.abc import Awaitable, Callable

from fieldterm.agent.events import Activity
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult
from fieldterm.agent.turn_log import CallLog
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.tool_text import gist_of

ExpandMessage = Callable[[str, ToolContext], Awaitable[tuple[str, str] | None]]
"""If a message invokes a skill, this returns the skill's name and its filled-in text."""


class MessageCallLog(CallLog):
    """No call of the model's holds these calls, so each is a note for the person."""

    def write_progress(self, text: str) -> None:
        self._emit(Activity(self._log.secrets.hide(text)))
        self._log.note(text)

    def write_nested_call(
        self, name: str, tool: Tool | None, arguments: JsonObject, result: ToolResult
    ) -> None:
        gist = one_line(self._log.secrets.hide(gist_of(arguments)), 100)
        self._log.note(f"{'✓' if result.ok else '✗'} {name} {gist}".rstrip())
