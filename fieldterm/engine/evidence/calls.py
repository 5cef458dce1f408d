"""Collecting the tool calls from a chat's log, including the calls that programs made."""

import re
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine.protocol.evidence import RecordedCall

_MAX_PROBLEM_CHARS = 2000
# The error of a program that ended because one of its calls failed.
_NESTED_FAILURE = re.compile(r"Call \d+, \S+, failed: (.*)", re.DOTALL)


class FinishedCall(NamedTuple):
    call: RecordedCall
    box: str
    """The box that its arguments named, if any."""


class CallCollector:
    """Takes a log's records in order, and pairs each call with its result."""

    def __init__(self, effects_of: Callable[[str], tuple[str, ...]] = lambda tool: ()) -> None:
        self._effects_of = effects_of
        self._pending: dict[str, r.ToolCall] = {}
        self._nested_calls: dict[str, list[RecordedCall]] = {}
        self.calls: list[RecordedCall] = []

    def add(self, record: r.Record) -> FinishedCall | None:
        """Take the next record. If it ends a call, return that call."""
        if isinstance(record, r.Replied):
            self._pending |= {call.id: call for call in record.calls}
        elif isinstance(record, r.Nested) and record.made:
            nested = record.made
            call = RecordedCall(nested.name, not nested.failed, self._effects_of(nested.name))
            self._nested_calls.setdefault(record.call, []).append(call)
            return FinishedCall(call, nested.gist)
        elif isinstance(record, r.Result) and record.call in self._pending:
            return self._finish(self._pending.pop(record.call), record)
        return None

    def _finish(self, request: r.ToolCall, result: r.Result) -> FinishedCall:
        problem = "" if result.ok else json_field_text("message", result.text)[:_MAX_PROBLEM_CHARS]
        nested_calls = self._nested_calls.pop(result.call, [])
        if nested_calls and (match := _NESTED_FAILURE.match(problem)):
            nested_calls[-1].problem = match[1]
        call = RecordedCall(
            tool=request.tool,
            ok=result.ok,
            effects=self._effects_of(request.tool),
            ms=result.ms,
            problem=problem,
            calls=nested_calls,
        )
        self.calls.append(call)
        return FinishedCall(call, json_field_text("box", request.arguments))


def json_field_text(key: str, json_text: str) -> str:
    """Return a field of a JSON object as text, or "" if there is no such object or field."""
    try:
        return str(msgspec.json.decode(json_text, type=dict[str, object]).get(key, ""))
    except (msgspec.DecodeError, ValueError, RecursionError):
        return ""
