"""Executing a box's code, and describing what it raised in the box's own terms."""

from __future__ import annotations

import ast
import inspect
import linecache
import os
import traceback
from types import FrameType
from typing import Any

_BOX_FILE = "<box "
_OURS = os.path.dirname(__file__) + os.sep
_LONGEST_REASON = 300


async def execute(name: str, code: str, namespace: dict[str, Any]) -> object:
    """Returns the value of the last line, if that is an expression."""
    file = f"{_BOX_FILE}{name}>"
    lines = [f"{line}\n" for line in code.split("\n")]
    linecache.cache[file] = len(code), None, lines, file
    module = ast.parse(code, file)
    last = module.body[-1] if module.body else None
    parts: list[tuple[Any, str]] = [(module, "exec")]
    if isinstance(last, ast.Expr):
        module.body.pop()
        parts.append((ast.Expression(last.value), "eval"))
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    value = None
    # Both are compiled before either runs: a syntax error runs nothing.
    for part in [compile(tree, file, mode, flags, dont_inherit=True) for tree, mode in parts]:
        value = eval(part, namespace)
        if part.co_flags & inspect.CO_COROUTINE:
            value = await value
    return value


def is_in_box_code(frame: FrameType | None) -> bool:
    """Showing a value, or calling a tool, runs code that may be just as endless."""
    while frame and not frame.f_code.co_filename.startswith(_BOX_FILE):
        if frame.f_code.co_name in ("entry_for", "_outcome"):
            return True
        frame = frame.f_back
    return frame is not None


def describe_error(error: BaseException) -> tuple[str, str]:
    """The traceback without the kernel's frames, and the error on one line with its place."""
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not frame.filename.startswith(_OURS)]
    in_boxes = [n for n, frame in enumerate(frames) if frame.filename.startswith(_BOX_FILE)]
    place = f" (line {frames[in_boxes[0]].lineno})" if in_boxes else ""
    if isinstance(error, SyntaxError) and not in_boxes:
        frames, place = [], f" (line {error.lineno})"
    report.stack[:] = frames[in_boxes[0] :] if in_boxes else frames
    said = [line for line in report.format_exception_only() if not line.startswith(" ")]
    reason = (said[0] if said else type(error).__name__).strip().partition("\n")[0]
    return "".join(report.format()), reason[:_LONGEST_REASON] + place
