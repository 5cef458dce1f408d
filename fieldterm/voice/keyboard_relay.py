"""Passes the terminal's input to ssh through a pseudo-terminal, so that this side sees the keys."""

import asyncio
import fcntl
import os
import signal
import termios
import tty
from collections.abc import Callable
from contextlib import suppress

_TERMINAL = 0
_LOCAL_MODES = 3  # An index in the result of `tcgetattr`.
_POLL_SECONDS = 0.02


class KeyboardRelay:
    """ssh reads `ssh_input` in place of the terminal, and still writes to the terminal itself.

    Nothing is read until ssh has logged in, so a password goes straight to ssh.
    """

    def __init__(self, on_input: Callable[[bytes], None]) -> None:
        self._on_input = on_input
        self._usual_modes = termios.tcgetattr(_TERMINAL)
        self._ours, self.ssh_input = os.openpty()
        os.set_blocking(self._ours, False)
        self._unsent = bytearray()
        self._is_forwarding = False
        # ssh gives the host the modes and the size of its input.
        termios.tcsetattr(self.ssh_input, termios.TCSANOW, self._usual_modes)
        self._copy_size()

    async def wait_for_session(self) -> None:
        """Return once ssh has logged in, which is when it puts its input into raw mode."""
        while termios.tcgetattr(self.ssh_input)[_LOCAL_MODES] & termios.ICANON:
            await asyncio.sleep(_POLL_SECONDS)

    def forward_to(self, ssh: asyncio.subprocess.Process) -> None:
        def resize() -> None:
            self._copy_size()
            with suppress(ProcessLookupError):  # It may have read the size before it was copied.
                ssh.send_signal(signal.SIGWINCH)

        self._is_forwarding = True
        tty.setraw(_TERMINAL, termios.TCSANOW)
        loop = asyncio.get_running_loop()
        loop.add_reader(_TERMINAL, self._read)
        loop.add_signal_handler(signal.SIGWINCH, resize)
        resize()

    def close(self) -> None:
        if self._is_forwarding:
            loop = asyncio.get_running_loop()
            loop.remove_reader(_TERMINAL)
            loop.remove_writer(self._ours)
            loop.remove_signal_handler(signal.SIGWINCH)
            with suppress(termios.error):  # The terminal has been closed.
                termios.tcsetattr(_TERMINAL, termios.TCSADRAIN, self._usual_modes)
        os.close(self._ours)
        os.close(self.ssh_input)

    def _copy_size(self) -> None:
        with suppress(OSError):  # The whole structure, because pictures need the size in pixels.
            size = fcntl.ioctl(_TERMINAL, termios.TIOCGWINSZ, bytes(8))
            fcntl.ioctl(self.ssh_input, termios.TIOCSWINSZ, size)

    def _read(self) -> None:
        data = b""
        with suppress(OSError):
            data = os.read(_TERMINAL, 1 << 16)
        if not data:  # The terminal has been closed, and SIGHUP ends the session.
            asyncio.get_running_loop().remove_reader(_TERMINAL)
            return
        self._on_input(data)
        self._unsent += data
        self._write()

    def _write(self) -> None:
        """Write what fits. A long paste over a slow link must not hold up the microphone."""
        with suppress(BlockingIOError):
            del self._unsent[: os.write(self._ours, self._unsent)]
        loop = asyncio.get_running_loop()
        if self._unsent:
            loop.add_writer(self._ours, self._write)
        else:
            loop.remove_writer(self._ours)
