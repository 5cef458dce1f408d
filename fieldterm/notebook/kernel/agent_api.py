"""`ai_tool` and `agent_extension`, with which a box gives the agent tools and hooks.

These names are public: see docs/agent-tools.md.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from functools import partial
from typing import Any

from .registration import Function, SendMessage, docstring_summary, register_function, validate_name
from .signatures import function_schema

EFFECTS = (
    "READ_DOCUMENT", "MUTATE_DOCUMENT", "EXECUTE_CODE", "CONTROL_RUNTIME", "CAPTURE_IMAGE", "GPU",
    "FILESYSTEM_READ", "FILESYSTEM_WRITE", "NETWORK", "AGENT_STATE", "UNDECLARED",
)  # fmt: skip
EXPOSURES = ("direct", "on_demand", "programs", "hidden")
_TOOL_NAME_PATTERN = r"[A-Za-z_][\w.]{0,63}"
_COMMAND_NAME_PATTERN = r"[A-Za-z][\w-]{0,63}"


class Extension:
    """Hooks into every chat of the document, until this box is stopped, run again or deleted."""

    def __init__(self, send: SendMessage, name: str, timeout: float) -> None:
        self._register = partial(register_function, send, timeout=timeout, extension=str(name))

    def context(self, function: Function) -> Function:
        """Show the model the text that `function()` returns, at each turn."""
        return self._register("context", function)

    def guard(self, function: Function | None = None, *, mandatory: bool = False) -> Function:
        """Call `function(call)` before each tool call. It refuses the call by returning a reason.

        If a mandatory guard raises an exception or times out, the call is refused.
        """
        register = partial(self._register, "guard", mandatory=bool(mandatory))
        return register if function is None else register(function)

    def observer(self, function: Function) -> Function:
        """Call `function(call)` after each tool call. `call` then also has `result` and `ok`."""
        return self._register("observer", function)

    def command(self, name: str | Function) -> Function:
        """Add a slash command: `/name words` calls `function(words)` and shows what it returns."""

        def register(function: Function) -> Function:
            command = name.lstrip("/") if isinstance(name, str) else function.__name__
            validate_name(command, _COMMAND_NAME_PATTERN)
            description = docstring_summary(function)
            return self._register("command", function, name=f"/{command}", description=description)

        return register if isinstance(name, str) else register(name)

    def branch_state(self, save: Function, restore: Function) -> None:
        """Make state follow rewinds: `save()` returns JSON values, which `restore(state)` gets."""
        self._register("save", save)
        self._register("restore", restore)


def agent_globals(send: SendMessage) -> dict[str, Any]:
    """Return this module's global names for box code."""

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
        effect_names = _validate_effects(effects)
        if exposure not in EXPOSURES:
            raise ValueError(f"exposure is one of {', '.join(EXPOSURES)}, not {exposure!r}")

        def register(function: Function) -> Function:
            schema = function_schema(function)
            tool_name = validate_name(name or function.__name__, _TOOL_NAME_PATTERN)
            return register_function(
                send,
                "tool",
                function,
                timeout,
                name=tool_name,
                description=inspect.getdoc(function) or tool_name,
                schema=schema,
                namespace=str(namespace),
                effects=effect_names,
                exposure=exposure,
            )

        return register if function is None else register(function)

    def agent_extension(name: str = "", timeout: float = 5) -> Extension:
        """Add context, guards, observers, slash commands and branch state to the agent.

        Each hook may take up to `timeout` seconds.
        """
        return Extension(send, name, timeout)

    return {"ai_tool": ai_tool, "agent_extension": agent_extension}


def _validate_effects(effects: Iterable[str]) -> list[str]:
    if isinstance(effects, str):
        effects = [effects]
    names = [effect.upper() for effect in effects]
    for name in names:
        if name not in EFFECTS:
            raise ValueError(f"there is no effect {name!r}; there are {', '.join(EFFECTS)}")
    return names
