"""Calls the tools and hooks that boxes have registered for the agent.

Each call returns `{"json": <its result as JSON text>}` or `{"error": <why it failed>}`.
A tool's reply may also have `pictures`, in base64.
"""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import math
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

from .connection import Connection
from .json_values import Record, to_json
from .signatures import convert_arguments
from .tool_results import ToolPictures

ReportError = Callable[[BaseException], str]
"""Shows an error in the box's output, and returns its one-line summary."""

_TIMEOUT_SIGNAL = signal.SIGURG  # Unlike SIGALRM, hardly ever used by a box.
_TIMED_OUT = {"error": "it overran its time"}
_deadline = contextvars.ContextVar("deadline", default=math.inf)


class _HookTimeout(BaseException):
    """Raised inside a hook that blocks the event loop past its deadline."""


def install_timeout_handler(connection: Connection) -> None:
    """The deadline is a context variable, so only the late hook is interrupted, never a box."""

    def on_signal(*signal_and_frame: object) -> None:
        if time.time() >= _deadline.get() and not connection.main_thread_is_writing:
            raise _HookTimeout

    signal.signal(_TIMEOUT_SIGNAL, on_signal)


async def call_tool(
    function: Callable[..., Any], arguments: dict[str, Any], report_error: ReportError
) -> dict[str, Any]:
    def call() -> Any:
        return function(**convert_arguments(function, arguments))

    return await _call_and_encode(call, report_error, strict=False)


async def call_hook(
    function: Callable[..., Any],
    kind: str,
    arguments: list[Any],
    deadline: float,
    report_error: ReportError,
) -> dict[str, Any]:
    if kind in ("guard", "observer", "test"):
        arguments = [Record(arguments[0])]
    if kind == "command" and not inspect.signature(function).parameters:
        arguments = []

    # `wait_for` stops a hook that awaits, and the signal stops one that blocks.
    finished = threading.Event()
    threading.Thread(target=_signal_after_deadline, args=(finished, deadline), daemon=True).start()
    try:
        call = _call_and_encode(
            lambda: function(*arguments), report_error, strict=kind == "save", deadline=deadline
        )
        return await asyncio.wait_for(call, deadline - time.time())
    except (asyncio.TimeoutError, _HookTimeout):
        return _TIMED_OUT
    finally:
        finished.set()


def _signal_after_deadline(finished: threading.Event, deadline: float) -> None:
    while not finished.wait(max(0.05, deadline - time.time())):
        signal.pthread_kill(threading.main_thread().ident or 0, _TIMEOUT_SIGNAL)


# `execution.is_in_box_code` recognises this function by its name.
async def _call_and_encode(
    call: Callable[[], Any], report_error: ReportError, *, strict: bool, deadline: float = math.inf
) -> dict[str, Any]:
    try:
        token = _deadline.set(deadline)
        try:
            value = call()
            if inspect.isawaitable(value):
                value = await value
        finally:
            _deadline.reset(token)
        reply: dict[str, Any] = {"json": to_json(value, strict=strict)}
        if isinstance(value, ToolPictures):
            reply["pictures"] = value.encoded
        return reply
    except asyncio.CancelledError:
        raise
    except _HookTimeout:
        return _TIMED_OUT
    except BaseException as error:
        return {"error": report_error(error)}
