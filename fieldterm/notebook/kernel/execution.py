"""Executes a box's code, and formats its errors with the box's own line numbers."""

from __future__ import annotations

import ast
import inspect
import linecache
import os
import re
import traceback
from itertools import dropwhile
from types import FrameType
from typing import Any

from .magic_syntax import parse_box
from .packages import missing_package

_BOX_FILE_PREFIX = "<box "
_KERNEL_FOLDER = os.path.dirname(__file__) + os.sep
_MAX_SUMMARY_CHARS = 300
_MAX_MESSAGE_CHARS = 2000
_MAX_BOX_FRAMES = 8
_UNDEFINED_NAME = re.compile(r"name '(\w+)' is not defined")
# Displaying a value or calling a tool can loop for ever too, so these count as box code. They are
# in display.py, calls.py and shell.py.
_INTERRUPTIBLE_FUNCTIONS = ("to_display_data", "_call_and_encode", "run_shell_command")


async def execute(box_name: str, code: str, namespace: dict[str, Any]) -> object:
    """Run the code, and return the value of its last statement if that is an expression."""
    filename = f"{_BOX_FILE_PREFIX}{box_name}>"
    lines = [f"{line}\n" for line in code.split("\n")]
    linecache.cache[filename] = (len(code), None, lines, filename)  # For tracebacks.

    module = parse_box(code, filename)
    last_statement = module.body[-1] if module.body else None
    trees: list[tuple[Any, str]] = [(module, "exec")]
    if isinstance(last_statement, ast.Expr):
        module.body.pop()
        trees.append((ast.Expression(last_statement.value), "eval"))

    # Both parts are compiled before either runs, so that code with a syntax error runs nothing.
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    parts = [compile(tree, filename, mode, flags, dont_inherit=True) for tree, mode in trees]
    value = None
    for part in parts:
        value = eval(part, namespace)
        if part.co_flags & inspect.CO_COROUTINE:
            value = await value
    return value


def is_in_box_code(frame: FrameType | None) -> bool:
    """Return whether box code is on this frame's stack, which makes it safe to interrupt."""
    while frame is not None:
        code = frame.f_code
        if code.co_filename.startswith(_BOX_FILE_PREFIX):
            return True
        if code.co_name in _INTERRUPTIBLE_FUNCTIONS:
            return True
        frame = frame.f_back
    return False


def format_error(error: BaseException) -> tuple[str, str]:
    """Return the traceback without the kernel's frames, and a one-line summary."""
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not frame.filename.startswith(_KERNEL_FOLDER)]
    first_box_frame = _index_of_first_box_frame(frames)
    location = ""
    if first_box_frame is not None:
        frames = frames[first_box_frame:]
        location = f" (line {frames[0].lineno})"
    elif isinstance(error, SyntaxError):
        frames = []
        location = f" (line {error.lineno})"
    report.stack[:] = frames

    # A SyntaxError's message comes after indented lines that quote the code.
    messages = [line for line in report.format_exception_only() if not line.startswith(" ")]
    message = messages[0] if messages else type(error).__name__
    summary = message.strip().partition("\n")[0]
    return "".join(report.format()), summary[:_MAX_SUMMARY_CHARS] + location


def describe_failure(error: BaseException) -> dict[str, Any]:
    """Return the fields of a `Failure` (see notebook/model.py)."""
    report = traceback.TracebackException.from_exception(error)
    places = [(frame.filename, frame.lineno) for frame in report.stack]
    if isinstance(error, SyntaxError) and isinstance(error.filename, str):
        places.append((error.filename, error.lineno))
    places = [place for place in dict.fromkeys(places) if not place[0].startswith(_KERNEL_FOLDER)]
    in_boxes = [(file, line) for file, line in places if file.startswith(_BOX_FILE_PREFIX) and line]
    frames = [
        {
            "box_name": file[len(_BOX_FILE_PREFIX) : -1],
            "line": line,
            "code": linecache.getline(file, line).strip()[:_MAX_MESSAGE_CHARS],
        }
        for file, line in in_boxes[-_MAX_BOX_FRAMES:]
    ]
    parts = dropwhile(lambda part: part.startswith(" "), report.format_exception_only())
    message = "".join(parts).strip()
    is_only_syntax = isinstance(error, SyntaxError) and len(frames) == 1
    has_other_errors = bool(report.__cause__ or report.__context__ or hasattr(error, "exceptions"))
    undefined = _UNDEFINED_NAME.match(message.removeprefix("NameError: "))
    return {
        "message": message[:_MAX_MESSAGE_CHARS],
        "frames": frames,
        "has_more": (
            (len(places) > len(frames) and not is_only_syntax)
            or has_other_errors
            or len(message) > _MAX_MESSAGE_CHARS
        ),
        "package": missing_package(error),
        "name": undefined[1] if undefined else "",
    }


def _index_of_first_box_frame(frames: list[traceback.FrameSummary]) -> int | None:
    for index, frame in enumerate(frames):
        if frame.filename.startswith(_BOX_FILE_PREFIX):
            return index
    return None
