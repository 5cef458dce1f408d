"""Ways to set the person's clipboard. Nothing here ever reads it."""

import base64
import os
import shutil
import subprocess
import sys

from fieldterm.text import clean_text

MAX_TERMINAL_BYTES = 74_000
"""Some terminals silently drop a sequence of more than 100,000 bytes, and base64 adds a third."""


def osc52(text: str) -> str:
    """The escape sequence that asks a terminal to set the clipboard."""
    return f"\x1b]52;c;{base64.b64encode(clean_text(text).encode()).decode()}\a"


def terminal_cannot_copy() -> bool:
    """Whether this terminal is known to ignore OSC 52. No terminal says whether it obeyed."""
    return os.environ.get("TERM") in ("linux", "dumb") or (
        os.environ.get("TERM_PROGRAM") == "Apple_Terminal"
    )


def set_through_tmux(text: str) -> bool:
    """By default tmux ignores a program's OSC 52, but it sends its own when asked."""
    return bool(os.environ.get("TMUX")) and _pipe_to(["tmux", "load-buffer", "-w", "-"], text)


def set_on_this_machine(text: str) -> bool:
    """Use the desktop's clipboard program, or else tmux. Returns whether one of them worked."""
    commands = []
    if sys.platform == "darwin":
        commands.append(["pbcopy"])
    if os.environ.get("WAYLAND_DISPLAY"):
        commands.append(["wl-copy"])
    if os.environ.get("DISPLAY"):
        commands.append(["xclip", "-selection", "clipboard"])
    return any(_pipe_to(command, text) for command in commands) or set_through_tmux(text)


def _pipe_to(command: list[str], text: str) -> bool:
    if not shutil.which(command[0]):
        return False
    try:
        subprocess.run(
            command,
            input=clean_text(text).encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=2,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True
