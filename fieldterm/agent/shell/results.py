"""Turns what a command did into a tool's result."""

from fieldterm.agent.tools.definition import JsonObject, ToolCancelledError, ToolContext, ToolResult


async def command_result(data: JsonObject, context: ToolContext) -> ToolResult:
    """Return a command's result. If the turn was stopped, raise it, so the output is logged."""
    if data.get("killed") != "aborted":
        return ToolResult(data, is_bounded=True)
    data = {
        name: await context.redact(value) if isinstance(value, str) else value
        for name, value in data.items()
    }
    raise ToolCancelledError(ToolResult(data, is_bounded=True, cancelled="stopped"))
