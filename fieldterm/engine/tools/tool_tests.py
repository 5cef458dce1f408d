"""The agent's tool that runs the tests which boxes declare with `tool_test`."""

from fieldterm.agent.hooks import HookError
from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult, tool, wire_name
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.tool_text import gist_of
from fieldterm.engine.operations import Operations
from fieldterm.engine.provenance import reads_archive
from fieldterm.engine.tools.extensions import BoxExtensions
from fieldterm.errors import FieldtermError
from fieldterm.notebook.runs.registry import Registration, ToolTest

_MAX_PROBLEM_CHARS = 300


class ToolTests:
    def __init__(self, operations: Operations, extensions: BoxExtensions) -> None:
        self._operations = operations
        self._extensions = extensions

    def tools(self) -> list[Tool]:
        """Like a program, it needs no approval itself, though each call that it makes may."""
        return [
            tool(
                self.test_tools, "boxes", "READ_DOCUMENT", exposure="on_demand", family="computing"
            )
        ]

    async def test_tools(self, context: ToolContext, tool: str = "") -> ToolResult:
        """Run the tests of one tool, or of all. A box that has run declares each one, with
        tool_test(tool, arguments, check), where check(result) raises if the result is wrong, or
        with tool_test(tool, arguments, error="text that the error must hold").
        """
        tests = [
            (registration, registration.test)
            for registration in self._operations.runner.registrations.all
            if registration.test and (not tool or wire_name(tool) == wire_name(registration.name))
        ]
        if not tests:
            report = f"There is no test{f' of {tool}' if tool else ''}. tool_test() declares one."
            return ToolResult({"success": False, "message": report, "report": report})
        lines = []
        failed = 0
        for registration, test in tests:
            context.from_archive |= reads_archive(self._operations.document, [registration.box])
            problem = await self._problem(context, registration, test)
            title = f"{registration.name} {one_line(gist_of(test.arguments), 60)}".rstrip()
            lines.append(f"- ✗ {title}: {problem}" if problem else f"- ✓ {title}")
            failed += bool(problem)
        summary = f"{format_count(len(tests), 'test')}, {failed} failed."
        report = "\n".join([summary, *lines])
        return ToolResult({"success": not failed, "message": summary, "report": report})

    async def _problem(
        self, context: ToolContext, registration: Registration, test: ToolTest
    ) -> str:
        """Return why a test failed, or "" if it passed."""
        if wire_name(registration.name) == "test_tools":
            raise FieldtermError("test_tools cannot be tested by itself.")
        result = await context.call_tool(wire_name(registration.name), test.arguments)
        message = str(result.data.get("message", result.data))
        if test.error and result.ok:
            return f"it succeeded, but should have failed with '{test.error}'"
        if test.error and test.error in message:
            return ""
        if not result.ok:
            quoted = one_line(await context.redact(message), _MAX_PROBLEM_CHARS)
            return f"its error lacks '{test.error}': {quoted}" if test.error else quoted
        try:
            verdict = await self._extensions.call_hook(registration, result.data)
        except HookError as error:
            return str(error)
        return "its check returned False" if verdict is False else ""
