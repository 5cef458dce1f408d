"""Replaying a script of tool calls in place of a model."""

import re
from typing import Any

import msgspec

from fieldterm.agent.providers.models import Script
from fieldterm.agent.providers.provider import OnWords
from fieldterm.agent.providers.responses import Response
from fieldterm.agent.tools.definition import JsonObject, wire_name
from fieldterm.errors import FieldtermError

_REFERENCE = re.compile(r"\$\{(\w+)\.(\w+)\}", re.ASCII)


class Player:
    def __init__(self, script: Script) -> None:
        self.id, self._steps = script.id, iter(script.steps)

    def respond(self, results: dict[str, JsonObject], on_words: OnWords) -> Response:
        """`results` has each tool's latest result in this turn."""
        if (step := next(self._steps, None)) is None:
            return Response()
        if step.final is not None or not step.tool:
            on_words(_filled(step.final or "", results), False)
            return Response()
        arguments = msgspec.json.encode(
            step.arguments if step.literal else _filled(step.arguments, results)
        ).decode()
        return Response([("", wire_name(step.tool), arguments)])


def _filled(value: Any, results: dict[str, JsonObject]) -> Any:
    def look_up(found: re.Match[str]) -> str:
        if found[1] not in results:
            raise FieldtermError(
                f"The script has {found[0]}, but this turn has not called {found[1]}"
            )
        if found[2] not in (result := results[found[1]]):
            raise FieldtermError(f"The script has {found[0]}, but it has only {', '.join(result)}")
        field = result[found[2]]
        return field if isinstance(field, str) else msgspec.json.encode(field).decode()

    if isinstance(value, dict):
        return {key: _filled(item, results) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, results) for item in value]
    return _REFERENCE.sub(look_up, value) if isinstance(value, str) else value
