"""`repo.run`, which runs a named command with no shell."""

import asyncio
import shlex
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated
from weakref import WeakValueDictionary

from msgspec import Meta

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.shell.named_commands import MAX_SECONDS, NamedCommand, allowed_commands
from fieldterm.agent.shell.output import HeadAndTail, start_and_end
from fieldterm.agent.shell.results import command_result
from fieldterm.agent.tools.definition import (
    JsonObject,
    Preview,
    Tool,
    ToolContext,
    ToolResult,
    tool,
)
from fieldterm.errors import FieldtermError

MAX_OUTPUT_BYTES = 48_000
_GIT_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_PAGER": "cat"}
_locks_by_root: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class RunTool:
    """The commands are read once a turn, so the one that was approved is the one that runs."""

    def __init__(self, log: ChatLog) -> None:
        self._log = log
        self._scope: Scope | None = None
        self._commands: dict[str, NamedCommand] = {}
        self._tools: list[Tool] = []

    def load(self, scope: Scope | None, warn: Callable[[str], None]) -> None:
        self._scope = scope
        self._commands = allowed_commands(scope, warn) if scope else {}
        self._tools = [self._describe()] if self._commands else []

    def tools(self, scope: Scope | None) -> list[Tool]:
        return self._tools if scope == self._scope else []

    async def run(
        self,
        context: ToolContext,
        command: str,
        args: list[str] | None = None,
        timeout: Annotated[float, Meta(ge=0)] = 0,
    ) -> ToolResult:
        """Run a command that the person has allowed, with no shell. timeout: seconds, 0 for its
        own."""
        from fieldterm.agent.shell import invocation as inv

        scope, argv = self._argv(command, args or [])
        inherited = {
            name: value
            for name, value in inv.inherited_environment().items()
            if not name.startswith("GIT_") and name != "VIRTUAL_ENV"
        }
        output = HeadAndTail()
        async with _locks_by_root.setdefault(scope.root, asyncio.Lock()):
            invocation = await inv.prepare_command(
                argv,
                "",
                scope,
                inherited=inherited,
                added=context.secret_variables | inv.chat_variables(self._log) | _GIT_VARIABLES,
                timeout=min(timeout or self._commands[command].timeout, MAX_SECONDS),
            )
            outcome = await invocation.run(output.add)
        data = invocation.result_fields(outcome)
        data |= {"command": shlex.join(argv), "timed_out": outcome.killed == "timeout"}
        data["output"], omitted = await asyncio.to_thread(
            start_and_end, output, context.redactor(), MAX_OUTPUT_BYTES
        )
        if omitted:
            data["omitted_bytes"] = omitted
        return await command_result(data, context)

    def _describe(self) -> Tool:
        made = tool(
            self.run,
            "repo",
            "EXECUTE_CODE",
            name="repo.run",
            family="computing",
            preview=self._preview,
        )
        usages = "; ".join(command.usage(name) for name, command in self._commands.items())
        return replace(made, description=f"{made.description} Commands: {usages}")

    def _preview(self, arguments: JsonObject) -> Preview:
        _, argv = self._argv(arguments["command"], arguments.get("args", []))
        return Preview(shlex.join(argv), command=shlex.join(argv))

    def _argv(self, name: str, values: list[str]) -> tuple[Scope, list[str]]:
        if self._scope is None or name not in self._commands:
            allowed = ", ".join(self._commands)
            raise FieldtermError(f"'{name[:80]}' is not allowed. The commands are: {allowed}.")
        return self._scope, self._commands[name].argv(name, values, self._scope)
