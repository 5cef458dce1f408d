"""Plays a script of tool calls and replies in place of a model."""

import re
from typing import Any

import msgspec

from fieldterm.agent.providers.models import Script
from fieldterm.agent.providers.responses import OnText, RawToolCall, Response
from fieldterm.agent.tools.definition import JsonObject, wire_name
from fieldterm.errors import FieldtermError

_REFERENCE = re.compile(r"\$\{(\w+)\.(\w+)\}", re.ASCII)


class ScriptedModel:
    def __init__(self, script: Script) -> None:
        self.script_id = script.id
        self._steps = iter(script.steps)

    def respond(self, results: dict[str, JsonObject], on_text: OnText) -> Response:
        """Play the next step. `results` has each tool's latest result in this turn."""
        step = next(self._steps, None)
        if step is None:
            return Response()
        if step.final is not None or not step.tool:
            on_text(_fill_references(step.final or "", results), False)
            return Response()
        arguments = step.arguments if step.literal else _fill_references(step.arguments, results)
        call = RawToolCall("", wire_name(step.tool), msgspec.json.encode(arguments).decode())
        return Response(calls=[call])


def _fill_references(value: Any, results: dict[str, JsonObject]) -> Any:
    """Replace each `${tool.field}` in a JSON value by that field of the tool's result."""
    if isinstance(value, dict):
        return {key: _fill_references(item, results) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill_references(item, results) for item in value]
    if isinstance(value, str):
        return _REFERENCE.sub(lambda match: _resolve(match, results), value)
    return value


def _resolve(match: re.Match[str], results: dict[str, JsonObject]) -> str:
    reference, tool, field = match.group(0, 1, 2)
    if tool not in results:
        raise FieldtermError(f"The script has {reference}, but this turn has not called {tool}")
    result = results[tool]
    if field not in result:
        raise FieldtermError(f"The script has {reference}, but it has only {', '.join(result)}")
    value = result[field]
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
