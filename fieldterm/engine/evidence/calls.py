"""The calls in a chat's log, with those that programs made."""

import re
from collections.abc import Callable

import msgspec

from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine.protocol.evidence import RecordedCall

_LONGEST_PROBLEM = 2000
_ENDED_BY_A_CALL = re.compile(r"Call \d+, \S+, failed: (.*)", re.DOTALL)


class CallList:
    def __init__(self, effects_of: Callable[[str], tuple[str, ...]] = lambda tool: ()) -> None:
        self._effects_of = effects_of
        self.calls: list[RecordedCall] = []
        self._asked: dict[str, r.ToolCall] = {}
        self._nested: dict[str, list[RecordedCall]] = {}

    def take(self, line: r.Record) -> tuple[RecordedCall, str] | None:
        """If the line ends a call: that call, and the box that it was about."""
        if isinstance(line, r.Replied):
            self._asked |= {call.id: call for call in line.calls}
        elif isinstance(line, r.Nested) and (inner := line.made):
            made = RecordedCall(inner.name, not inner.failed, self._effects_of(inner.name))
            self._nested.setdefault(line.call, []).append(made)
            return made, inner.gist
        elif isinstance(line, r.Result) and (asked := self._asked.pop(line.call, None)):
            problem = "" if line.ok else json_field_text("message", line.text)[:_LONGEST_PROBLEM]
            nested = self._nested.pop(line.call, [])
            if nested and (ended := _ENDED_BY_A_CALL.match(problem)):
                nested[-1].problem = ended[1]
            effects = self._effects_of(asked.tool)
            self.calls.append(RecordedCall(asked.tool, line.ok, effects, line.ms, problem, nested))
            return self.calls[-1], json_field_text("box", asked.arguments)
        return None


def json_field_text(key: str, fields: str) -> str:
    """Of a JSON object; empty if it is none, or has no such key."""
    try:
        return str(msgspec.json.decode(fields, type=dict[str, object]).get(key, ""))
    except (msgspec.DecodeError, ValueError, RecursionError):
        return ""
