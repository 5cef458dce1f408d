"""Starting, ending and identifying child processes."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Container
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncio.subprocess import Process
    from socket import socket

MAX_LINE_BYTES = 16 << 20
# A shell script, because nothing in our own process can act after `kill -9`.
_WATCHDOG = 'read _; kill -s KILL -- "-$0" 2>/dev/null'

command_sessions: set[int] = set()
"""The session of each command that the agent is running. No process in one may approve a call."""


def module_command(module: str, *arguments: str) -> list[str]:
    """The command that runs one of our modules. `-P` keeps the working folder off its path."""
    return [sys.executable, "-P", "-m", module, *arguments]


async def start_process(command: list[str], **options: Any) -> "Process":
    """Start a command in a session of its own, where no key in the terminal can interrupt it.

    Its input and output are pipes and its errors are dropped, unless `options` say otherwise.
    """
    import asyncio

    defaults: dict[str, Any] = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
        "start_new_session": True,
        "limit": MAX_LINE_BYTES,
    }
    return await asyncio.create_subprocess_exec(*command, **(defaults | options))


async def start_watchdog(group: int) -> "Process":
    """Start a process that kills a group when we end, or when we write a line to its input.

    The group cannot be trusted to notice by itself, since it may be stuck in a native call.
    """
    return await start_process(["/bin/sh", "-c", _WATCHDOG, str(group)], stdout=subprocess.DEVNULL)


def exit_when_input_ends() -> None:
    """In a child process, stop as soon as the parent closes our input, or dies."""

    def wait_and_exit() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait_and_exit, daemon=True).start()


def signal_group(group: int, number: int) -> None:
    """Send a signal to a process group, if it still exists."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def kill_process(process: "Process | None") -> None:
    """Kill a process from `start_process`, and those that it started."""
    if process and process.returncode is None:
        signal_group(process.pid, signal.SIGKILL)


def describe_exit(code: int) -> str:
    """How a process ended, as words that follow its name."""
    if code >= 0:
        return f"exited with code {code}"
    hint = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
    return f"crashed (signal {-code}: {signal.strsignal(-code)}{hint})"


def peer_is_in_sessions(peer: "socket", sessions: Container[int | None]) -> bool:
    """Whether the process at a socket's other end, or an ancestor, is in one of these sessions.

    Only Linux says which process that is. Elsewhere the answer is False.
    """
    if sys.platform != "linux":
        return False
    import socket
    import struct

    import psutil

    pid, _, _ = struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    with suppress(OSError, psutil.Error):
        process: psutil.Process | None = psutil.Process(pid)
        while process:
            if os.getsid(process.pid) in sessions:
                return True
            process = process.parent()
    return False
