"""Loading a session, which is one JSON object or a log of the operations that build it."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list
from fieldterm.chatlog.sources.shared.input_files import InputFile
from fieldterm.chatlog.sources.shared.json_lines import JsonLines

_INITIAL, _SET, _PUSH, _DELETE = range(4)


class _Operation(Struct):
    kind: int
    path: list[str | int] = msgspec.field(name="k", default_factory=list)
    value: Any = msgspec.field(name="v", default=None)
    keep: int | None = msgspec.field(name="i", default=None)


_DECODER = msgspec.json.Decoder(_Operation)


@dataclass
class History:
    session: dict[str, Any] = field(default_factory=dict)
    abandoned: list[list[Any]] = field(default_factory=list)
    """The session's requests as they were before each time that some were cut off."""

    @property
    def requests(self) -> list[Any]:
        return as_list(self.session.get("requests"))


def load(reading: Reading) -> History:
    return History(as_dict(InputFile.from_path(reading.path).read_json(reading.skipped.append)))


def replay(reading: Reading) -> History:
    history = History()
    for operations in JsonLines(reading, _DECODER).batches():
        for operation in operations:
            if not _INITIAL <= operation.kind <= _DELETE:
                reading.unknown[f"operation {operation.kind}"] += 1
                continue
            try:
                _apply(operation, history)
            except (LookupError, TypeError):
                place = "/".join(map(str, operation.path))
                reading.skipped.append(f"a change to '{place}', which the session does not have")
    reading.offset = 0  # A later line can change any turn, so the next pass starts again.
    return history


def _apply(operation: _Operation, history: History) -> None:
    only_adds = operation.kind == _PUSH and operation.keep is None
    if operation.path in ([], ["requests"]) and not only_adds:
        history.abandoned.append(list(history.requests))
    if operation.kind == _INITIAL:
        history.session = as_dict(operation.value)
        return
    if operation.path[:1] == ["inputState"]:  # An unsent draft.
        return
    container: Any = history.session
    for step in operation.path[:-1]:
        container = container[step]
    key = operation.path[-1]
    if isinstance(container, dict):
        container.setdefault(key, None)
    if operation.kind == _SET:
        container[key] = operation.value
    elif operation.kind == _DELETE:
        container[key] = None
    else:
        container[key] = as_list(container[key])[: operation.keep] + as_list(operation.value)
