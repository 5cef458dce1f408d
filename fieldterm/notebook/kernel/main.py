"""The kernel's request loop: it runs boxes, keeps their variables, and tears down their runs.

A request is `{"do": ACTION, "id": N, …arguments}`, and is answered with `{"id": N, "result": …}`.
The other end is `KernelProcess`, in runs/kernel_process.py.
"""

from __future__ import annotations

import asyncio
import faulthandler
import importlib
import shlex
import signal
import sys
import threading
import time
import warnings
from bdb import BdbQuit
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from types import FrameType, ModuleType
from typing import Any

from . import build_worker, calls, completion, magics
from .box_api import box_globals
from .compute_import import offer_compute
from .connection import Connection
from .display import to_display_data
from .execution import describe_failure, execute, format_error, is_in_box_code
from .magic_syntax import MAGICS_NAME
from .packages import run_pip
from .prompts import install_prompts, stop_debugging
from .scopes import Scope, TrackingLoop, current_scope, track_threads_and_processes
from .streams import Streams
from .study_api import study_globals
from .tables import TableStore
from .variables import describe_variables

RunResult = tuple[str, str]
"""A box's state after a run, and the one-line summary of its error, if it had one."""

# A launched box that is still waiting in a top-level `await` after this long counts as live.
_LAUNCH_SECONDS = 0.2
_DEFAULT_WIDTH = 80
_MISSING = object()
_UNAVAILABLE = {"error": "its box has stopped, or is busy"}


class _Namespace:
    """A box's global variables, which begin as a copy of those that it inherits."""

    def __init__(self, inherited: dict[str, Any]) -> None:
        self.module = ModuleType("__main__")
        vars(self.module).update(inherited)
        self._initial = dict(vars(self.module))

    def own_variables(self) -> dict[str, Any]:
        """Return the variables that the box itself has defined or reassigned."""
        variables = list(vars(self.module).items())  # A copy, since the box may be running.
        return {
            name: value
            for name, value in variables
            if self._initial.get(name, _MISSING) is not value
        }


class Kernel:
    def __init__(self, engine_socket: int, stdout_pipe: int, stderr_pipe: int) -> None:
        self._connection = Connection(engine_socket)
        self._streams = Streams(self._connection, stdout_pipe, stderr_pipe, self._current_box)
        self._loop = TrackingLoop()
        self._box_globals = {
            **box_globals(self._connection.call_service, self._show, self._streams.flush),
            **study_globals(self._streams.flush),
            MAGICS_NAME: magics,
        }
        self._handlers: dict[str, Callable[..., Awaitable[Any]]] = {
            "hello": self._hello,
            "run": self._run,
            "tear_down": self._tear_down,
            "close": self._close,
            "call_tool": self._call_tool,
            "call_hook": self._call_hook,
            "build": self._build,
        }
        self._namespaces: dict[str, _Namespace] = {}
        self._scopes: dict[str, Scope] = {}
        self._tables = TableStore()
        self._request_tasks: set[asyncio.Task[None]] = set()
        self._foreground_task: asyncio.Task[Any] | None = None
        """The run or tool call that the engine is waiting for, which an interrupt cancels."""
        self._last_foreground_box = ""
        self._interrupt_is_pending = False
        """Whether an interrupt has arrived that the event loop has not yet handled."""

    def serve(self) -> None:
        """Handle requests until the engine disconnects, which ends the process."""
        faulthandler.enable(all_threads=False)
        warnings.filterwarnings("ignore", ".*is non-interactive, and thus cannot be shown")
        asyncio.set_event_loop(self._loop)
        self._streams.install()
        install_prompts(self._ask_for_input)
        offer_compute(self._box_globals)
        track_threads_and_processes()
        signal.signal(signal.SIGINT, self._on_interrupt)
        calls.install_timeout_handler(self._connection)
        threading.Thread(
            target=self._connection.listen, args=(self._on_request,), daemon=True
        ).start()
        while True:
            with suppress(KeyboardInterrupt, SystemExit):  # Raised by one of a box's tasks.
                self._loop.run_forever()

    def _on_request(self, request: dict[str, Any]) -> None:
        if request["do"] == "ask_jedi":  # In a thread, so that completion works while a box runs.
            threading.Thread(target=self._ask_jedi, args=(request,), daemon=True).start()
        elif request["do"] == "list_variables":
            threading.Thread(target=self._list_variables, args=(request,), daemon=True).start()
        elif request["do"] == "read_table":
            threading.Thread(target=self._read_table, args=(request,), daemon=True).start()
        else:
            self._loop.call_soon_threadsafe(self._start_handler, request)

    def _start_handler(self, request: dict[str, Any]) -> None:
        async def handle() -> None:
            request_id = request.pop("id")
            handler = self._handlers[request.pop("do")]
            result = await handler(**request)
            self._streams.flush({"id": request_id, "result": result})

        task = self._loop.create_task(handle())
        self._request_tasks.add(task)
        task.add_done_callback(self._request_tasks.discard)

    # The request handlers.

    async def _hello(self, libraries: dict[str, str]) -> None:
        completion.fallback_libraries.update(libraries)

    async def _tear_down(self, box: str, forget: bool) -> None:
        """End what the box's last run started. With `forget`, drop its variables too."""
        if scope := self._scopes.pop(box, None):
            await scope.tear_down()
        if forget:
            self._namespaces.pop(box, None)
            self._tables.forget(box)

    async def _close(self) -> None:
        await asyncio.gather(*(self._tear_down(box, forget=True) for box in list(self._scopes)))

    async def _run(
        self,
        box: str,
        name: str,
        code: str,
        ancestors: list[str],
        launch: bool,
        width: int,
        install: str = "",
    ) -> RunResult:
        await self._tear_down(box, forget=True)
        namespace = _Namespace({**self._box_globals, **self._variables_of(ancestors)})
        scope = Scope(box, width, self._report_error)
        self._namespaces[box] = namespace
        self._scopes[box] = scope
        # pickle, dataclasses and multiprocessing look in `__main__` for what a box defines.
        sys.modules["__main__"] = namespace.module
        importlib.invalidate_caches()

        task = await self._run_in_foreground(
            scope,
            self._execute_and_show(name, code, vars(namespace.module), install),
            timeout=_LAUNCH_SECONDS if launch else None,
        )
        if not task.done():
            task.add_done_callback(partial(self._on_launch_done, box))
            return "live", ""
        state, reason = ("interrupted", "") if task.cancelled() else task.result()
        if state != "ok":
            await scope.tear_down()
            return state, reason
        if launch:
            return "live", ""
        while scope.hook_calls:  # The agent may call a hook as soon as the box has registered it.
            await asyncio.wait(scope.hook_calls)
        await scope.cancel_tasks_and_timers()
        return "ok", ""

    async def _call_tool(self, box: str, number: int, arguments: dict[str, Any]) -> Any:
        scope = self._scope_with_function(box, number)
        if scope is None:
            return _UNAVAILABLE
        call = calls.call_tool(scope.functions[number], arguments, partial(self._report_error, box))
        task = await self._run_in_foreground(scope, call)
        if task.cancelled():
            return {"error": "it was interrupted"}
        return task.result()

    async def _call_hook(
        self, box: str, number: int, kind: str, arguments: list[Any], deadline: float
    ) -> Any:
        scope = self._scope_with_function(box, number)
        # The deadline passes if a box blocked the event loop. The engine has then given up.
        if scope is None or time.time() > deadline:
            return _UNAVAILABLE
        report_error = partial(self._report_error, box)
        hook = scope.functions[number]
        task = scope.start(calls.call_hook(hook, kind, arguments, deadline, report_error))
        scope.hook_calls.add(task)
        task.add_done_callback(scope.hook_calls.discard)
        await asyncio.wait([task])
        if task.cancelled():
            return _UNAVAILABLE
        if error := task.exception():
            return {"error": report_error(error)}
        return task.result()

    async def _build(self, box: str, number: int, build: dict[str, Any]) -> Any:
        scope = self._scope_with_function(box, number)
        if scope is None:
            return _UNAVAILABLE
        recipe = scope.functions[number]
        module = self._namespaces[box].module
        return build_worker.fork_build(recipe, build, module, self._connection, self._streams)

    def _ask_jedi(self, request: dict[str, Any]) -> None:
        ancestors: dict[str, str] = request["ancestors"]
        variables = self._variables_of([*ancestors, request["box"]])
        sources = [code for box, code in ancestors.items() if box not in self._namespaces]
        result = completion.QUERIES[request["query"]](sources, variables, *request["arguments"])
        self._connection.send({"id": request["id"], "result": result})

    def _read_table(self, request: dict[str, Any]) -> None:
        page = self._tables.read(request["table"], request["bounds"])
        self._connection.send({"id": request["id"], "result": page})

    def _list_variables(self, request: dict[str, Any]) -> None:
        variables = {box: self._variables_of([box]) for box in request["boxes"]}
        self._connection.send({"id": request["id"], "result": describe_variables(variables)})

    # Running box code.

    def _ask_for_input(self, prompt: str, hidden: bool) -> dict[str, str]:
        self._streams.flush()
        answer: dict[str, str] = self._connection.call_service(
            "input", box=self._current_box(), prompt=prompt, hidden=hidden
        )
        return answer

    async def _run_in_foreground(
        self, scope: Scope, coroutine: Awaitable[Any], timeout: float | None = None
    ) -> asyncio.Task[Any]:
        """Start a task that an interrupt can cancel, and return it when done or at the timeout."""
        outer_task, outer_box = self._foreground_task, self._last_foreground_box
        self._last_foreground_box = scope.box
        task = scope.start(coroutine)
        self._foreground_task = task
        await asyncio.wait([task], timeout=timeout)
        if self._foreground_task is not task:  # It has stopped waiting for the agent's run.
            return task
        self._foreground_task = None
        if outer_task and not outer_task.done():  # That run waits in `ask_agent`.
            self._foreground_task, self._last_foreground_box = outer_task, outer_box
            if namespace := self._namespaces.get(outer_box):
                sys.modules["__main__"] = namespace.module
        return task

    async def _execute_and_show(
        self, name: str, code: str, variables: dict[str, Any], install: str
    ) -> RunResult:
        """Execute a box, and show the value of its last line and any open matplotlib figures."""
        try:
            if install:
                run_pip(shlex.join(["install", "--", install]))
            value = await execute(name, code, variables)
            if value is not None:
                self._show(value, "result", "")
            if pyplot := sys.modules.get("matplotlib.pyplot"):
                for number in pyplot.get_fignums():
                    self._show(pyplot.figure(number), "display", "")
        except asyncio.CancelledError:
            raise
        except BdbQuit:
            return "interrupted", "the debugger was quit"
        except BaseException as error:
            is_clean_exit = isinstance(error, SystemExit) and error.code in (None, 0)
            if not is_clean_exit:
                state = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
                return state, self._report_error(self._current_box(), error)
        finally:
            stop_debugging()
        return "ok", ""

    def _on_launch_done(self, box: str, task: asyncio.Task[RunResult]) -> None:
        """Tell the engine if a box that it knows as live has since failed."""
        if task.cancelled():
            return
        state, _ = task.result()
        if state != "ok":
            self._streams.flush({"failed": box})
            self._start_handler({"do": "tear_down", "id": 0, "box": box, "forget": False})

    def _scope_with_function(self, box: str, number: int) -> Scope | None:
        """Return the box's scope, or None if the run that registered the function has ended."""
        scope = self._scopes.get(box)
        if scope is None or number not in scope.functions:
            return None
        return scope

    def _variables_of(self, boxes: Iterable[str]) -> dict[str, Any]:
        """Merge the variables of those boxes that have run. A later box's names win."""
        variables = {}
        for box in boxes:
            if namespace := self._namespaces.get(box):
                variables.update(namespace.own_variables())
        return variables

    # Output.

    def _current_box(self) -> str:
        """Return the box that output belongs to at this moment."""
        scope = current_scope()
        return scope.box if scope else self._last_foreground_box

    def _show(self, value: Any, kind: str, channel: str) -> None:
        scope = current_scope()
        width = scope.width if scope else _DEFAULT_WIDTH
        entry = to_display_data(value, width, quote_strings=kind == "result")
        if source := entry.table_source:
            entry["table"]["id"] = self._tables.keep(self._current_box(), channel, source)
        picture = entry.pop("picture", None)
        entry.update(kind=kind, channel=channel)
        self._streams.flush({"box": self._current_box(), "entry": entry, "picture": picture})

    def _report_error(self, box: str, error: BaseException) -> str:
        """Show the traceback in the box's output, and return the error's one-line summary."""
        traceback_text, summary = format_error(error)
        entry = {"kind": "error", "text": traceback_text, "failure": describe_failure(error)}
        self._streams.flush({"box": box, "entry": entry})
        return summary

    # Interrupts.

    def _on_interrupt(self, signal_number: int, frame: FrameType | None) -> None:
        """Cancel the foreground task, and raise KeyboardInterrupt if its code is executing.

        Another box's code is interrupted only if it is blocking the event loop, which shows when a
        second interrupt arrives before the loop has handled the first.
        """
        loop_is_blocked = self._interrupt_is_pending
        self._interrupt_is_pending = True
        self._loop.call_soon_threadsafe(self._cancel_after_interrupt, self._foreground_task)
        is_in_foreground = (
            self._foreground_task is not None and self._current_box() == self._last_foreground_box
        )
        if is_in_box_code(frame) and (is_in_foreground or loop_is_blocked):
            if not self._connection.main_thread_is_writing:
                raise KeyboardInterrupt
            self._connection.defer_interrupt()

    def _cancel_after_interrupt(self, task: asyncio.Task[Any] | None) -> None:
        self._interrupt_is_pending = False
        if task:
            task.cancel()
