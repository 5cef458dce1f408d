"""What a box's `!command`, `%pip` and `name?` lines do. magic_syntax.py writes the calls."""

from __future__ import annotations

import inspect
import re
import sys
from contextlib import suppress
from typing import Any

from .packages import run_pip
from .shell import expand_variables, run_shell_command
from .variables import preview, size_of, type_name

_PIP_COMMAND = re.compile(r"\s*pip3?\s+(?=(?:un)?install\b)")


def shell(command: str) -> None:
    command = _expand(command)
    if match := _PIP_COMMAND.match(command):  # The pip on the PATH may be another Python's.
        run_pip(command[match.end() :])
    else:
        _run(command, capture=False)


def capture(command: str) -> list[str]:
    return _run(_expand(command), capture=True).splitlines()


def pip(arguments: str) -> None:
    run_pip(_expand(arguments))


def describe(value: Any, name: str, with_source: bool) -> None:
    """Print a value's signature, type and docstring, or its source in the docstring's place."""
    has_source = callable(value) or inspect.ismodule(value)
    heading = name
    if callable(value):
        with suppress(TypeError, ValueError):  # Native functions may have no signature.
            heading += str(inspect.signature(value))
    print(heading)

    facts = {"Type": type_name(value), "Size": size_of(value)}
    if has_source:
        with suppress(TypeError, OSError):
            facts["File"] = inspect.getfile(inspect.unwrap(value))
    else:
        facts["Value"] = preview(value)
    for label, fact in facts.items():
        if fact:
            print(f"{label}: {fact}")

    text = inspect.getdoc(value) or "It has no docstring."
    if with_source:
        try:
            text = inspect.getsource(value if has_source else type(value)).rstrip()
        except (TypeError, OSError):
            text += "\n\nIts source code is not available."
    print(f"\n{text}")


def _expand(command: str) -> str:
    box_frame = sys._getframe(2)
    return expand_variables(command, {**box_frame.f_globals, **box_frame.f_locals})


def _run(command: str, capture: bool) -> str:
    exit_code, output = run_shell_command(command, capture)
    if exit_code:  # As in Jupyter, the box goes on.
        print(f"The command exited with code {exit_code}.", file=sys.stderr)
    return output
