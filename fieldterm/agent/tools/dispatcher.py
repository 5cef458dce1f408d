"""Calls a tool for the model or for a program: validate, guard, approve, run, then observe."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, Protocol

from fieldterm.agent.hooks import HookError, Hooks
from fieldterm.agent.provenance import read_marks
from fieldterm.agent.tools.approvals import RefusedError, UndoRequestedError
from fieldterm.agent.tools.definition import (
    JsonObject,
    Preview,
    Tool,
    ToolCancelledError,
    ToolContext,
    ToolResult,
    wire_name,
)
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.errors import AmbiguousNameError, FieldtermError, NotFoundError, describe
from fieldterm.logs import logger
from fieldterm.text import clean_text

_NOT_IN_PROGRAMS = ("run_program", "ask_user", "await_builds")
_MAX_NAME_CHARS = 80


class CallListener(Protocol):
    def check(self, tool: Tool, arguments: JsonObject, preview: Preview) -> None:
        """Raise RefusedError if the call must not even be asked about."""

    async def redact(
        self, tool: Tool, arguments: JsonObject, preview: Preview, result: ToolResult
    ) -> ToolResult:
        """Return the result as it may be logged and sent."""

    async def before_run(self) -> None:
        """The call has been approved, and its tool is about to run."""

    def after_run(self, result: ToolResult) -> None:
        """The tool has run. The observers have not been told yet."""

    def warn(self, text: str) -> None:
        """A hook has failed, and the call goes on without it."""


async def call_tool(
    name: str,
    arguments: JsonObject | str,
    *,
    tools: dict[str, Tool],
    hooks: Hooks,
    approve: Callable[[Tool, Preview], Awaitable[None]],
    listener: CallListener,
    context: ToolContext,
    from_program: bool = False,
) -> ToolResult:
    """Call a tool. A refusal or an error becomes a failed result, for the model to deal with."""
    try:
        tool = _find_tool(tools, name, from_program)
        parsed = tool.parse_arguments(arguments)
        await _run_guards(hooks, _describe_call(tool, parsed), context, listener)
        preview = _with_command(_preview(tool, parsed), tool, parsed)
        listener.check(tool, parsed, preview)
        try:
            await approve(tool, preview)
        except UndoRequestedError as refusal:
            raise RefusedError(f"{refusal} {await _undo(preview, listener)}".strip()) from None
    except (FieldtermError, OSError) as error:
        return _failure(name, error, context)

    await listener.before_run()
    try:
        result = await tool.run(context, **parsed)
    except ToolCancelledError as cancelled:
        listener.after_run(cancelled.result)
        raise
    except Exception as error:
        if not isinstance(error, FieldtermError | OSError):
            logger().exception("A tool raised an unexpected error")
        result = _failure(name, error, context)
    listener.after_run(result)
    result = await listener.redact(tool, parsed, preview, result)
    result = replace(result, data=_make_storable(result.data, context.secrets))

    outcome = _describe_call(tool, parsed) | {"result": result.data, "ok": result.ok}
    await _run_observers(hooks, outcome, listener)
    return result


def _find_tool(tools: dict[str, Tool], name: str, from_program: bool) -> Tool:
    tool = tools.get(wire_name(name))
    if tool is None:
        similar = get_close_matches(name, tools, 3)
        message = f"There is no tool '{name[:_MAX_NAME_CHARS]}'."
        if similar:
            message += f" Did you mean {' or '.join(similar)}?"
        elif "describe_tools" in tools:
            message += " describe_tools lists them."
        raise FieldtermError(message)
    if tool.exposure == "programs" and not from_program:
        raise FieldtermError(f"{name} can be called only inside run_program.")
    if from_program and tool.name in _NOT_IN_PROGRAMS:
        raise FieldtermError(f"{name} cannot be called inside a program.")
    return tool


def _describe_call(tool: Tool, arguments: JsonObject) -> JsonObject:
    """Return the call as guards and observers receive it."""
    return {
        "tool": tool.name,
        "namespace": tool.namespace,
        "effects": tool.effects,
        "arguments": arguments,
    }


async def _run_guards(
    hooks: Hooks, call: JsonObject, context: ToolContext, listener: CallListener
) -> None:
    """A guard refuses a call by returning False, or its reason as a string."""
    for guard in hooks("guard"):
        try:
            verdict = await guard.call(call)
        except HookError as error:
            if guard.mandatory:
                refusal = f"Refused, since the mandatory guard {guard.name} failed: {error}"
                raise RefusedError(refusal) from None
            listener.warn(f"The guard {guard.name} was skipped: {error}")
            continue
        if verdict is False or (isinstance(verdict, str) and verdict):
            context.from_archive |= guard.from_archive
            raise RefusedError(f"Refused by the guard {guard.name}: {verdict or 'no reason given'}")


async def _run_observers(hooks: Hooks, outcome: JsonObject, listener: CallListener) -> None:
    for observer in hooks("observer"):
        try:
            await observer.call(outcome)
        except HookError as error:
            listener.warn(f"The observer {observer.name} was skipped: {error}")


def _preview(tool: Tool, arguments: JsonObject) -> Preview:
    if tool.preview is None:
        return Preview("\n".join(f"{name}: {value}" for name, value in arguments.items()))
    preview = tool.preview(arguments)
    return Preview(preview) if isinstance(preview, str) else preview


def _with_command(preview: Preview, tool: Tool, arguments: JsonObject) -> Preview:
    command = arguments.get("command")
    if tool.tier == "exec" and isinstance(command, str) and not preview.command:
        return preview._replace(command=command)
    return preview


async def _undo(preview: Preview, listener: CallListener) -> str:
    """Undo the edits that a refused call would have run. Returns what the model is told."""
    if preview.undo is None:
        return ""
    try:
        result = await preview.undo()
    except ToolCancelledError as cancelled:
        listener.after_run(cancelled.result)
        raise
    listener.after_run(result)
    return str(result.data["message"])


def _failure(name: str, error: Exception, context: ToolContext) -> ToolResult:
    if isinstance(error, NotFoundError | AmbiguousNameError):  # These list the boxes' names.
        context.from_archive |= bool(read_marks(context.folder).boxes)
    data = {"error": True, "tool": name[:_MAX_NAME_CHARS], "message": describe(error)}
    result = ToolResult(_make_storable(data, context.secrets))
    return replace(result, cancelled="refused") if isinstance(error, RefusedError) else result


def _make_storable(value: Any, secrets: KnownSecrets) -> Any:
    """Make every string valid UTF-8 and hide the keys in it, which a box may have printed."""
    if isinstance(value, dict):
        return {
            _make_storable(key, secrets): _make_storable(item, secrets)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_make_storable(item, secrets) for item in value]
    if isinstance(value, str):
        return clean_text(secrets.hide(value))
    return value
