"""Messages in the shape of a 1.x export, to which every other layout is converted."""

import re
from dataclasses import dataclass
from typing import Any

from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, as_time

Json = dict[str, Any]
_ID_TIMESTAMP = re.compile(r"[a-z]{3}_([0-9a-f]{12})")
_TIMESTAMP_RANGE = 1 << 48
_INJECTED_TYPES = ("synthetic", "system", "skill")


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


def id_sort_key(record_id: str, nearby_id: str) -> tuple[int, str]:
    """Order ids by their timestamps, which wrap around, so are measured from a nearby id's."""
    timestamp, origin = _ID_TIMESTAMP.match(record_id), _ID_TIMESTAMP.match(nearby_id)
    distance = int(timestamp[1], 16) - int(origin[1], 16) if timestamp and origin else 0
    return (distance + _TIMESTAMP_RANGE // 2) % _TIMESTAMP_RANGE, record_id


def from_version_2(message_id: str, kind: str, data: Json) -> Message:
    """Convert a 2.x message, which holds its own parts and has a `type` in place of a role."""
    info = {**data, "role": kind}
    text = {"type": "text", "text": data.get("text")}
    parts: list[Json] = []
    if kind == "user":
        parts = [text, *({**as_dict(file), "type": "file"} for file in as_list(data.get("files")))]
    elif kind == "assistant":
        info["modelID"] = as_dict(data.get("model")).get("id")
        parts = [as_dict(item) for item in as_list(data.get("content"))]
    elif kind in _INJECTED_TYPES:
        info["role"] = "user"
        parts = [{**text, "synthetic": True}]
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
        info["role"] = "user"
        parts = [typed, {"type": "tool", "tool": "shell", "state": state}]
    elif data.get("text"):
        parts = [text]
    return Message(message_id, info, parts)
