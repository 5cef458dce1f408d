"""An attempt at a stage: a fork of the kernel, so it has the box's names and can be killed.

It leads a session of its own, so it outlives a restart of the kernel.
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

from .box_api import Record
from .connection import Wire
from .execution import describe_error
from .signatures import as_json
from .streams import Streams

Recipe = Callable[["Build"], "dict[str, str]"]
_LARGEST_RESULT = 8 << 20


class Build:
    """What a recipe is given."""

    def __init__(self, order: dict[str, Any], wire: Wire) -> None:
        self._wire, self._last_said = wire, (0.0, "")
        self.id: str = order["id"]
        self.folder = Path(order["folder"])
        """Its own, and the working folder."""
        self.inputs = Record(order["values"])
        self.inputs.update((name, Path(path)) for name, path in order["paths"].items())
        self.needs = Record()
        """For each dependency: its `id`, `folder` and `result`."""
        for name, need in order["needs"].items():
            self.needs[name] = Record(need, folder=Path(need["folder"]))

    def progress(self, fraction: float | None = None, message: str = "") -> None:
        """Say how far it has come, from 0 to 1. Calling it in a tight loop is fine."""
        share = None if fraction is None else max(0.0, min(1.0, float(fraction)))
        then, said = self._last_said
        if (now := time.monotonic()) - then > 0.05 or str(message) != said:
            self._last_said = now, str(message)
            self._wire.send({"progress": share, "message": str(message)[:300]})


def finished(value: Any) -> Any:
    async def awaited() -> Any:
        return await value

    return asyncio.run(awaited()) if inspect.isawaitable(value) else value


def gated(
    function: Callable[..., Any], gate: Callable[..., Any] | None, build: Build
) -> dict[str, str]:
    result = finished(function(build) if inspect.signature(function).parameters else function())
    if len(text := as_json(result, exact=False)) > _LARGEST_RESULT:
        raise ValueError("the result is over 8 MB; write it to a file in build.folder")
    try:
        verdict = finished(gate(result)) if gate else None
    except AssertionError as error:
        verdict = str(error) or False
    if verdict is None or (verdict and not isinstance(verdict, str)):
        return {"state": "succeeded", "result": text}
    return {"state": "rejected", "result": text, "message": verdict or "the gate refused it"}


def fork(
    recipe: Recipe, order: dict[str, Any], module: ModuleType, wire: Wire, streams: Streams
) -> dict[str, str]:
    """From a thread of its own, so that the child finds no event loop running."""
    told: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()

    def fork_and_reap() -> None:
        try:
            with wire:  # No other thread is then in the middle of a write.
                if (child := os.fork()) == 0:
                    sys.modules["__main__"] = module
                    contextvars.Context().run(_lead, recipe, order, wire, streams)
        except OSError as error:
            told.put({"error": f"no process could be started: {error.strerror}"})
            return
        told.put({"json": json.dumps(child)})
        with suppress(ChildProcessError):
            os.waitpid(child, 0)

    warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
    streams.flush()
    threading.Thread(target=fork_and_reap, daemon=True).start()
    return told.get()


def _lead(recipe: Recipe, order: dict[str, Any], wire: Wire, streams: Streams) -> NoReturn:
    """Stands over the process that works, to tell the engine how it ended."""
    try:
        os.setsid()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        output = _dial(order["socket"], b"o")
        wire.reopen(_dial(order["socket"], b"w"))
        os.dup2(output, 1)
        os.dup2(output, 2)
        if (worker := os.fork()) == 0:
            _work(recipe, order, wire, streams)
        else:
            wire.send({"exit": os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])})
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _dial(path: str, role: bytes) -> int:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(None)
    connection.connect(path)
    connection.sendall(role)
    return connection.detach()


def _work(recipe: Recipe, order: dict[str, Any], wire: Wire, streams: Streams) -> None:
    streams.leave_pipes()
    threading.Thread(target=wire.listen, args=(print,), daemon=True).start()
    sys.stdout.reconfigure(line_buffering=True, errors="replace")  # type: ignore[union-attr]
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that `finally` runs.
        os.chdir(order["folder"])
        outcome = recipe(Build(order, wire))
    except BaseException as error:
        text, reason = describe_error(error)
        if not isinstance(error, KeyboardInterrupt):
            print(text, file=sys.stderr, end="")
        outcome = {"state": "failed", "message": reason}
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    streams.flush(outcome)
