"""Keeping what was typed before a question appeared from being read as its answer."""

import os
import select
import sys
import termios

from fieldterm.agent import decisions

_LOCAL_FLAGS, _CONTROL_CHARACTERS = 3, 6
_BACKSPACES = "\x7f\b"


def take_typeahead() -> str:
    """Call after printing a question. Returns all that is typed until the keys pause."""
    terminal, typed = sys.stdin.fileno(), b""
    by_line, by_key = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
    by_key[_LOCAL_FLAGS] &= ~termios.ICANON  # Otherwise an unfinished line cannot be read.
    by_key[_CONTROL_CHARACTERS][termios.VMIN] = 1
    termios.tcsetattr(terminal, termios.TCSANOW, by_key)
    try:
        while select.select([terminal], [], [], decisions.READING_SECONDS)[0]:
            if not (keys := os.read(terminal, 1 << 16)):
                break
            typed += keys
    finally:
        termios.tcsetattr(terminal, termios.TCSANOW, by_line)
    text = ""
    for character in typed.decode(errors="replace"):
        text = text[:-1] if character in _BACKSPACES else text + character
    return text
