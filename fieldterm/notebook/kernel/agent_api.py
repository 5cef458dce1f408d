"""`ai_tool` and `agent_extension`, by which a box adds to the agent. See docs/agent-tools.md."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from .scopes import box_scope
from .signatures import schema_of

Function = Callable[..., Any]
Tell = Callable[[dict[str, Any]], None]
EFFECTS = (
    "READ_DOCUMENT", "MUTATE_DOCUMENT", "EXECUTE_CODE", "CONTROL_RUNTIME", "CAPTURE_IMAGE", "GPU",
    "FILESYSTEM_READ", "FILESYSTEM_WRITE", "NETWORK", "AGENT_STATE", "UNDECLARED",
)  # fmt: skip
EXPOSURES = ("direct", "on_demand", "programs", "hidden")
_numbers = itertools.count(1)


def offer_to_engine(
    tell: Tell, kind: str, function: Function, timeout: float, **details: Any
) -> Function:
    if not callable(function):
        raise TypeError(f"a function is needed here, not {function!r}")
    if not 0 < timeout <= 86_400:
        raise ValueError("timeout is a number of seconds above 0, and at most a day")
    scope, number = box_scope(), next(_numbers)
    scope.offers[number] = function
    offer = {"kind": kind, "number": number, "timeout": float(timeout), **details}
    tell({"box": scope.box, "offer": offer})
    return function


def checked_name(name: str, pattern: str) -> str:
    if not re.fullmatch(pattern, name, re.ASCII):
        raise ValueError(f"{name!r} will not do as a name: use up to 64 letters, digits and _")
    return name


class Extension:
    """Hooks into every chat of the document, until this box is stopped, run again or deleted."""

    def __init__(self, tell: Tell, name: str, timeout: float) -> None:
        self._offer = partial(offer_to_engine, tell, timeout=timeout, extension=str(name))

    def context(self, function: Function) -> Function:
        """`function()` gives text that the model is shown at each turn."""
        return self._offer("context", function)

    def guard(self, function: Function | None = None, *, mandatory: bool = False) -> Function:
        """`function(call)` runs before each tool call, and refuses it by returning a reason.

        If a mandatory guard throws or overruns, the call is refused.
        """
        register = partial(self._offer, "guard", mandatory=bool(mandatory))
        return register if function is None else register(function)

    def observer(self, function: Function) -> Function:
        """`function(call)` runs after each tool call, and also gets `result` and `ok`."""
        return self._offer("observer", function)

    def command(self, name: str | Function) -> Function:
        """`/name words` calls `function(words)`, and shows what it returns."""

        def register(function: Function) -> Function:
            given = name.lstrip("/") if isinstance(name, str) else function.__name__
            command = checked_name(given, r"[A-Za-z][\w-]{0,63}")
            words = (inspect.getdoc(function) or "").partition("\n")[0]
            return self._offer("command", function, name=f"/{command}", description=words)

        return register if isinstance(name, str) else register(name)

    def branch_state(self, save: Function, restore: Function) -> None:
        """`save()` gives the state as JSON values; `restore(state)` is called on a rewind."""
        self._offer("save", save)
        self._offer("restore", restore)


def agent_names(tell: Tell) -> dict[str, Any]:
    def ai_tool(
        function: Function | None = None,
        *,
        name: str = "",
        namespace: str = "document",
        effects: Iterable[str] = ("UNDECLARED",),
        exposure: str = "direct",
        timeout: float = 120,
    ) -> Function:
        """Give the agent this function as a tool, described by its signature and docstring."""
        listed = [effect.upper() for effect in ([effects] if isinstance(effects, str) else effects)]
        if unknown := [effect for effect in listed if effect not in EFFECTS]:
            raise ValueError(f"there is no effect {unknown[0]!r}; there are {', '.join(EFFECTS)}")
        if exposure not in EXPOSURES:
            raise ValueError(f"exposure is one of {', '.join(EXPOSURES)}, not {exposure!r}")

        def register(function: Function) -> Function:
            schema = schema_of(function)
            called = checked_name(name or function.__name__, r"[A-Za-z_][\w.]{0,63}")
            about = {"namespace": str(namespace), "effects": listed, "exposure": exposure}
            words = inspect.getdoc(function) or called
            return offer_to_engine(
                tell,
                "tool",
                function,
                timeout,
                name=called,
                description=words,
                schema=schema,
                **about,
            )

        return register if function is None else register(function)

    def agent_extension(name: str = "", timeout: float = 5) -> Extension:
        """Add context, guards, observers, slash commands and branch state to the agent.

        Each hook has `timeout` seconds.
        """
        return Extension(tell, name, timeout)

    return {"ai_tool": ai_tool, "agent_extension": agent_extension}
