"""Process groups that run box code: ending them, and knowing what they have started."""

import asyncio
import os
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

# Ends a group once the engine's end of the pipe closes, as it does even after `kill -9`. The group
# cannot be trusted to notice: it may be stuck in a native call.
_WATCHDOG = 'read _; kill -s KILL -- "-$0" 2>/dev/null'


async def start_watchdog(group: int) -> asyncio.subprocess.Process:
    """A line on its input also sets it off."""
    return await asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", _WATCHDOG, str(group)), stdin=subprocess.PIPE, start_new_session=True
    )


def signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    hint = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
    return f"crashed (signal {-code}: {signal.strsignal(-code)}{hint})"


def comes_from(peer: socket.socket, sessions: Container[int | None]) -> bool:
    """Whether the process at the other end, or an ancestor of it, is in one of these sessions.

    Only Linux says. Elsewhere we have the client's own word.
    """
    if sys.platform != "linux":
        return False
    process = struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    with suppress(OSError):
        while process > 1:
            status = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
            if int(status[3]) in sessions:
                return True
            process = int(status[1])
    return False
