"""The fields of a log line that we read. The bulky rest is passed over without being decoded."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Raw, Struct

SOURCE = "claude-code"


class Content(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    content: Any = None
    is_error: bool | None = None
    source: Any = None


class Tokens(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[Content | str] | None = None
    usage: Tokens | None = None


class Attachment(Struct, rename="camel", gc=False):
    type: str = ""
    prompt: str | list[Content | str] | None = None
    command_mode: str | None = None


class Record(Struct, rename="camel", gc=False):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    logical_parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    message: Message | str | None = None
    content: Any = None
    attachment: Attachment | None = None
    tool_use_result: Raw = Raw()
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    prompt_source: Any = None
    forked_from: Any = None
    custom_title: str | None = None
    ai_title: str | None = None
    summary: Any = None
    leaf_uuid: str | None = None

    @property
    def time(self) -> float:
        try:
            moment = datetime.fromisoformat(self.timestamp)  # type: ignore[arg-type]
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (TypeError, ValueError):
            return 0.0

    @property
    def started_agent(self) -> str:
        """The id of the sub-agent whose result this record carries."""
        details = msgspec.json.decode(self.tool_use_result) if self.tool_use_result else None
        return str(details.get("agentId") or "") if isinstance(details, dict) else ""


def contents(content: str | list[Content | str] | None) -> list[Content]:
    items = [content] if isinstance(content, str) else content or []
    return [Content("text", item) if isinstance(item, str) else item for item in items]


DECODER = msgspec.json.Decoder(Record)
