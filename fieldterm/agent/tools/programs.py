"""Runs the model's short programs in the pydantic-monty sandbox, which reaches only tools."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from fieldterm.agent.tools.approvals import Approvals
from fieldterm.agent.tools.definition import (
    JsonObject,
    Tool,
    ToolContext,
    ToolResult,
    tool,
    wire_name,
)
from fieldterm.agent.tools.toolset import ToolSet
from fieldterm.chatlog.text import one_line

DEFAULT_SECONDS = 60
MAX_SECONDS = 300
DEFAULT_CALLS = 40
MAX_CALLS = 200
MAX_MEMORY_BYTES = 128 << 20
_MAX_PRINTED_CHARS = 4_000_000
_MAX_ERROR_CHARS = 2000
_HELPER_FUNCTIONS = ("check", "progress", "raw")
"""A program has these besides the tools. prompts/programs.md explains them."""


class _ProgramError(Exception):
    """Ends a program. It is raised outside the sandbox, so the program cannot catch it."""


class ProgramTool:
    def __init__(self, toolset: ToolSet, approvals: Approvals) -> None:
        self._toolset = toolset
        self._approvals = approvals

    def tools(self) -> list[Tool]:
        return [tool(self.run_program, "agent", family="computing")]

    async def run_program(
        self,
        context: ToolContext,
        code: str,
        seconds: Annotated[float, Meta(gt=0)] = DEFAULT_SECONDS,
        max_calls: Annotated[int, Meta(ge=1)] = DEFAULT_CALLS,
    ) -> ToolResult:
        """Run a short Python program that calls your tools as functions. It gets 60 seconds and 40
        calls, unless you ask for more: at most 300 and 200.
        """
        program = _Program(
            context, self._toolset, min(seconds, MAX_SECONDS), min(max_calls, MAX_CALLS)
        )
        try:
            data = {"success": True, "value": await program.run(code, self._approvals)}
        except _ProgramError as error:
            data = {"success": False, "message": str(error)}
        data["calls"] = program.call_count
        if program.printed:
            data["printed"] = "".join(program.printed)
        return ToolResult(data)


class _Program:
    def __init__(
        self, context: ToolContext, toolset: ToolSet, max_seconds: float, max_calls: int
    ) -> None:
        self.printed: list[str] = []
        self.call_count = 0
        self._context = context
        self._toolset = toolset
        self._max_seconds = max_seconds
        self._max_calls = max_calls
        self._printed_chars = 0

    async def run(self, code: str, approvals: Approvals) -> Any:
        """Return the value of the last line. A person's time to approve a call is not counted."""
        task = asyncio.create_task(self._execute(code))
        deadline = approvals.clock() + self._max_seconds
        try:
            while not task.done():
                seconds_left = deadline - approvals.clock()
                if seconds_left <= 0 and not approvals.pending:
                    raise _ProgramError(
                        f"The program passed its time limit of {self._max_seconds:g} s."
                    )
                await asyncio.wait([task], timeout=max(seconds_left, 0.1))
            return task.result()
        finally:
            if task.cancel():
                await asyncio.wait([task])

    async def _execute(self, code: str) -> Any:
        import pydantic_monty as monty

        limits = monty.ResourceLimits(
            max_feed_duration_secs=self._max_seconds + 1,
            max_memory=MAX_MEMORY_BYTES,
            max_suspensions=20_000,
        )
        try:
            async with monty.AsyncMonty() as pool, pool.checkout(limits=limits) as session:
                state = await session.feed_start(code, print_callback=self._on_print)
                while not isinstance(state, monty.MontyComplete):
                    state = await self._resume(state)
                return _to_json(state.output)
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            traceback = await self._context.redact(error.display())
            raise _ProgramError(traceback[-_MAX_ERROR_CHARS:]) from None
        except monty.MontyError as error:
            raise _ProgramError(f"The sandbox ended: {error}") from None

    async def _resume(self, paused: Any) -> Any:
        """The sandbox pauses at each name or function that it does not know. Supply it."""
        import pydantic_monty as monty

        if isinstance(paused, monty.AsyncNameLookupSnapshot):
            if self._is_function(paused.variable_name):
                return await paused.resume(value=_placeholder(paused.variable_name))
            return await paused.resume()
        if not isinstance(paused, monty.AsyncFunctionSnapshot):
            raise _ProgramError("Tools are plain functions: there is nothing to await.")
        if paused.function_name == "system.sleep":
            await asyncio.sleep(paused.args[0])
            return await paused.resume({"return_value": None})
        if paused.is_os_function or not self._is_function(paused.function_name):
            return await paused.resume_auto()  # Nothing is mounted, so the program gets an error.
        value = await self._call_function(paused.function_name, paused.args, paused.kwargs)
        return await paused.resume({"return_value": value})

    def _is_function(self, name: str) -> bool:
        return name in _HELPER_FUNCTIONS or name in self._toolset.by_name()

    def _on_print(self, stream: str, text: str) -> None:
        room = _MAX_PRINTED_CHARS - self._printed_chars
        if room <= 0:
            return
        self._printed_chars += len(text)
        if len(text) >= room:
            text = f"{text[:room]}\n… the rest was dropped"
        self.printed.append(text)

    async def _call_function(self, name: str, args: tuple[Any, ...], kwargs: JsonObject) -> Any:
        if name == "check":
            given = dict(zip(("condition", "message"), args, strict=False)) | kwargs
            if not given.get("condition"):
                raise _ProgramError(f"A check failed: {given.get('message', 'no message')}")
            return None
        if name == "progress":
            text = " ".join(str(value) for value in (*args, *kwargs.values()))
            self._context.report_progress(one_line(text, 200))
            return None
        if name == "raw":
            if not args:
                raise _ProgramError('raw takes a tool first: raw("run_box", box="Chart")')
            result = await self._call_tool(wire_name(str(args[0])), args[1:], kwargs)
            return result.data
        result = await self._call_tool(name, args, kwargs)
        if not result.ok:
            reason = result.data.get("message") or msgspec.json.encode(result.data).decode()
            reason = (await self._context.redact(str(reason)))[:_MAX_ERROR_CHARS]
            raise _ProgramError(f"Call {self.call_count}, {name}, failed: {reason}")
        return result.data

    async def _call_tool(self, name: str, args: tuple[Any, ...], kwargs: JsonObject) -> ToolResult:
        if self.call_count == self._max_calls:
            raise _ProgramError(f"The program passed its limit of {self._max_calls} calls.")
        self.call_count += 1
        called = self._toolset.by_name().get(name)
        parameters = list(called.schema["properties"]) if called else []
        if called and len(args) > len(parameters):
            raise _ProgramError(f"{name} takes at most {len(parameters)} arguments.")
        arguments = dict(zip(parameters, args, strict=False)) | kwargs
        return await self._context.call_tool(name, arguments)


def _placeholder(name: str) -> Callable[[], None]:
    """Let a program pass a tool around as a value. The sandbox calls it by its name alone."""

    def function() -> None:
        raise NotImplementedError

    function.__name__ = function.__qualname__ = name
    return function


def _to_json(value: Any) -> Any:
    try:
        return msgspec.json.decode(msgspec.json.encode(value, enc_hook=repr))
    except (TypeError, ValueError, OverflowError, RecursionError):
        return repr(value)
