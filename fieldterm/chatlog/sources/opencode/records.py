"""A session in the one shape that every layout is brought to: that of a 1.x export."""

import re
from dataclasses import dataclass
from typing import Any

from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, as_time

Json = dict[str, Any]
_ID_CLOCK = re.compile(r"[a-z]{3}_([0-9a-f]{12})")
_CLOCK_RANGE = 1 << 48
_INJECTED = ("synthetic", "system", "skill")


@dataclass(slots=True)
class Message:
    id: str
    info: Json
    parts: list[Json]

    @property
    def created(self) -> float:
        return as_time(as_dict(self.info.get("time")).get("created"))

    @property
    def changed(self) -> float:
        return max(self.created, as_time(as_dict(self.info.get("time")).get("completed")))


def id_order(record_id: str, near: str) -> tuple[int, str]:
    """The clock inside ids wraps around, so it is read as a distance from a nearby id's."""
    clock, origin = _ID_CLOCK.match(record_id), _ID_CLOCK.match(near)
    distance = int(clock[1], 16) - int(origin[1], 16) if clock and origin else 0
    return (distance + _CLOCK_RANGE // 2) % _CLOCK_RANGE, record_id


def from_version_2(message_id: str, kind: str, data: Json) -> Message:
    """A 2.x message is whole, and its `type` stands for the role."""
    info = {**data, "role": kind}
    text = {"type": "text", "text": data.get("text")}
    parts: list[Json] = []
    if kind == "user":
        parts = [text, *({**as_dict(file), "type": "file"} for file in as_list(data.get("files")))]
    elif kind == "assistant":
        info["modelID"] = as_dict(data.get("model")).get("id")
        parts = [as_dict(item) for item in as_list(data.get("content"))]
    elif kind in _INJECTED:
        info["role"], parts = "user", [{**text, "synthetic": True}]
    elif kind == "compaction":
        info |= {"role": "assistant", "summary": True}
        parts = [{"type": "compaction"}, {"type": "text", "text": data.get("summary")}]
    elif kind == "shell":
        output = data.get("output")
        state = {
            "status": "running" if output is None else "completed",
            "input": {"command": data.get("command")},
            "output": as_dict(output).get("output", output),
            "metadata": {"exit": data.get("exit")},
        }
        typed = {"type": "text", "text": f"!{as_text(data.get('command'))}"}
        info["role"], parts = "user", [typed, {"type": "tool", "tool": "shell", "state": state}]
    elif data.get("text"):
        parts = [text]
    return Message(message_id, info, parts)
