"""Runs one attempt at a study's stage, in a fork of the kernel.

A fork has the box's variables, and can be killed without harming the kernel. There are two
processes: a supervisor, which starts a new session so that the build outlives a kernel restart, and
its child, the worker, which runs the recipe. The supervisor tells the engine how the worker exited.
"""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import json
import os
import queue
import signal
import socket
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from .connection import Connection
from .execution import format_error
from .json_values import Record, to_json
from .streams import Streams

Recipe = Callable[["Build"], "dict[str, str]"]
"""Runs a stage, and returns its outcome: a `state`, and perhaps a `result` and a `message`."""

_MAX_RESULT_CHARS = 8 << 20
_MAX_MESSAGE_CHARS = 300
_MIN_PROGRESS_INTERVAL_SECONDS = 0.05
# A build opens two sockets to the engine. The first byte on each says which one it is.
_OUTPUT_SOCKET = b"o"
_MESSAGE_SOCKET = b"w"


class Build:
    """The argument that a stage's function receives. It is public: see docs/studies.md."""

    def __init__(self, request: dict[str, Any], connection: Connection) -> None:
        self._connection = connection
        self._last_progress_time = 0.0
        self._last_progress_message = ""
        self.id: str = request["id"]
        self.folder = Path(request["folder"])
        """The attempt's own folder, which is also its working folder."""
        self.inputs = Record(request["values"])
        for name, path in request["paths"].items():
            self.inputs[name] = Path(path)
        self.needs = Record()
        """The `id`, `folder` and `result` of each dependency."""
        for name, need in request["needs"].items():
            self.needs[name] = Record(need, folder=Path(need["folder"]))

    def progress(self, fraction: float | None = None, message: str = "") -> None:
        """Report progress, from 0 to 1. Calling this in a tight loop is fine."""
        if fraction is not None:
            fraction = max(0.0, min(1.0, float(fraction)))
        message = str(message)
        now = time.monotonic()
        is_due = now - self._last_progress_time > _MIN_PROGRESS_INTERVAL_SECONDS
        if is_due or message != self._last_progress_message:
            self._last_progress_time = now
            self._last_progress_message = message
            self._connection.send({"progress": fraction, "message": message[:_MAX_MESSAGE_CHARS]})


def await_if_needed(value: Any) -> Any:
    """Return the value, or its result if it is awaitable. No event loop may be running."""

    async def wait() -> Any:
        return await value

    return asyncio.run(wait()) if inspect.isawaitable(value) else value


def run_stage(
    function: Callable[..., Any], gate: Callable[..., Any] | None, build: Build
) -> dict[str, str]:
    """Call a stage's function, pass its result to the gate, and return the outcome."""
    takes_build = bool(inspect.signature(function).parameters)
    result = await_if_needed(function(build) if takes_build else function())
    encoded = to_json(result, strict=False)
    if len(encoded) > _MAX_RESULT_CHARS:
        raise ValueError("the result is over 8 MB; write it to a file in build.folder")
    if gate and (reason := _reason_to_reject(gate, result)):
        return {"state": "rejected", "result": encoded, "message": reason}
    return {"state": "succeeded", "result": encoded}


def _reason_to_reject(gate: Callable[..., Any], result: Any) -> str:
    """Return "" if the gate accepts. It rejects with a string, a false value or an assertion."""
    try:
        verdict = await_if_needed(gate(result))
    except AssertionError as error:
        verdict = str(error)
    if verdict is None:
        return ""
    if not verdict:
        return "the gate refused it"
    return verdict if isinstance(verdict, str) else ""


def fork_build(
    recipe: Recipe,
    request: dict[str, Any],
    box_module: ModuleType,
    connection: Connection,
    streams: Streams,
) -> dict[str, str]:
    """Start the supervisor, and return `{"json": <its process id>}` or `{"error": <why not>}`."""
    replies: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()

    def fork_and_reap() -> None:
        try:
            with connection:  # So that no other thread is in the middle of a write.
                supervisor = os.fork()
                if supervisor == 0:
                    sys.modules["__main__"] = box_module
                    contextvars.Context().run(_run_supervisor, recipe, request, connection, streams)
        except OSError as error:
            replies.put({"error": f"no process could be started: {error.strerror}"})
            return
        replies.put({"json": json.dumps(supervisor)})
        with suppress(ChildProcessError):
            os.waitpid(supervisor, 0)

    warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
    streams.flush()
    # Forking from a new thread leaves the child with no running event loop.
    threading.Thread(target=fork_and_reap, daemon=True).start()
    return replies.get()


def _run_supervisor(
    recipe: Recipe, request: dict[str, Any], connection: Connection, streams: Streams
) -> NoReturn:
    try:
        os.setsid()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        output = _connect_to_engine(request["socket"], _OUTPUT_SOCKET)
        connection.reopen(_connect_to_engine(request["socket"], _MESSAGE_SOCKET))
        os.dup2(output, 1)
        os.dup2(output, 2)
        worker = os.fork()
        if worker == 0:
            _run_worker(recipe, request, connection, streams)
        else:
            _, status = os.waitpid(worker, 0)
            connection.send({"exit": os.waitstatus_to_exitcode(status)})
    except Exception:
        traceback.print_exc()  # Standard error is the build's log.
    finally:
        os._exit(0)


def _connect_to_engine(path: str, role: bytes) -> int:
    engine = socket.socket(socket.AF_UNIX)
    engine.settimeout(None)
    engine.connect(path)
    engine.sendall(role)
    return engine.detach()


def _run_worker(
    recipe: Recipe, request: dict[str, Any], connection: Connection, streams: Streams
) -> None:
    streams.reset_after_fork()
    # The engine sends a build only the replies to its service calls, never a request.
    threading.Thread(target=connection.listen, args=(print,), daemon=True).start()
    sys.stdout.reconfigure(line_buffering=True, errors="replace")  # type: ignore[union-attr]
    try:
        _raise_interrupt_on_sigterm()
        os.chdir(request["folder"])
        outcome = recipe(Build(request, connection))
    except BaseException as error:
        traceback_text, summary = format_error(error)
        if not isinstance(error, KeyboardInterrupt):
            print(traceback_text, file=sys.stderr, end="")
        outcome = {"state": "failed", "message": summary}
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    streams.flush(outcome)


def _raise_interrupt_on_sigterm() -> None:
    """Make a cancellation run the recipe's `finally` blocks, in this process and not its forks.

    A Python handler misses a signal that comes as a fork starts, or just before it waits for a
    lock. `multiprocessing.Pool` ends its processes with SIGTERM, and would wait for ever for one.
    """

    def block() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    def restore_default() -> None:
        if signal.getsignal(signal.SIGTERM) is signal.default_int_handler:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        unblock()

    os.register_at_fork(before=block, after_in_parent=unblock, after_in_child=restore_default)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
