"""Answers a running box's `input()` from standard input."""

import os
import select
import sys
import termios
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from fieldterm.chatlog.text import escape_controls
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client

_POLL_SECONDS = 0.1
_STDIN = 0
_LOCAL_FLAGS = 3  # An index into the list that tcgetattr returns.


def answerer_name(client: Client) -> str:
    """Return the `answered_by` of this command's runs, or "" if it cannot answer."""
    if sys.stdin is None or client.outdated:  # An outdated engine may not know these requests.
        return ""
    return f"command {os.getpid()}"


def own_question(client: Client) -> p.Question | None:
    """Return the waiting question, unless it belongs to a run that another client started."""
    name = answerer_name(client)
    question = client.call(p.ReadQuestion()) if name else None
    return question if question and question.answered_by == name else None


def answer_question(
    client: Client, question: p.Question, show_prompt: Callable[[], None] | None = None
) -> str:
    """Read a line and send it. Returns the text that the terminal has echoed.

    Without `show_prompt`, a person at a terminal is shown the prompt on standard error.
    """
    is_terminal = os.isatty(_STDIN)
    with _echo_off(is_terminal and question.hidden):
        if show_prompt:
            show_prompt()
        elif is_terminal:
            print(
                escape_controls(question.prompt or "input: "), end="", file=sys.stderr, flush=True
            )
        text = _read_line(lambda: client.call(p.ReadQuestion()) == question)
    with suppress(p.EngineError):  # The run has ended meanwhile, or the app has answered.
        client.call(p.AnswerQuestion(question.id, text))
    if is_terminal and text is not None and not question.hidden:
        return f"{text}\n"
    return ""


def _read_line(is_wanted: Callable[[], bool]) -> str | None:
    """Return None at the end of the input. Bytes are read singly, to leave the next line unread."""
    line = b""
    while not line.endswith(b"\n"):
        if not select.select([_STDIN], [], [], _POLL_SECONDS)[0]:
            if not is_wanted():
                return None
        elif byte := os.read(_STDIN, 1):
            line += byte
        elif line:
            break
        else:
            return None
    return line.decode("utf-8-sig", "replace").rstrip("\r\n")


@contextmanager
def _echo_off(is_wanted: bool) -> Iterator[None]:
    if not is_wanted:
        yield
        return
    usual_mode = termios.tcgetattr(_STDIN)
    silent_mode = termios.tcgetattr(_STDIN)
    silent_mode[_LOCAL_FLAGS] &= ~termios.ECHO
    termios.tcsetattr(_STDIN, termios.TCSANOW, silent_mode)
    try:
        yield
    finally:
        termios.tcsetattr(_STDIN, termios.TCSANOW, usual_mode)
