"""Calling a function that a box has offered to the agent."""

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

from .box_api import Record
from .connection import Wire
from .signatures import as_json, converted

Report = Callable[[BaseException], str]
_ALARM = signal.SIGURG  # Unlike SIGALRM, hardly ever used by a box.
_deadline = contextvars.ContextVar("deadline", default=math.inf)


class _Overrun(BaseException):
    pass


def stop_overruns(wire: Wire) -> None:
    """Only the late hook is broken off, never a box that happens to be running."""

    def on_alarm(*signal_and_frame: object) -> None:
        if time.time() >= _deadline.get() and not wire.depth:
            raise _Overrun

    signal.signal(_ALARM, on_alarm)


async def call_tool(function: Callable[..., Any], arguments: dict[str, Any], report: Report) -> Any:
    return await _outcome(lambda: function(**converted(function, arguments)), False, report)


async def call_hook(
    function: Callable[..., Any], kind: str, values: list[Any], deadline: float, report: Report
) -> dict[str, str]:
    if kind in ("guard", "observer"):
        values = [Record(values[0])]
    if kind == "command" and not inspect.signature(function).parameters:
        values = []
    done = threading.Event()
    threading.Thread(target=_ring, args=(done, deadline), daemon=True).start()
    try:
        work = _outcome(lambda: function(*values), kind == "save", report, deadline)
        return await asyncio.wait_for(work, deadline - time.time())
    except (asyncio.TimeoutError, _Overrun):
        return {"error": "it overran its time"}
    finally:
        done.set()


def _ring(done: threading.Event, deadline: float) -> None:
    while not done.wait(max(0.05, deadline - time.time())):
        signal.pthread_kill(threading.main_thread().ident or 0, _ALARM)


async def _outcome(
    call: Callable[[], Any], exact: bool, report: Report, deadline: float = math.inf
) -> dict[str, str]:
    try:
        before = _deadline.set(deadline)
        try:
            if inspect.isawaitable(value := call()):
                value = await value
        finally:
            _deadline.reset(before)
        return {"json": as_json(value, exact)}
    except asyncio.CancelledError:
        raise
    except _Overrun:
        return {"error": "it overran its time"}
    except BaseException as error:
        return {"error": report(error)}
