"""`ai_tool` and `agent_extension`, with which a box gives the agent tools and hooks.

These names are public: see docs/agent-tools.md.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from functools import partial
from typing import Any

from .asking import asking_function
from .json_values import to_json_value
from .registration import Function, SendMessage, docstring_summary, register_function, validate_name
from .scopes import require_scope
from .signatures import function_schema
from .state_files import restoring_hook, saving_hook, snapshot_file
from .tool_results import tool_pictures

EFFECTS = (
    "READ_DOCUMENT", "MUTATE_DOCUMENT", "EXECUTE_CODE", "CONTROL_RUNTIME", "CAPTURE_IMAGE", "GPU",
    "FILESYSTEM_READ", "FILESYSTEM_WRITE", "NETWORK", "AGENT_STATE", "UNDECLARED",
)  # fmt: skip
EXPOSURES = ("direct", "on_demand", "programs", "hidden")
_TOOL_NAME_PATTERN = r"[A-Za-z_][\w.]{0,63}"
_COMMAND_NAME_PATTERN = r"[A-Za-z][\w-]{0,63}"
_TEST_TIMEOUT_SECONDS = 30


class Extension:
    """Hooks into every chat of the document, until this box is stopped, run again or deleted."""

    def __init__(
        self, send: SendMessage, call_service: Function, name: str, timeout: float
    ) -> None:
        self._call_service = call_service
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

    def branch_file(
        self,
        save: Function,
        restore: Function,
        *,
        chat_wins: bool = False,
        restore_on_open: bool = False,
    ) -> None:
        """Make a file follow rewinds: `save(path)` writes it, and `restore(path)` reads it.

        `restore` gets None if the chat has no snapshot. With `chat_wins`, a rewind replaces even a
        change from outside the chat. With `restore_on_open`, the box's first run restores it.
        """
        if not (callable(save) and callable(restore)):
            raise TypeError("branch_file takes two functions, save(path) and restore(path)")
        if restore_on_open and inspect.iscoroutinefunction(restore):
            raise TypeError("restore_on_open needs a restore function that is not async")
        self._register("save", saving_hook(save), is_file=True, chat_wins=bool(chat_wins))
        self._register("restore", restoring_hook(restore), is_file=True)
        if restore_on_open:
            opening = self._call_service("agent.open_state", box=require_scope().box)
            if "snapshot" in opening:
                with snapshot_file(opening["snapshot"]) as path:
                    restore(path)


def agent_globals(send: SendMessage, call_service: Function) -> dict[str, Any]:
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
        return Extension(send, call_service, name, timeout)

    def tool_test(
        tool: str, arguments: dict[str, Any], check: Function | None = None, *, error: str = ""
    ) -> Function | None:
        """Add a test that /test-tools runs: `check(result)` raises if the tool's result is wrong.

        With `error`, the call must instead fail with that text. With neither, this is a decorator.
        """
        if not (isinstance(tool, str) and isinstance(arguments, dict)):
            raise TypeError("tool_test takes a tool's name, and a dict of its arguments")
        if check and error:
            raise ValueError("a test has a check or an error, not both")
        test = {"arguments": to_json_value(arguments, strict=True), "error": str(error)}

        def register(check: Function) -> Function:
            return register_function(
                send, "test", check, _TEST_TIMEOUT_SECONDS, name=tool, test=test
            )

        if error:
            register(lambda result: None)  # The engine looks for the text.
        elif check:
            register(check)
        else:
            return register
        return None

    return {
        "ai_tool": ai_tool,
        "agent_extension": agent_extension,
        "tool_pictures": tool_pictures,
        "tool_test": tool_test,
        "ask_agent": asking_function(call_service),
    }


def _validate_effects(effects: Iterable[str]) -> list[str]:
    if isinstance(effects, str):
        effects = [effects]
    names = [effect.upper() for effect in effects]
    for name in names:
        if name not in EFFECTS:
            raise ValueError(f"there is no effect {name!r}; there are {', '.join(EFFECTS)}")
    return names
