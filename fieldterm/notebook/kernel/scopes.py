"""Knowing which run made each task, timer, thread and child process, so as to retire them."""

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
    return _current.get() or getattr(threading.current_thread(), "_box_scope", None)


def box_scope() -> Scope:
    if (scope := current_scope()) is None:
        raise RuntimeError("this works only in a box's own code")
    return scope


class Scope:
    """One run of one box."""

    def __init__(
        self, box: str, width: int, report: Callable[[str, BaseException], object]
    ) -> None:
        self.box, self.width, self._report = box, width, report
        self.tasks: set[asyncio.Task[Any]] = set()
        self.timers: weakref.WeakSet[asyncio.TimerHandle | threading.Timer] = weakref.WeakSet()
        self.processes: list[subprocess.Popen[Any]] = []
        self.hooks: list[Callable[[], object]] = []
        self.offers: dict[int, Callable[..., Any]] = {}
        """The functions that it has given the agent, by number."""

    def start(self, work: Any) -> asyncio.Task[Any]:
        """Run a coroutine as part of this scope."""
        context = contextvars.copy_context()
        context.run(_current.set, self)
        return context.run(asyncio.ensure_future, work)

    def guarded(self, callback: Callable[..., object], *arguments: object) -> None:
        try:
            callback(*arguments)
        except BaseException as error:
            self._report(self.box, error)

    def adopt(self, task: asyncio.Task[Any]) -> None:
        def report_if_unheeded() -> None:
            # asyncio clears this when the error is fetched, and else says nothing until much later.
            if getattr(task, "_log_traceback", False) and (error := task.exception()):
                self._report(self.box, error)

        def ended(_: object) -> None:
            self.tasks.discard(task)
            if getattr(task, "_log_traceback", False):
                task.get_loop().call_later(0.1, report_if_unheeded)

        self.tasks.add(task)
        task.add_done_callback(ended)

    async def quieten(self) -> None:
        """End its tasks and timers."""
        if tasks := [task for task in self.tasks if task.cancel()]:
            await asyncio.wait(tasks, timeout=_GRACE_SECONDS)
        for timer in list(self.timers):
            timer.cancel()

    async def retire(self) -> None:
        await self.quieten()
        if self.hooks:
            await asyncio.wait([self.start(self._call_hooks())], timeout=_GRACE_SECONDS)
            await self.quieten()
        while self.processes:
            if (process := self.processes.pop()).poll() is None:
                process.terminate()
                asyncio.get_running_loop().call_later(_GRACE_SECONDS, _finish_off, process)

    async def _call_hooks(self) -> None:
        while self.hooks:
            try:
                if hasattr(result := self.hooks.pop()(), "__await__"):
                    await result
            except (Exception, KeyboardInterrupt, SystemExit) as error:
                self._report(self.box, error)


def _finish_off(process: subprocess.Popen[Any]) -> None:
    process.kill()
    process.wait()


class TrackingLoop(asyncio.SelectorEventLoop):
    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task = super().create_task(coro, **options)
        if scope := current_scope():
            scope.adopt(task)
        return task

    def call_at(  # type: ignore[override]
        self, when: float, callback: Any, *args: Any, **options: Any
    ) -> asyncio.TimerHandle:
        if (scope := current_scope()) is None:
            return super().call_at(when, callback, *args, **options)
        timer = super().call_at(when, scope.guarded, callback, *args, **options)
        scope.timers.add(timer)
        return timer


def track_threads_and_processes() -> None:
    start_thread, start_process = threading.Thread.start, subprocess.Popen.__init__

    def start(thread: threading.Thread) -> None:
        scope = vars(thread)["_box_scope"] = current_scope()
        if scope and isinstance(thread, threading.Timer):
            scope.timers.add(thread)
        start_thread(thread)

    def initialise(process: subprocess.Popen[Any], *arguments: Any, **options: Any) -> None:
        start_process(process, *arguments, **options)
        if scope := current_scope():
            scope.processes = [*(p for p in scope.processes if p.returncode is None), process]

    threading.Thread.start = start  # type: ignore[method-assign, assignment]
    subprocess.Popen.__init__ = initialise  # type: ignore[method-assign, assignment]
