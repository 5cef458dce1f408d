"""Puts the chunks of a stream together into one response."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fieldterm.agent.providers.failures import ModelError
from fieldterm.chatlog.model import Usage

Message = dict[str, Any]
OnText = Callable[[str, bool], None]
"""Receives each piece of a response's text, and whether it is thinking."""
_REASONING_FIELDS = ("thinking_blocks", "reasoning_content", "reasoning_items")
_TEXT_KEY_BY_DETAIL_TYPE = {"reasoning.text": "text", "reasoning.summary": "summary"}


class RawToolCall(NamedTuple):
    """A call as the model wrote it. Any of its parts may be empty or malformed."""

    id: str
    tool: str
    arguments: str


@dataclass
class Response:
    calls: list[RawToolCall] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    reasoning: Message = field(default_factory=dict)
    """Its reasoning, in the fields that the same model wants back."""
    cut_short: bool = False
    """It ended at the limit on its tokens."""
    refusal: str = ""
    """Why the model, or a filter after it, would not answer."""


class RefusalReader:
    """Collects a refusal from a stream, which litellm drops or passes on as an ordinary reply."""

    def __init__(self, stream: Any) -> None:
        self._pieces: list[str] = []
        convert_chunk = stream.chunk_creator

        def collect_and_convert(chunk: Any) -> Any:
            for choice in getattr(chunk, "choices", None) or ():
                delta = getattr(choice, "delta", None)
                self._pieces.append(getattr(delta, "refusal", None) or "")
            return convert_chunk(chunk)

        stream.chunk_creator = collect_and_convert
        self._responses_api_stream = getattr(stream.completion_stream, "streaming_response", None)

    @property
    def text(self) -> str:
        event = getattr(self._responses_api_stream, "completed_response", None)
        if not event:
            return "".join(self._pieces)
        items = event.response.model_dump(warnings=False)["output"]
        parts = [part for item in items for part in item.get("content") or ()]
        return "".join(part.get("refusal") or "" for part in parts)


def new_call_id() -> str:
    return f"call_{secrets.token_hex(8)}"


def assemble_response(litellm: Any, model_name: str, chunks: list[Any], refusal: str) -> Response:
    deltas = [chunk.choices[0].delta for chunk in chunks if chunk.choices]
    _add_missing_call_ids(deltas)
    completion = litellm.stream_chunk_builder(chunks)
    if completion is None:
        raise ModelError("outage", "the reply was empty")
    message = completion.choices[0].message
    finish_reason = completion.choices[0].finish_reason
    if finish_reason == "content_filter" and not refusal:
        refusal = message.content or "it gave no reason"
    return Response(
        calls=[
            RawToolCall(call.id, call.function.name or "", call.function.arguments)
            for call in message.tool_calls or ()
        ],
        usage=_usage(litellm, model_name, completion),
        reasoning=_reasoning(message, deltas),
        cut_short=finish_reason == "length",
        refusal=refusal,
    )


def _add_missing_call_ids(deltas: list[Any]) -> None:
    """Some servers send calls without ids, and litellm would drop those."""
    pieces = [piece for delta in deltas for piece in delta.tool_calls or ()]
    indexes_with_id = {piece.index for piece in pieces if piece.id}
    for piece in pieces:
        if piece.index not in indexes_with_id:
            piece.id = new_call_id()
            indexes_with_id.add(piece.index)


def _reasoning(message: Any, deltas: list[Any]) -> Message:
    fields = message.model_dump(exclude_none=True)
    reasoning = {key: fields[key] for key in _REASONING_FIELDS if fields.get(key)}
    if details := _reasoning_details(deltas):
        reasoning["reasoning_details"] = details
    if "thinking_blocks" in reasoning:
        segments = _segments(deltas)
        if len(segments) > 1:
            reasoning["segments"] = segments
    return reasoning


def _reasoning_details(deltas: list[Any]) -> list[Message]:
    """Join OpenRouter's pieces of reasoning, which litellm drops. A signature ends a detail."""
    details: list[Message] = []
    for delta in deltas:
        for piece in getattr(delta, "reasoning_details", None) or ():
            last = details[-1] if details else {}
            text_key = _TEXT_KEY_BY_DETAIL_TYPE.get(piece.get("type"))
            is_same_detail = all(last.get(key) == piece.get(key) for key in ("type", "index"))
            if text_key and is_same_detail and not last.get("signature"):
                text = (last.get(text_key) or "") + (piece.get(text_key) or "")
                last.update({key: value for key, value in piece.items() if value})
                last[text_key] = text
            else:
                details.append(dict(piece))
    return details


def _segments(deltas: list[Any]) -> list[Message]:
    """Split a response into runs of thinking, then text, then calls, which is a message's order.

    Claude may think between two calls, and such a block is valid only in its own place.
    """
    segments = [_empty_segment()]
    seen_calls: set[int] = set()
    for delta in deltas:
        for block in getattr(delta, "thinking_blocks", None) or ():
            if block.get("signature") or block.get("data"):  # Each block ends with one of these.
                if segments[-1]["text"] or segments[-1]["calls"]:
                    segments.append(_empty_segment())
                segments[-1]["thoughts"] += 1
        if delta.content:
            if segments[-1]["calls"]:
                segments.append(_empty_segment())
            segments[-1]["text"] += delta.content
        new_calls = {piece.index for piece in delta.tool_calls or ()} - seen_calls
        segments[-1]["calls"] += len(new_calls)
        seen_calls |= new_calls
    return segments


def _empty_segment() -> Message:
    return {"thoughts": 0, "text": "", "calls": 0}


def _usage(litellm: Any, model_name: str, completion: Any) -> Usage:
    reported = completion.usage
    cache_read = getattr(reported.prompt_tokens_details, "cached_tokens", 0) or 0
    cache_write = getattr(reported, "cache_creation_input_tokens", 0) or 0
    usage = Usage(
        input=max(0, reported.prompt_tokens - cache_read - cache_write),
        output=reported.completion_tokens,
        cache_read=cache_read,
        cache_write=cache_write,
    )
    with suppress(Exception):  # litellm raises if it has no price for this model.
        usage.cost = float(litellm.completion_cost(completion, model=model_name))
    return usage
