"""The fields of a log line that we read. The bulky rest is skipped without being decoded."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct, convert

from fieldterm.chatlog.model import Usage
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_text, parse_time
from fieldterm.chatlog.sources.shared.json_text import decode_values

SOURCE = "claude-code"

SYNTHETIC_MODEL = "<synthetic>"


class Content(Struct, gc=False):
    """One item of a message's content, such as text, a tool call or a tool result."""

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
    input_tokens: Any = None
    output_tokens: Any = None
    cache_read_input_tokens: Any = None
    cache_creation_input_tokens: Any = None
    cache_creation: Any = None
    iterations: Any = None

    def as_usage(self, key: str) -> Usage:
        return Usage(
            key,
            as_count(self.input_tokens),
            as_count(self.output_tokens),
            as_count(self.cache_read_input_tokens),
            as_count(self.cache_creation_input_tokens),
            cache_write_1h=as_count(as_dict(self.cache_creation).get("ephemeral_1h_input_tokens")),
        )

    def advisor_calls(self) -> Iterator[tuple[int, str, "Tokens"]]:
        """Yield the position, name and tokens of each other model that the reply consulted."""
        if not isinstance(self.iterations, list):
            return
        for number, step in enumerate(self.iterations):
            if as_dict(step).get("type") == "advisor_message":
                yield number, as_text(step.get("model")), convert(step, Tokens)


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
    """One line of a log."""

    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    logical_parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    git_branch: Any = None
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
    operation: Any = None

    @property
    def time(self) -> float:
        return parse_time(self.timestamp)

    @property
    def result_details(self) -> dict[str, Any]:
        """The second copy of a tool's result. It is bulky, so it is decoded only on demand."""
        details, _ = decode_values(bytes(self.tool_use_result))
        return as_dict(details[0]) if details else {}

    @property
    def started_agent(self) -> str:
        """The id of the sub-agent whose result this record carries."""
        return as_text(self.result_details.get("agentId"))

    @property
    def is_synthetic_reply(self) -> bool:
        """Whether the program wrote this reply itself, as it does on a resume."""
        synthetic = isinstance(self.message, Message) and self.message.model == SYNTHETIC_MODEL
        return synthetic and not self.is_api_error_message

    @property
    def original_session(self) -> str:
        """The session that wrote this record, if this is a fork's copy of it."""
        return as_text(as_dict(self.forked_from).get("sessionId"))


def contents(content: str | list[Content | str] | None) -> list[Content]:
    """Return a message's content as a list of items, whichever form it was written in."""
    items = [content] if isinstance(content, str) else (content or [])
    if len(items) == 1 and isinstance(items[0], Content):  # Nearly every record.
        return [items[0]]
    return [Content("text", item) if isinstance(item, str) else item for item in items]


DECODER = msgspec.json.Decoder(Record)
