"""The records of an event log. Fields that are not named here are never decoded."""

from typing import Any

import msgspec
from msgspec import Struct


class Data(Struct, rename="camel"):
    """The fields that are used, of every type of event."""

    session_id: Any = None
    context: Any = None
    content: Any = None
    source: Any = None
    attachments: Any = None
    is_autopilot_continuation: Any = None
    message_id: Any = None
    model: Any = None
    selected_model: Any = None
    new_model: Any = None
    reasoning_text: Any = None
    tool_requests: Any = None
    output_tokens: Any = None
    tool_call_id: Any = None
    parent_tool_call_id: Any = None
    tool_name: Any = None
    arguments: Any = None
    success: Any = None
    result: Any = None
    error: Any = None
    message: Any = None
    summary: Any = None
    summary_content: Any = None
    title: Any = None
    model_metrics: Any = None
    cwd: Any = None
    branch: Any = None


class Event(Struct, rename="camel"):
    type: str
    data: Data | None = None
    id: Any = None
    timestamp: Any = None
    agent_id: Any = None


DECODER = msgspec.json.Decoder(Event)
RECORD_START = b'{"type"'
