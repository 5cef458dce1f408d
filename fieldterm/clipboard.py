"""Ways to set the person's clipboard. Nothing here ever reads it."""

import base64
import os
import shutil
import subprocess
import sys

LONGEST_BY_TERMINAL = 74_000
"""In bytes. Some terminals silently drop a sequence of more than 100,000."""


def osc52(text: str) -> str:
    return f"\x1b]52;c;{base64.b64encode(text.encode(errors='replace')).decode()}\a"


def terminal_cannot_copy() -> bool:
    """True only of those that are known to ignore OSC 52: no terminal says whether it obeyed."""
    return os.environ.get("TERM") in ("linux", "dumb") or (
        os.environ.get("TERM_PROGRAM") == "Apple_Terminal"
    )


def set_through_tmux(text: str) -> bool:
    """By default tmux ignores a program's OSC 52, but it sends its own when asked."""
    return bool(os.environ.get("TMUX")) and _fed(["tmux", "load-buffer", "-w", "-"], text)


def set_on_this_machine(text: str) -> bool:
    tools = [
        ["pbcopy"] * (sys.platform == "darwin"),
        ["wl-copy"] * bool(os.environ.get("WAYLAND_DISPLAY")),
        ["xclip", "-selection", "clipboard"] * bool(os.environ.get("DISPLAY")),
    ]
    return any(_fed(tool, text) for tool in tools if tool) or set_through_tmux(text)


def _fed(command: list[str], text: str) -> bool:
    if not shutil.which(command[0]):
        return False
    try:
        data, quiet = text.encode(errors="replace"), subprocess.DEVNULL
        subprocess.run(command, input=data, stdout=quiet, stderr=quiet, timeout=2, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return True
