"""When `fieldterm ssh` connects again, and what it does with the terminal in the meantime."""

import asyncio
import os
import termios
from contextlib import suppress

SESSION_VARIABLE = "FIELDTERM_SSH_SESSION"
"""Names one run of `fieldterm ssh` to the remote app. Each of its connections has the same name."""
RETRY_DELAYS = (1, 2, 4, 8, 15, *[30] * 20)
"""The seconds to wait before each attempt. After the last one, `fieldterm ssh` gives up."""

_INPUT = 0
_LOCAL_MODES = 3  # An index in the result of `tcgetattr`.
_POLL_SECONDS = 0.1


class Keyboard:
    """The terminal's input, which ssh holds in raw mode while it has a session."""

    def __init__(self) -> None:
        self._usual_modes = termios.tcgetattr(_INPUT) if os.isatty(_INPUT) else None

    async def wait_for_session(self) -> None:
        """Return once ssh has logged in. It asks for a password without raw mode."""
        while not self._is_raw():
            await asyncio.sleep(_POLL_SECONDS)

    def reset(self) -> None:
        """Undo the raw mode of an ssh that was killed, and drop keys that nothing has read."""
        if self._usual_modes:
            with suppress(termios.error):  # The terminal has been closed.
                termios.tcsetattr(_INPUT, termios.TCSAFLUSH, self._usual_modes)

    async def wait_for_enter(self) -> None:
        loop = asyncio.get_running_loop()
        has_line = asyncio.Event()
        loop.add_reader(_INPUT, has_line.set)
        try:
            await has_line.wait()
        finally:
            loop.remove_reader(_INPUT)

    def _is_raw(self) -> bool:
        try:
            return not termios.tcgetattr(_INPUT)[_LOCAL_MODES] & termios.ICANON
        except termios.error:
            return False
