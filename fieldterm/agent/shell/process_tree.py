"""Runs a command so that neither it nor anything that it starts outlives its call."""

import asyncio
import os
import secrets
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil
from psutil import Process

from fieldterm.processes import command_sessions, kill_process, signal_group, start_watchdog

GRACE_SECONDS = 2.0
"""The pause between TERM and KILL."""
PIPE_WAIT_SECONDS = 0.25
"""How long output may still arrive after the command has exited."""
MARK_VARIABLE = "FIELDTERM_COMMAND"
"""Identifies a command's processes, even those that have left its session and lost their parent."""
_POLL_SECONDS = 0.02

Sink = Callable[[bytes], None]
Killed = Literal["", "timeout", "aborted"]


@dataclass
class Exit:
    code: int | None = None
    """Negative for a signal, and None if the command did not start or could not be ended."""
    killed: Killed = ""
    had_orphans: bool = False
    """The command exited while processes that it had started still held its output."""
    seconds: float = 0.0


def new_mark() -> dict[str, str]:
    return {MARK_VARIABLE: secrets.token_hex(8)}


class _Events(asyncio.SubprocessProtocol):
    """Tells the exit from the closing of the pipes, which `Process.wait` does not."""

    def __init__(self, sinks: dict[int, Sink]) -> None:
        self.exited = asyncio.Event()
        self.pipes_closed = asyncio.Event()
        self.aborted = asyncio.Event()
        self.has_stderr = 2 in sinks
        self._sinks = sinks
        self._open_pipes = set(sinks)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._sinks[fd](data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open_pipes.discard(fd)
        if not self._open_pipes:
            self.pipes_closed.set()

    def process_exited(self) -> None:
        self.exited.set()


async def run_tree(
    argv: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    *,
    timeout: float | None,
    stdout: Sink,
    stderr: Sink | None = None,
) -> Exit:
    """Run a command with no input. Without `stderr`, both streams go to `stdout`.

    Cancelling this ends the command, and it then returns as `aborted`.
    """
    # The work is never cancelled itself: asyncio can hang on a process cancelled as it starts.
    events = _Events({1: stdout, 2: stderr} if stderr else {1: stdout})
    work = asyncio.create_task(_run(argv, folder, environment, timeout, events))
    while not work.done():
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError:
            events.aborted.set()
    outcome = work.result()
    if events.aborted.is_set():
        outcome.killed = "aborted"
    return outcome


async def _run(
    argv: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    timeout: float | None,
    events: _Events,
) -> Exit:
    loop = asyncio.get_running_loop()
    started = loop.time()
    transport, _ = await loop.subprocess_exec(
        lambda: events,
        *argv,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE if events.has_stderr else subprocess.STDOUT,
        start_new_session=True,
    )
    leader = transport.get_pid()
    command_sessions.add(leader)
    outcome = Exit()
    watchdog = None
    try:
        watchdog = await start_watchdog(leader)
        try:
            async with asyncio.timeout(timeout):
                await _either(events.exited, events.aborted)
                if not events.aborted.is_set():
                    outcome.had_orphans = not await _happens(events.pipes_closed, PIPE_WAIT_SECONDS)
        except TimeoutError:
            outcome.killed = "timeout"
        if outcome.killed or outcome.had_orphans or events.aborted.is_set():
            await _end_tree(leader, environment.get(MARK_VARIABLE, ""))
            await _happens(events.pipes_closed, PIPE_WAIT_SECONDS)
            await _happens(events.exited, GRACE_SECONDS)
    finally:
        signal_group(leader, signal.SIGKILL)
        transport.close()  # This also kills the child itself, if it still runs.
        command_sessions.discard(leader)
        if watchdog:
            kill_process(watchdog)
            await watchdog.wait()
    outcome.code = transport.get_returncode()
    outcome.seconds = round(loop.time() - started, 2)
    return outcome


async def _either(*events: asyncio.Event) -> None:
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()


async def _happens(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def _end_tree(leader: int, mark: str) -> None:
    """Send TERM to a command's processes, and KILL to those that outlast the grace."""
    members = await asyncio.to_thread(_members, leader, mark)
    try:
        _send(members, signal.SIGTERM)
        with suppress(TimeoutError):
            async with asyncio.timeout(GRACE_SECONDS):
                while any(map(_is_alive, members)):
                    await asyncio.sleep(_POLL_SECONDS)
        members += await asyncio.to_thread(_members, leader, mark)
    finally:
        signal_group(leader, signal.SIGKILL)
        _send(members, signal.SIGKILL)


def _members(leader: int, mark: str) -> list[Process]:
    """Return the processes in a command's session, those with its mark, and their descendants."""
    members = []
    children: dict[int, list[Process]] = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            parent = process.ppid()
            if os.getsid(pid) == leader or _has_mark(process, mark):
                members.append(process)
            else:
                children.setdefault(parent, []).append(process)
    for process in members:  # The list grows as it is read.
        members += children.pop(process.pid, [])
    return members


def _has_mark(process: Process, mark: str) -> bool:
    try:
        return bool(mark) and process.environ().get(MARK_VARIABLE) == mark
    except psutil.Error:
        return False


def _is_alive(process: Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _send(processes: list[Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
