"""The one way to a tool, for the model and for programs: check, guard, approve, run, observe."""

import sys
from difflib import get_close_matches
from typing import Any

from fieldterm.agent.host import HookError
from fieldterm.agent.provenance import read_marks
from fieldterm.agent.tools.approvals import RefusedError
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, succeeded, wire_name
from fieldterm.errors import AmbiguousNameError, FieldtermError, NotFoundError, describe


async def dispatch(
    use: ToolContext, name: str, arguments: Any, from_program: bool = False
) -> JsonObject:
    """Whatever goes wrong becomes the result. `arguments` is a dict, or the model's JSON."""
    turn = use.turn
    try:
        tool = _find(turn.tools(), name, from_program)
        arguments = tool.checked(arguments)
        await _guard(use, tool, arguments)
        detail = tool.preview(arguments) if tool.preview else _listed(arguments)
        await turn.approvals.require(
            tool.name, tool.effects, detail, turn.permissions, turn.ask_before
        )
    except (FieldtermError, OSError) as error:
        return _failure(use, name, error)
    await turn.save_new_states()
    try:
        result = _storable(use, await tool.run(use, **arguments))
    except Exception as error:  # A tool's failure is for the model to deal with.
        if not isinstance(error, FieldtermError | OSError):
            print(f"{tool.name} raised {type(error).__name__}", file=sys.stderr)
        result = _failure(use, name, error)
    for hook in turn.host.hooks("observer"):
        try:
            await hook.call(
                _for_hooks(tool, arguments) | {"result": result, "ok": succeeded(result)}
            )
        except HookError as error:
            turn.warn(f"The observer {hook.name} was skipped: {error}")
    return result


def _find(tools: dict[str, Tool], name: str, from_program: bool) -> Tool:
    tool = tools.get(wire_name(name))
    if tool is None:
        near = get_close_matches(name, tools, 3)
        hint = f"Did you mean {' or '.join(near)}?" if near else "describe_tools lists them."
        raise FieldtermError(f"There is no tool '{name[:80]}'. {hint}")
    if tool.exposure == "programs" and not from_program:
        raise FieldtermError(f"{name} can be called only inside run_program.")
    if from_program and tool.name in ("run_program", "ask_user", "await_builds"):
        raise FieldtermError(f"{name} cannot be called inside a program.")
    return tool


async def _guard(use: ToolContext, tool: Tool, arguments: JsonObject) -> None:
    for hook in use.turn.host.hooks("guard"):
        try:
            verdict = await hook.call(_for_hooks(tool, arguments))
        except HookError as error:
            if hook.mandatory:
                refusal = f"Refused, since the mandatory guard {hook.name} failed: {error}"
                raise RefusedError(refusal) from None
            use.turn.warn(f"The guard {hook.name} was skipped: {error}")
            continue
        if verdict is False or (verdict and isinstance(verdict, str)):
            use.from_archive |= hook.from_archive
            raise RefusedError(f"Refused by the guard {hook.name}: {verdict or 'no reason given'}")


def _for_hooks(tool: Tool, arguments: JsonObject) -> JsonObject:
    about = {"tool": tool.name, "namespace": tool.namespace, "effects": tool.effects}
    return about | {"arguments": arguments}


def _listed(arguments: JsonObject) -> str:
    return "\n".join(f"{name}: {value}" for name, value in arguments.items())


def _storable(use: ToolContext, result: JsonObject) -> JsonObject:
    """With no key in it, even if a box printed its environment."""
    secrets = use.turn.host.secrets

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {cleaned(key): cleaned(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [cleaned(item) for item in value]
        return (
            secrets.hide(value).encode(errors="replace").decode() if type(value) is str else value
        )

    return cleaned(result)  # type: ignore[no-any-return]


def _failure(use: ToolContext, name: str, error: Exception) -> JsonObject:
    if isinstance(error, NotFoundError | AmbiguousNameError):  # These list the boxes' names.
        use.from_archive |= bool(read_marks(use.turn.host.folder).boxes)
    return _storable(use, {"error": True, "tool": name[:80], "message": describe(error)})
