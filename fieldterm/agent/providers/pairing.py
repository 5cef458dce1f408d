"""Repairs a request's messages, so that each call is followed directly by exactly one result.

That order is valid whether or not a provider merges the messages of one role. The log is never
changed, and messages that are in order already come back as they were.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from fieldterm.agent.providers.failures import ModelError
from fieldterm.agent.providers.messages import HistoryMessage, Turns, user_message
from fieldterm.agent.templates import prompt

_PAIRING_COMPLAINT = re.compile(
    r"tool[_ ](use|result)\b|(tool[_ ]call|tool_use|call)[_ ]ids?\b|role .?tool\b"
    r"|no tool (output|call) found|function response",
    re.IGNORECASE,
)


@dataclass(slots=True)
class _Exchange:
    """A message, and the result of each of its calls."""

    item: HistoryMessage
    results: dict[int, HistoryMessage] = field(default_factory=dict)
    """By the position of the call in the message."""


class _CallIds:
    """Gives each call an id of its own, and the same one in every later request."""

    def __init__(self, renumber: bool) -> None:
        self._renumber = renumber
        self._taken: set[str] = set()

    def unique(self, wanted: str) -> str:
        number = len(self._taken)
        call_id = "" if self._renumber else wanted
        while not call_id or call_id in self._taken:
            call_id = f"c{number:08}"  # Nine letters and digits, which even Mistral accepts.
            number += 1
        self._taken.add(call_id)
        return call_id


def is_about_pairing(error: ModelError) -> bool:
    return error.kind == "refused" and bool(_PAIRING_COMPLAINT.search(error.reason))


def repair_pairing(turns: Turns, renumber: bool = False) -> Turns:
    """With `renumber`, every id is replaced, for a server that refuses those of another."""
    if not renumber and _is_paired(turns):  # As it nearly always is, and this is far quicker.
        return turns
    ids = _CallIds(renumber)
    return [
        [item for exchange in turn for item in _paired_messages(exchange, ids)]
        for turn in _match_results(turns)
    ]


def _is_paired(turns: Turns) -> bool:
    """Whether every call has an id of its own, and its result directly after it, in order."""
    taken = {""}
    for turn in turns:
        due: list[str] = []
        for item in turn:
            message = item.message
            if message["role"] == "tool":
                if not due or due.pop(0) != message["tool_call_id"]:
                    return False
            elif due:
                return False
            elif "tool_calls" in message:
                for call in message["tool_calls"]:
                    if call["id"] in taken:
                        return False
                    taken.add(call["id"])
                    due.append(call["id"])
        if due:
            return False
    return True


def _match_results(turns: Turns) -> list[list[_Exchange]]:
    """Give each result to the latest message with an unanswered call of its id."""
    unanswered: defaultdict[str, list[tuple[_Exchange, int]]] = defaultdict(list)
    matched = []
    for turn in turns:
        exchanges = []
        for item in turn:
            if item.message["role"] != "tool":
                exchange = _Exchange(item)
                exchanges.append(exchange)
                calls = item.message.get("tool_calls", ())
                for position in reversed(range(len(calls))):  # So the first is answered first.
                    unanswered[calls[position]["id"]].append((exchange, position))
            elif waiting := unanswered[item.message["tool_call_id"]]:
                exchange, position = waiting.pop()
                exchange.results[position] = item
            else:
                exchanges.append(_Exchange(user_message(prompt("result_without_call"))))
        matched.append(exchanges)
    return matched


def _paired_messages(exchange: _Exchange, ids: _CallIds) -> list[HistoryMessage]:
    item = exchange.item
    calls = []
    results = []
    for position, call in enumerate(item.message.get("tool_calls", ())):
        call_id = ids.unique(call["id"])
        result = exchange.results.get(position) or _interrupted(call["id"])
        if call_id != call["id"]:
            call = call | {"id": call_id}
            result = replace(result, message=result.message | {"tool_call_id": call_id})
        calls.append(call)
        results.append(result)
    if calls and calls != item.message["tool_calls"]:
        item = replace(item, message=item.message | {"tool_calls": calls})
    return [item, *results]


def _interrupted(call_id: str) -> HistoryMessage:
    content = prompt("call_without_result")
    return HistoryMessage({"role": "tool", "tool_call_id": call_id, "content": content})
