"""The kernel's loop: it runs boxes, keeps their names, and retires what they leave running."""

from __future__ import annotations

import asyncio
import faulthandler
import importlib
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from types import FrameType, ModuleType
from typing import Any

from . import build_worker, calls, completion
from .box_api import box_names
from .connection import Wire
from .display import entry_for
from .execution import describe_error, execute, is_in_box_code
from .scopes import Scope, TrackingLoop, current_scope, track_threads_and_processes
from .streams import Streams
from .study_api import study_names

# How long a launch may wait in a top-level `await` before it counts as under way.
_LAUNCH_SECONDS = 0.2
_MISSING = object()
_WITHDRAWN = {"error": "its box has stopped, or is busy"}


class _Names:
    """A box's globals, which begin as a copy of what its ancestors defined."""

    def __init__(self, inherited: dict[str, Any]) -> None:
        self.module = ModuleType("__main__")
        vars(self.module).update(inherited)
        self._given = dict(vars(self.module))

    def own(self) -> dict[str, Any]:
        names = list(vars(self.module).items())
        return {
            name: value for name, value in names if self._given.get(name, _MISSING) is not value
        }


class Kernel:
    def __init__(self, socket: int, out: int, err: int) -> None:
        self._wire = Wire(socket)
        self._streams = Streams(self._wire, out, err, self._current_box)
        self._loop = TrackingLoop()
        self._box_names = box_names(self._wire.ask, self._show, self._streams.flush)
        self._box_names.update(study_names(self._streams.flush))
        self._names: dict[str, _Names] = {}
        self._scopes: dict[str, Scope] = {}
        self._work: set[asyncio.Task[None]] = set()
        self._last_box = ""
        self._running: asyncio.Task[Any] | None = None
        self._unheard_interrupt = False

    def serve(self) -> None:
        faulthandler.enable(all_threads=False)
        warnings.filterwarnings("ignore", ".*is non-interactive, and thus cannot be shown")
        asyncio.set_event_loop(self._loop)
        self._streams.install()
        track_threads_and_processes()
        signal.signal(signal.SIGINT, self._on_interrupt)
        calls.stop_overruns(self._wire)
        threading.Thread(target=self._wire.listen, args=(self._hear,), daemon=True).start()
        while True:
            with suppress(KeyboardInterrupt, SystemExit):  # A box's task has raised it.
                self._loop.run_forever()

    def _hear(self, message: dict[str, Any]) -> None:
        if message["do"] == "consult":  # In a thread: it works while a box runs.
            threading.Thread(target=self._consult, args=(message,), daemon=True).start()
        else:
            self._loop.call_soon_threadsafe(self._begin, message)

    def _begin(self, message: dict[str, Any]) -> None:
        async def answer() -> None:
            number, action = message.pop("id"), getattr(self, f"_do_{message.pop('do')}")
            self._streams.flush({"id": number, "result": await action(**message)})

        self._work.add(task := self._loop.create_task(answer()))
        task.add_done_callback(self._work.discard)

    async def _do_hello(self, libraries: dict[str, str]) -> None:
        completion.lent.update(libraries)

    async def _do_retire(self, box: str, forget: bool) -> None:
        if scope := self._scopes.pop(box, None):
            await scope.retire()
        if forget:
            self._names.pop(box, None)

    async def _do_close(self) -> None:
        await asyncio.gather(*(self._do_retire(box, True) for box in list(self._scopes)))

    async def _do_run(
        self, box: str, name: str, code: str, ancestors: list[str], launch: bool, width: int
    ) -> tuple[str, str]:
        await self._do_retire(box, True)
        names = self._names[box] = _Names({**self._box_names, **self._inherited(ancestors)})
        scope = self._scopes[box] = Scope(box, width, self._report)
        # Where pickle, dataclasses and multiprocessing look for what a box defines.
        self._last_box, sys.modules["__main__"] = box, names.module
        importlib.invalidate_caches()
        self._running = body = scope.start(self._body(name, code, vars(names.module)))
        await asyncio.wait([body], timeout=_LAUNCH_SECONDS if launch else None)
        self._running = None
        if not body.done():
            body.add_done_callback(lambda _: self._launch_ended(scope, body))
            return "live", ""
        outcome: tuple[str, str] = ("interrupted", "") if body.cancelled() else body.result()
        if outcome[0] != "ok":
            await scope.retire()
        elif launch:
            return "live", ""
        else:
            await scope.quieten()
        return outcome

    async def _do_call_tool(self, box: str, number: int, arguments: dict[str, Any]) -> Any:
        if (scope := self._scopes.get(box)) is None or number not in scope.offers:
            return _WITHDRAWN
        call = calls.call_tool(scope.offers[number], arguments, partial(self._report, box))
        self._last_box = box
        self._running = body = scope.start(call)
        await asyncio.wait([body])
        self._running = None
        return {"error": "it was interrupted"} if body.cancelled() else body.result()

    async def _do_call_hook(
        self, box: str, number: int, kind: str, values: list[Any], deadline: float
    ) -> Any:
        scope = self._scopes.get(box)
        if scope is None or number not in scope.offers or time.time() > deadline:
            return _WITHDRAWN  # Or the engine has given up on it, while a box held the loop.
        report = partial(self._report, box)
        body = scope.start(calls.call_hook(scope.offers[number], kind, values, deadline, report))
        await asyncio.wait([body])
        if body.cancelled():
            return _WITHDRAWN
        return {"error": report(error)} if (error := body.exception()) else body.result()

    async def _do_build(self, box: str, number: int, order: dict[str, Any]) -> Any:
        if (scope := self._scopes.get(box)) is None or number not in scope.offers:
            return _WITHDRAWN
        module = self._names[box].module
        return build_worker.fork(scope.offers[number], order, module, self._wire, self._streams)

    async def _body(self, name: str, code: str, namespace: dict[str, Any]) -> tuple[str, str]:
        try:
            if (value := await execute(name, code, namespace)) is not None:
                self._show(value, "result", "")
            if pyplot := sys.modules.get("matplotlib.pyplot"):
                for number in pyplot.get_fignums():
                    self._show(pyplot.figure(number), "display", "")
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            if not (isinstance(error, SystemExit) and error.code in (None, 0)):
                state = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
                return state, self._report(self._current_box(), error)
        return "ok", ""

    def _launch_ended(self, scope: Scope, body: asyncio.Task[tuple[str, str]]) -> None:
        if not body.cancelled() and body.result()[0] != "ok":
            self._streams.flush({"failed": scope.box})
            self._begin({"do": "retire", "id": 0, "box": scope.box, "forget": False})

    def _consult(self, message: dict[str, Any]) -> None:
        ancestors: dict[str, str] = message["ancestors"]
        live = self._inherited([*ancestors, message["box"]])
        unrun = [code for box, code in ancestors.items() if box not in self._names]
        found = completion.QUESTIONS[message["question"]](unrun, live, *message["details"])
        self._wire.send({"id": message["id"], "result": found})

    def _inherited(self, boxes: Iterable[str]) -> dict[str, Any]:
        held = filter(None, map(self._names.get, boxes))
        return {name: value for names in held for name, value in names.own().items()}

    def _current_box(self) -> str:
        return scope.box if (scope := current_scope()) else self._last_box

    def _show(self, value: Any, kind: str, channel: str) -> None:
        scope = current_scope()
        entry = entry_for(value, scope.width if scope else 80, quote_strings=kind == "result")
        picture = entry.pop("picture", None)
        entry.update(kind=kind, channel=channel)
        self._streams.flush({"box": self._current_box(), "entry": entry, "picture": picture})

    def _report(self, box: str, error: BaseException) -> str:
        text, reason = describe_error(error)
        self._streams.flush({"box": box, "entry": {"kind": "error", "text": text}})
        return reason

    def _on_interrupt(self, number: int, frame: FrameType | None) -> None:
        """Raise in the running box. Raise in another only if that one is holding up the loop."""
        stuck, self._unheard_interrupt = self._unheard_interrupt, True
        self._loop.call_soon_threadsafe(self._cancel_run, self._running)
        in_the_run = self._running is not None and self._current_box() == self._last_box
        if is_in_box_code(frame) and (in_the_run or stuck):
            if not self._wire.depth:
                raise KeyboardInterrupt
            self._wire.interrupt_is_due = True

    def _cancel_run(self, body: asyncio.Task[Any] | None) -> None:
        self._unheard_interrupt = False
        if body:
            body.cancel()
