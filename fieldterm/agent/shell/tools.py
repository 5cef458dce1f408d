"""The tools that run commands. What runs them is imported at the first call."""

import asyncio
from typing import Annotated, Literal

from msgspec import Meta

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.shell.jobs import Jobs
from fieldterm.agent.shell.output import Tail, last_lines, last_lines_of_both
from fieldterm.agent.shell.results import command_result
from fieldterm.agent.shell.run_tool import RunTool
from fieldterm.agent.templates import prompt
from fieldterm.agent.tools.definition import (
    JsonObject,
    Tool,
    ToolContext,
    ToolResult,
    tool,
)
from fieldterm.errors import FieldtermError

DEFAULT_TIMEOUT_SECONDS = 120
STEERING_GRACE_SECONDS = 2.0
"""A command that ends this soon gives its own result, even if a message is waiting."""
_CUT_NOTE = "Only the end is shown, of {total:,} bytes."


class ShellTools:
    def __init__(self, log: ChatLog, jobs: Jobs) -> None:
        self._log = log
        self._jobs = jobs
        self.run_tool = RunTool(log)
        self._bash = tool(self.bash, "shell", "EXECUTE_CODE", family="computing", preview=_preview)
        self._bash_job = tool(self.bash_job, "shell", "CONTROL_RUNTIME", family="computing")

    def tools(self, scope: Scope | None) -> list[Tool]:
        if scope is None:
            return []
        job_tools = [self._bash_job] if self._jobs.all else []
        return [self._bash, *job_tools, *self.run_tool.tools(scope)]

    async def bash(
        self,
        context: ToolContext,
        command: str,
        timeout: Annotated[float, Meta(ge=0)] | None = None,
        background: bool = False,
    ) -> ToolResult:
        """Run a command in a new shell at the repository's root, with no input. timeout: seconds
        (default 120, 0 for none). background: start a job; you are told when it ends."""
        from fieldterm.agent.shell import invocation as inv
        from fieldterm.agent.shell.job import Job

        if context.scope is None:
            raise FieldtermError("No repository is open in this chat.")
        if not command.strip():
            raise FieldtermError("The command is empty.")
        if background:
            self._jobs.check_room()
        elif timeout is None:
            timeout = DEFAULT_TIMEOUT_SECONDS
        invocation = await inv.prepare_command(
            inv.shell_argv(command),
            command,
            context.scope,
            inherited=inv.inherited_environment(),
            added=context.secret_variables | inv.chat_variables(self._log),
            timeout=timeout or None,
        )
        job = Job(context.secrets.hide(command), invocation, context.redactor)
        if background:
            self._jobs.add(job)
            return ToolResult(job.result_fields())

        stdout, stderr = Tail(), Tail()
        process = job.start_in_foreground(stdout, stderr)
        try:
            is_steered = await context.steering.interrupts(process, STEERING_GRACE_SECONDS)
            if is_steered and self._jobs.has_room:
                self._jobs.add(job)
                return ToolResult(job.result_fields() | {"message": prompt("became_job")})
            outcome = await process
        except asyncio.CancelledError:
            process.cancel()
            outcome = await process  # It ends its processes and returns, so its output is kept.
            outcome.killed = "aborted"
        data = invocation.result_fields(outcome)
        excerpts = await asyncio.to_thread(last_lines_of_both, stdout, stderr, context.redactor())
        for name, stream, excerpt in zip(
            ("output", "stderr"), (stdout, stderr), excerpts, strict=True
        ):
            if excerpt.is_cut:
                data[f"{name}_cut"] = _CUT_NOTE.format(total=stream.total)
            if excerpt.text:
                data[name] = excerpt.text
            if outcome.code and (hint := invocation.launch.explain_failure(excerpt.text)):
                data["sandbox_hint"] = hint
        return await command_result(data, context)

    async def bash_job(
        self,
        context: ToolContext,
        id: str,
        action: Literal["status", "output", "stop"] = "status",
        wait: Annotated[float, Meta(ge=0, le=900)] = 0,
    ) -> ToolResult:
        """Check on a background job, or stop it. wait: seconds to wait for its end first."""
        job = self._jobs.find(id)
        waiting = asyncio.create_task(job.wait(wait))
        try:
            if action == "stop":  # A message must not cut short the time that the job was given.
                await waiting
            else:
                await context.steering.interrupts(waiting, STEERING_GRACE_SECONDS)
        finally:
            waiting.cancel()
        if action == "stop":
            await job.stop()
        data = job.result_fields()
        job.is_reported = not job.is_running
        if action != "status":
            excerpt = await asyncio.to_thread(last_lines, job.output, context.redactor())
            if excerpt.is_cut:
                data["output_cut"] = _CUT_NOTE.format(total=job.output.total)
            data["output"] = excerpt.text
        return ToolResult(data, is_bounded=True)


def _preview(arguments: JsonObject) -> str:
    command = str(arguments["command"])
    return f"# In the background:\n{command}" if arguments.get("background") else command
