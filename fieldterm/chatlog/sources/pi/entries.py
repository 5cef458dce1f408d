"""The fields of a log line that we read. Signatures and other bulk are skipped."""

from typing import Any

import msgspec
from msgspec import UNSET, Struct


class Message(Struct, rename="camel", gc=False):
    role: Any = None
    content: Any = None
    timestamp: Any = None
    model: Any = None
    usage: Any = None
    stop_reason: Any = None
    error_message: Any = None
    tool_call_id: Any = None
    tool_name: Any = None
    is_error: Any = None
    details: Any = None
    command: Any = None
    output: Any = None
    exit_code: Any = None
    cancelled: Any = None
    summary: Any = None


class Entry(Struct, rename="camel", gc=False):
    """One line of a log."""

    type: str = ""
    id: Any = None
    parent_id: Any = UNSET
    """None at a root, and UNSET in version 1 logs, whose entries follow one another."""
    timestamp: Any = None
    message: Message | str | None = None
    content: Any = None
    summary: Any = None
    usage: Any = None
    model: Any = None
    model_id: Any = None
    name: Any = None
    label: Any = None
    target_id: Any = None
    cwd: Any = None
    parent_session: Any = None
    branched_from: Any = None


DECODER = msgspec.json.Decoder(Entry)
