"""Short programs by the model, run in pydantic-monty. They can reach nothing but the tools."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from fieldterm.agent.tools.definition import (
    JsonObject,
    Tool,
    ToolContext,
    succeeded,
    tool,
    wire_name,
)
from fieldterm.agent.tools.dispatcher import dispatch
from fieldterm.chatlog.model import Call
from fieldterm.chatlog.sources.own.records import Nested
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.tool_text import gist_of

SECONDS, MOST_SECONDS = 60, 300
CALLS, MOST_CALLS = 40, 200
MEMORY_BYTES = 128 << 20
_MOST_PRINTED = 4_000_000
_MOST_PROGRESS = 50
_OWN_FUNCTIONS = ("check", "progress", "raw")


class _EndedError(Exception):
    """Raised on our side of the sandbox, so that no `except` in the program can catch it."""


async def run_program(
    use: ToolContext,
    code: str,
    seconds: Annotated[float, Meta(gt=0)] = SECONDS,
    max_calls: Annotated[int, Meta(ge=1)] = CALLS,
) -> JsonObject:
    """Run a short Python program that calls your tools as functions. It gets 60 seconds and 40
    calls, unless you ask for more: at most 300 and 200.
    """
    program = _Program(use, min(seconds, MOST_SECONDS), min(max_calls, MOST_CALLS))
    try:
        outcome = {"success": True, "value": await program.run(code)}
    except _EndedError as error:
        outcome = {"success": False, "message": str(error)}
    printed = {"printed": "".join(program.printed)} if program.printed else {}
    return outcome | {"calls": program.calls} | printed


class _Program:
    def __init__(self, use: ToolContext, seconds: float, most_calls: int) -> None:
        self._use, self._seconds, self._most_calls = use, seconds, most_calls
        self.printed: list[str] = []
        self.calls = self._printed_chars = self._progress_lines = 0

    async def run(self, code: str) -> Any:
        approvals = self._use.turn.approvals
        work = asyncio.create_task(self._execute(code))
        deadline = time.monotonic() + self._seconds - approvals.seconds_waited
        try:
            while not work.done():  # A person's time to decide is not the program's.
                left = deadline + approvals.seconds_waited - time.monotonic()
                if left <= 0 and not approvals.pending:
                    raise _EndedError(f"The program passed its time limit of {self._seconds:g} s.")
                await asyncio.wait([work], timeout=max(left, 0.1))
            return work.result()
        finally:
            if work.cancel():
                await asyncio.wait([work])

    async def _execute(self, code: str) -> Any:
        import pydantic_monty as monty

        limits = monty.ResourceLimits(
            max_feed_duration_secs=self._seconds + 1,
            max_memory=MEMORY_BYTES,
            max_suspensions=20_000,
        )
        try:
            async with monty.AsyncMonty() as pool, pool.checkout(limits=limits) as session:
                paused = await session.feed_start(code, print_callback=self._print)
                while not isinstance(paused, monty.MontyComplete):
                    if isinstance(paused, monty.AsyncNameLookupSnapshot):
                        name = paused.variable_name
                        known = {"value": _stand_in(name)} if self._knows(name) else {}
                        paused = await paused.resume(**known)
                    elif not isinstance(paused, monty.AsyncFunctionSnapshot):
                        raise _EndedError("Tools are plain functions: there is nothing to await.")
                    elif paused.function_name == "system.sleep":
                        await asyncio.sleep(paused.args[0])
                        paused = await paused.resume({"return_value": None})
                    elif paused.is_os_function or not self._knows(paused.function_name):
                        paused = await paused.resume_auto()  # With nothing lent, this raises there.
                    else:
                        value = await self._serve(paused.function_name, paused.args, paused.kwargs)
                        paused = await paused.resume({"return_value": value})
                return _as_json(paused.output)
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            raise _EndedError(self._use.turn.redactor().text(error.display())[-2000:]) from None
        except monty.MontyError as error:
            raise _EndedError(f"The sandbox ended: {error}") from None

    def _knows(self, name: str) -> bool:
        return name in _OWN_FUNCTIONS or name in self._use.turn.tools()

    def _print(self, stream: str, text: str) -> None:
        room = _MOST_PRINTED - self._printed_chars
        if room > 0:
            self.printed.append(
                text if len(text) < room else f"{text[:room]}\n… the rest was dropped"
            )
            self._printed_chars += len(text)

    async def _serve(self, name: str, values: tuple[Any, ...], named: JsonObject) -> Any:
        if name == "check":
            given = dict(zip(("condition", "message"), values, strict=False)) | named
            if not given.get("condition"):
                raise _EndedError(f"A check failed: {given.get('message', 'no message')}")
            return None
        if name == "progress":
            words = one_line(" ".join(map(str, (*values, *named.values()))), 200)
            self._use.turn.show(words := self._use.turn.host.secrets.hide(words))
            if (lines := self._progress_lines) < _MOST_PROGRESS:
                self._progress_lines = lines + 1
                self._note(f"… {words}")
            return None
        if name == "raw":
            if not values:
                raise _EndedError('raw takes a tool first: raw("run_box", box="Chart")')
            return await self._call(wire_name(str(values[0])), values[1:], named)
        if not succeeded(result := await self._call(name, values, named)):
            why = result.get("message") or msgspec.json.encode(result).decode()
            why = self._use.turn.redactor().text(str(why))[:2000]
            raise _EndedError(f"Call {self.calls}, {name}, failed: {why}")
        return result

    async def _call(self, name: str, values: tuple[Any, ...], named: JsonObject) -> JsonObject:
        if self.calls == self._most_calls:
            raise _EndedError(f"The program passed its limit of {self._most_calls} calls.")
        self.calls += 1
        turn = self._use.turn
        called = turn.tools().get(name)
        order = list(called.schema["properties"]) if called else []
        if called and len(values) > len(order):
            raise _EndedError(f"{name} takes at most {len(order)} arguments.")
        arguments, result = dict(zip(order, values, strict=False)) | named, {"error": True}
        try:
            result = await dispatch(self._use, name, arguments, from_program=True)
            return result
        finally:  # One that was cut off shows too.
            gist = one_line(turn.host.secrets.hide(gist_of(arguments)), 100)
            family, failed = called.family if called else "other", not succeeded(result)
            made = Call(called.name if called else one_line(name, 80), family, failed, gist)
            self._note(f"{'✗' if failed else '✓'} {made.name} {gist}".rstrip(), made)

    def _note(self, text: str, made: Call | None = None) -> None:
        self._use.turn.log.append(Nested(self._use.node, self._use.call, text, made))


def _stand_in(name: str) -> Callable[[], None]:
    """Lets a tool be passed around as a value: the sandbox calls it by this name."""

    def function() -> None:
        raise NotImplementedError

    function.__name__ = function.__qualname__ = name
    return function


def _as_json(value: Any) -> Any:
    try:
        return msgspec.json.decode(msgspec.json.encode(value, enc_hook=repr))
    except (TypeError, ValueError, OverflowError, RecursionError):
        return repr(value)


PROGRAM_TOOL: Tool = tool(run_program, "agent", family="computing")
