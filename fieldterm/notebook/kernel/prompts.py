"""Makes `input()`, `getpass()` and the debugger ask the person who ran the box."""

from __future__ import annotations

import builtins
import getpass
import os
import pdb
import sys
import threading
from collections.abc import Callable
from typing import Any

Ask = Callable[[str, bool], "dict[str, str]"]
"""Given a prompt and whether to hide the answer, returns `{"text": …}` or `{"problem": …}`."""


class _Debugger(pdb.Pdb):
    def __init__(self) -> None:
        # The kernel needs its own SIGINT handler, and its code is of no interest.
        super().__init__(nosigint=True, skip=[f"{__package__}.*"])
        self.prompt = "(Pdb) "

    def cmdloop(self, intro: Any = None) -> None:
        try:
            super().cmdloop(intro)
        except KeyboardInterrupt:  # pdb would ask again, and the box could never be stopped.
            self.set_quit()

    def do_quit(self, arg: str) -> bool:
        self.set_quit()  # Newer versions of pdb would exit the process.
        return True

    do_q = do_exit = do_quit

    def do_EOF(self, arg: str) -> bool:
        raise EOFError(
            "breakpoint() has nobody to ask. Run the box in the app, or with `fieldterm box run`"
            " in a terminal"
        )


def stop_debugging() -> None:
    """End any stepping, which would otherwise go on into the event loop and the next box."""
    if isinstance(getattr(sys.gettrace(), "__self__", None), _Debugger):
        sys.settrace(None)


def install_prompts(ask: Ask) -> None:
    original_input = builtins.input
    original_stdin = sys.stdin
    kernel_pid = os.getpid()
    one_at_a_time = threading.Lock()

    def read_answer(prompt: object, hidden: bool) -> str:
        if os.getpid() != kernel_pid:
            raise EOFError("input() has nobody to ask in a build or a child process")
        with one_at_a_time:
            print(prompt, end="")
            answer = ask(str(prompt), hidden)
            sys.stdout.write("\n" if hidden else f"{answer.get('text', '')}\n")
        if "problem" in answer:
            raise EOFError(answer["problem"])
        return answer["text"]

    def input(prompt: object = "", /) -> str:
        """Ask the person who ran the box for a line of text."""
        if sys.stdin is not original_stdin:  # The box supplies its own input.
            return original_input(prompt)
        return read_answer(prompt, hidden=False)

    def ask_password(prompt: str = "Password: ", stream: object = None, **options: object) -> str:
        return read_answer(prompt, hidden=True)

    def set_trace(*, header: str | None = None) -> None:
        if header:
            print(header)
        _Debugger().set_trace(sys._getframe(1))

    builtins.input = input
    getpass.getpass = ask_password
    pdb.set_trace = set_trace  # `breakpoint()` calls this.
