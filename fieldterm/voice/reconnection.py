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


class Keyboard:
    """The terminal's input, which is in raw mode while ssh has a session."""

    def __init__(self) -> None:
        self._usual_modes = termios.tcgetattr(_INPUT) if os.isatty(_INPUT) else None

    def reset(self) -> None:
        """Restore the usual modes, and drop keys that nothing has read."""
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
