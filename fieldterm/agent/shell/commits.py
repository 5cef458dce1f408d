"""Finds the commits of a command whose output is not logged, as when a program ran it."""

from fieldterm.agent.tools.definition import JsonObject, Tool, ToolResult
from fieldterm.chatlog.sources.work.commits import commits_made, reported_commits
from fieldterm.chatlog.work.model import Command, Commit


def commits_of_call(
    tool: Tool | None, arguments: JsonObject, result: ToolResult
) -> tuple[Commit, ...]:
    output = result.data.get("output")
    if tool is None or not isinstance(output, str):
        return ()
    if tool.name == "bash":
        status = result.data.get("exit_code")
        return commits_made(Command(arguments["command"], output, status, not result.ok))
    return reported_commits(output) if tool.name == "bash_job" else ()
