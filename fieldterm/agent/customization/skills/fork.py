"""Runs a skill with `context: fork` in a sub-agent, of which only the report reaches the chat."""

from collections.abc import Iterable
from typing import Any

from fieldterm.agent.providers.models import Models
from fieldterm.agent.subagent import SubagentRunner
from fieldterm.agent.templates import prompt
from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult
from fieldterm.errors import FieldtermError


async def run_forked(
    task: str,
    instructions: str,
    tools: Iterable[Tool],
    models: Models,
    rounds: int,
    context: ToolContext,
) -> str:
    """Each of its calls is made by the parent, with the parent's guards, approvals and log."""
    proxies = [_proxy(tool, context) for tool in tools if tool.namespace != "agent"]
    runner = SubagentRunner(models, context.folder, context.report_progress)
    with runner.chat(instructions, proxies, rounds) as send:
        result = await send(task)
    if result.ending != "done":
        raise FieldtermError(f"The skill's sub-agent did not finish. {result.problem}")
    return result.reply


def _proxy(tool: Tool, parent: ToolContext) -> Tool:
    async def run(context: ToolContext, /, **arguments: Any) -> ToolResult:
        model_has_archive_text = parent.from_archive
        result = await parent.call_tool(tool.wire_name, arguments)
        if parent.from_archive and not model_has_archive_text:
            # A sub-agent cannot ask for consent to send it.
            parent.from_archive = False
            return ToolResult({"error": True, "message": prompt("withheld")})
        return ToolResult(result.data, result.pictures)

    return Tool(tool.name, tool.description, tool.schema, run, tool.namespace, effects=())
