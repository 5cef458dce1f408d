"""The fields that we read. Instructions, encrypted text and repeated history are skipped."""

from typing import Any

import msgspec
from msgspec import Struct

SOURCE = "codex"


class Record(Struct, gc=False):
    """A line, its payload or an event's item. They share a type, as old logs have no payloads."""

    type: Any = None
    payload: "Record | list[Any] | str | float | None" = None
    item: "Record | list[Any] | str | float | None" = None
    timestamp: Any = None
    ordinal: Any = None
    record_type: Any = None
    id: Any = None

    # Headers and turns.
    cwd: Any = None
    git: Any = None
    source: Any = None
    forked_from_id: Any = None
    parent_thread_id: Any = None
    agent_path: Any = None
    history_base: Any = None
    subagent_history_start_ordinal: Any = None
    turn_id: Any = None
    model: Any = None

    # Response items.
    role: Any = None
    content: Any = None
    text: Any = None
    summary: Any = None
    name: Any = None
    call_id: Any = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    tools: Any = None
    result: Any = None
    revised_prompt: Any = None
    status: Any = None

    # Events.
    message: Any = None
    kind: Any = None
    reason: Any = None
    exit_code: Any = None
    success: Any = None
    changes: Any = None
    num_turns: Any = None
    thread_name: Any = None
    info: Any = None
    usage: Any = None
    response_id: Any = None
    error: Any = None
    goal: Any = None
    event_id: Any = None
    agent_thread_id: Any = None

    @property
    def header(self) -> "Record | None":
        """The header that this line is or holds, which describes a thread."""
        if self.type == "session_meta" and isinstance(self.payload, Record):
            return self.payload
        return self if self.type is None and self.id else None


DECODER = msgspec.json.Decoder(Record)
