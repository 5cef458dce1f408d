"""Tracks which run of a box made each task, timer and child process, so that they can be ended."""

from __future__ import annotations

import asyncio
import contextvars
import subprocess
import threading
import weakref
from collections.abc import Callable
from typing import Any

_GRACE_SECONDS = 0.5
_current: contextvars.ContextVar[Scope | None] = contextvars.ContextVar("scope", default=None)


def current_scope() -> Scope | None:
    """Return the scope of the calling task or thread, if box code started it."""
    return _current.get() or getattr(threading.current_thread(), "_box_scope", None)


def require_scope() -> Scope:
    scope = current_scope()
    if scope is None:
        raise RuntimeError("this works only in a box's own code")
    return scope


class Scope:
    """Everything that one run of one box has started or registered."""

    def __init__(
        self, box: str, width: int, report_error: Callable[[str, BaseException], object]
    ) -> None:
        self.box = box
        self.width = width
        """The number of columns that displayed values may fill."""
        self._report_error = report_error
        self.tasks: set[asyncio.Task[Any]] = set()
        self.hook_calls: set[asyncio.Task[Any]] = set()
        """Those of the tasks that are calls of its hooks. Each has a deadline."""
        self.timers: weakref.WeakSet[asyncio.TimerHandle | threading.Timer] = weakref.WeakSet()
        self.processes: list[subprocess.Popen[Any]] = []
        self.stop_callbacks: list[Callable[[], object]] = []
        self.functions: dict[int, Callable[..., Any]] = {}
        """The tools, hooks and recipes that it registered, by the number that the engine knows."""

    def start(self, coroutine: Any) -> asyncio.Task[Any]:
        """Run a coroutine as a task of this scope."""
        context = contextvars.copy_context()
        context.run(_current.set, self)
        return context.run(asyncio.ensure_future, coroutine)

    def run_callback(self, callback: Callable[..., object], *arguments: object) -> None:
        """Call a timer's callback, and show any error in the box's output."""
        try:
            callback(*arguments)
        except BaseException as error:
            self._report_error(self.box, error)

    def track_task(self, task: asyncio.Task[Any]) -> None:
        """Remember a task until it ends, and show its error if no code retrieves it."""

        def report_unretrieved_error() -> None:
            if _has_unretrieved_error(task) and (error := task.exception()):
                self._report_error(self.box, error)

        def on_done(_: object) -> None:
            self.tasks.discard(task)
            if _has_unretrieved_error(task):
                task.get_loop().call_later(0.1, report_unretrieved_error)

        self.tasks.add(task)
        task.add_done_callback(on_done)

    def track_process(self, process: subprocess.Popen[Any]) -> None:
        running = [other for other in self.processes if other.returncode is None]
        self.processes = [*running, process]

    async def cancel_tasks_and_timers(self) -> None:
        cancelled = [task for task in self.tasks if task.cancel()]
        if cancelled:
            await asyncio.wait(cancelled, timeout=_GRACE_SECONDS)
        for timer in list(self.timers):
            timer.cancel()

    async def tear_down(self) -> None:
        """Cancel the tasks and timers, call the `on_stop` callbacks, and end the processes."""
        await self.cancel_tasks_and_timers()
        if self.stop_callbacks:
            await asyncio.wait([self.start(self._call_stop_callbacks())], timeout=_GRACE_SECONDS)
            await self.cancel_tasks_and_timers()
        while self.processes:
            process = self.processes.pop()
            if process.poll() is None:
                process.terminate()
                asyncio.get_running_loop().call_later(_GRACE_SECONDS, _kill, process)

    async def _call_stop_callbacks(self) -> None:
        while self.stop_callbacks:
            callback = self.stop_callbacks.pop()
            try:
                result = callback()
                if hasattr(result, "__await__"):
                    await result
            except (Exception, KeyboardInterrupt, SystemExit) as error:
                self._report_error(self.box, error)


def _has_unretrieved_error(task: asyncio.Task[Any]) -> bool:
    # asyncio has no public way to ask. It logs such an error only when the task is collected.
    return bool(getattr(task, "_log_traceback", False))


def _kill(process: subprocess.Popen[Any]) -> None:
    process.kill()
    process.wait()


class TrackingLoop(asyncio.SelectorEventLoop):
    """An event loop that adds each new task and timer to the current scope."""

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task = super().create_task(coro, **options)
        if scope := current_scope():
            scope.track_task(task)
        return task

    def call_at(  # type: ignore[override]
        self, when: float, callback: Any, *args: Any, **options: Any
    ) -> asyncio.TimerHandle:
        scope = current_scope()
        if scope is None:
            return super().call_at(when, callback, *args, **options)
        timer = super().call_at(when, scope.run_callback, callback, *args, **options)
        scope.timers.add(timer)
        return timer


def track_threads_and_processes() -> None:
    """Patch `Thread` and `Popen`, so that each belongs to the scope that started it."""
    original_thread_start = threading.Thread.start
    original_popen_init = subprocess.Popen.__init__

    def thread_start(thread: threading.Thread) -> None:
        scope = current_scope()
        vars(thread)["_box_scope"] = scope
        if scope and isinstance(thread, threading.Timer):
            scope.timers.add(thread)
        original_thread_start(thread)

    def popen_init(process: subprocess.Popen[Any], *arguments: Any, **options: Any) -> None:
        original_popen_init(process, *arguments, **options)
        if scope := current_scope():
            scope.track_process(process)

    threading.Thread.start = thread_start  # type: ignore[method-assign, assignment]
    subprocess.Popen.__init__ = popen_init  # type: ignore[method-assign, assignment]
