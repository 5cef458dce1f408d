"""One conversation as a tree of messages. Grok calls every message a response."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources.grok.blocks import blocks_of, sender_of
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.attachments import Attachments
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text, as_time, parse_time
from fieldterm.chatlog.sources.shared.input_files import InputFile
from fieldterm.chatlog.sources.shared.message_tree import Message, chat_of, web_chat_info


def read_conversation(
    record: dict[str, Any], label: str, file: InputFile, attachments: Attachments, reading: Reading
) -> Iterator[Part]:
    listed = record["responses"] or []
    if not isinstance(listed, list):
        reading.skipped.append(f"{label}: its 'responses' is not a list")
        return
    responses = []
    for number, entry in enumerate(map(as_dict, listed), 1):
        response = as_dict(entry.get("response", entry))
        if not response or not isinstance(response.get("message"), str | None):
            reading.skipped.append(f"{label}: message {number} is damaged")
        if response:
            responses.append(response)
    header = as_dict(record.get("conversation"))
    source_id = as_text(header.get("id")) or as_text(header.get("conversation_id"))
    source_id = source_id or short_id(repr(responses[:1]))

    def key(message_id: object) -> str:
        return f"{source_id}:{message_id}"

    def find_picture(asset: str) -> Image | None:
        return attachments.picture(file, f"prod-mc-asset-server/{asset}/content", asset)

    is_linked = any(response.get("parent_response_id") for response in responses)
    if not is_linked and all(_time(response.get("create_time")) for response in responses):
        responses.sort(key=lambda each: (_time(each["create_time"]), sender_of(each) != "human"))
    messages = [
        Message(
            key(response.get("_id") or response.get("response_id") or f"#{number}"),
            key(response.get("parent_response_id")),
            blocks_of(response, find_picture, reading.unknown),
            _time(response.get("create_time")),
        )
        for number, response in enumerate(responses)
    ]
    if not is_linked:
        for previous, message in pairwise(messages):
            message.parent = previous.key
    models = {message.key: _model(each) for message, each in zip(messages, responses, strict=True)}
    for message, response in zip(messages, responses, strict=True):
        if sender_of(response) != "human":
            # Older exports name the model on the prompt.
            message.model = models[message.key] or models.get(message.parent, "")

    info = web_chat_info("grok", source_id, as_text(header.get("title")))
    info.created = _time(header.get("create_time"))
    info.updated = _time(header.get("modify_time"))
    yield from chat_of(info, messages, reading, key(header.get("leaf_response_id")))


def _time(value: object) -> float:
    """Read ISO 8601, or a date in MongoDB's extended JSON."""
    date = as_dict(value).get("$date", value)
    return as_time(date.get("$numberLong")) if isinstance(date, dict) else parse_time(date)


def _model(response: dict[str, Any]) -> str:
    metadata = as_dict(response.get("metadata"))
    return (
        as_text(as_dict(metadata.get("request_metadata")).get("resolved_model"))
        or as_text(response.get("model"))
        or as_text(as_dict(metadata.get("requestModelDetails")).get("modelId"))
    )
