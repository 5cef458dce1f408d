"""Keeping what was typed before a question appeared from being read as its answer."""

import os
import select
import sys
import termios

from fieldterm.agent import decisions

# Indexes into the list that tcgetattr returns.
_LOCAL_FLAGS = 3
_CONTROL_CHARACTERS = 6
_BACKSPACES = "\x7f\b"


def take_typeahead() -> str:
    """Return all that is typed until the keys pause. Call this after printing a question."""
    terminal = sys.stdin.fileno()
    typed = b""
    line_mode = termios.tcgetattr(terminal)
    key_mode = termios.tcgetattr(terminal)
    key_mode[_LOCAL_FLAGS] &= ~termios.ICANON  # Otherwise an unfinished line cannot be read.
    key_mode[_CONTROL_CHARACTERS][termios.VMIN] = 1
    termios.tcsetattr(terminal, termios.TCSANOW, key_mode)
    try:
        while select.select([terminal], [], [], decisions.READING_SECONDS)[0]:
            keys = os.read(terminal, 1 << 16)
            if not keys:
                break
            typed += keys
    finally:
        termios.tcsetattr(terminal, termios.TCSANOW, line_mode)
    text = ""
    for character in typed.decode(errors="replace"):
        if character in _BACKSPACES:
            text = text[:-1]
        else:
            text += character
    return text
