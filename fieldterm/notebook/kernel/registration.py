"""Registers a box's functions with the engine, which can then ask the kernel to call them."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Callable
from typing import Any

from .scopes import require_scope

Function = Callable[..., Any]
SendMessage = Callable[[dict[str, Any]], None]

_MAX_TIMEOUT_SECONDS = 24 * 60 * 60
_function_numbers = itertools.count(1)


def register_function(
    send: SendMessage, kind: str, function: Function, timeout: float, **details: Any
) -> Function:
    """Keep the function in the box's scope, and send the engine its number and its details.

    The message is read as a `Registration`, in runs/registry.py.
    """
    if not callable(function):
        raise TypeError(f"a function is needed here, not {function!r}")
    if not 0 < timeout <= _MAX_TIMEOUT_SECONDS:
        raise ValueError("timeout is a number of seconds above 0, and at most a day")
    scope = require_scope()
    number = next(_function_numbers)
    scope.functions[number] = function
    registration = {"kind": kind, "number": number, "timeout": float(timeout), **details}
    send({"box": scope.box, "registration": registration})
    return function


def validate_name(name: str, pattern: str) -> str:
    if not re.fullmatch(pattern, name, re.ASCII):
        raise ValueError(f"{name!r} will not do as a name: use up to 64 letters, digits and _")
    return name


def docstring_summary(function: Function) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]
