"""Putting the chunks of a stream together into one response."""

import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from fieldterm.agent.providers.failures import ModelError
from fieldterm.chatlog.model import Usage

Message = dict[str, Any]
_REASONING_FIELDS = ("thinking_blocks", "reasoning_content", "reasoning_items")
_TEXT_OF_A_DETAIL = {"reasoning.text": "text", "reasoning.summary": "summary"}


@dataclass
class Response:
    calls: list[tuple[str, str, str]] = field(default_factory=list)
    """Each one's id, tool and arguments."""
    usage: Usage = field(default_factory=Usage)
    extra: Message = field(default_factory=dict)
    """Its reasoning, in the fields that the same model wants back."""
    cut_short: bool = False
    """It ended at the limit on its tokens."""
    refusal: str = ""
    """Why the model, or a filter after it, would not answer."""


class Refusal:
    """The words of a refusal, which litellm's stream drops or passes on as an ordinary reply."""

    def __init__(self, stream: Any) -> None:
        self._words: list[str] = []
        convert = stream.chunk_creator

        def note_and_convert(chunk: Any) -> Any:
            for choice in getattr(chunk, "choices", None) or ():
                self._words.append(getattr(getattr(choice, "delta", None), "refusal", None) or "")
            return convert(chunk)

        stream.chunk_creator = note_and_convert
        self._responses_api = getattr(stream.completion_stream, "streaming_response", None)

    @property
    def words(self) -> str:
        if event := getattr(self._responses_api, "completed_response", None):
            items = event.response.model_dump(warnings=False)["output"]
            parts = (part for item in items for part in item.get("content") or ())
            return "".join(part.get("refusal") or "" for part in parts)
        return "".join(self._words)


def new_call_id() -> str:
    return f"call_{secrets.token_hex(8)}"


def assembled(litellm: Any, name: str, chunks: list[Any], refusal: str) -> Response:
    deltas = [chunk.choices[0].delta for chunk in chunks if chunk.choices]
    _give_calls_ids(deltas)
    whole = litellm.stream_chunk_builder(chunks)
    if whole is None:
        raise ModelError("outage", "the reply was empty")
    message, finish = whole.choices[0].message, whole.choices[0].finish_reason
    fields = message.model_dump(exclude_none=True)
    extra = {key: fields[key] for key in _REASONING_FIELDS if fields.get(key)}
    if details := _reasoning_details(deltas):
        extra["reasoning_details"] = details
    if "thinking_blocks" in extra and len(segments := _segments(deltas)) > 1:
        extra["segments"] = segments
    if finish == "content_filter" and not refusal:
        refusal = message.content or "it gave no reason"
    calls = [(c.id, c.function.name or "", c.function.arguments) for c in message.tool_calls or ()]
    return Response(calls, _usage(litellm, name, whole), extra, finish == "length", refusal)


def _give_calls_ids(deltas: list[Any]) -> None:
    """Some servers send none, and litellm drops a call that has none."""
    pieces = [piece for delta in deltas for piece in delta.tool_calls or ()]
    have_ids = {piece.index for piece in pieces if piece.id}
    for piece in pieces:
        if piece.index not in have_ids:
            piece.id = new_call_id()
            have_ids.add(piece.index)


def _reasoning_details(deltas: list[Any]) -> list[Message]:
    """OpenRouter's, which litellm drops. Text comes in pieces, and its signature in the last."""
    details: list[Message] = []
    for piece in (p for delta in deltas for p in getattr(delta, "reasoning_details", None) or ()):
        last = details[-1] if details else {}
        key = _TEXT_OF_A_DETAIL.get(piece.get("type"))
        goes_on = all(last.get(name) == piece.get(name) for name in ("type", "index"))
        if key and goes_on and not last.get("signature"):
            text = (last.get(key) or "") + (piece.get(key) or "")
            last |= {name: value for name, value in piece.items() if value} | {key: text}
        else:
            details.append(dict(piece))
    return details


def _segments(deltas: list[Any]) -> list[Message]:
    """The response in runs of thinking, then text, then calls, since one message has that order.

    Claude may think between two calls, and such a block is valid only in its own place.
    """
    segments: list[Message] = [{"thoughts": 0, "text": "", "calls": 0}]
    seen_calls: set[int] = set()
    for delta in deltas:
        for block in getattr(delta, "thinking_blocks", None) or ():
            if block.get("signature") or block.get("data"):  # Each block ends with one of these.
                if segments[-1]["text"] or segments[-1]["calls"]:
                    segments.append({"thoughts": 0, "text": "", "calls": 0})
                segments[-1]["thoughts"] += 1
        if delta.content:
            if segments[-1]["calls"]:
                segments.append({"thoughts": 0, "text": "", "calls": 0})
            segments[-1]["text"] += delta.content
        new_calls = {piece.index for piece in delta.tool_calls or ()} - seen_calls
        segments[-1]["calls"] += len(new_calls)
        seen_calls |= new_calls
    return segments


def _usage(litellm: Any, name: str, whole: Any) -> Usage:
    used = whole.usage
    read = getattr(used.prompt_tokens_details, "cached_tokens", 0) or 0
    written = getattr(used, "cache_creation_input_tokens", 0) or 0
    uncached = max(0, used.prompt_tokens - read - written)
    usage = Usage("", uncached, used.completion_tokens, read, written)
    with suppress(Exception):  # It has no price for this model.
        usage.cost = float(litellm.completion_cost(whole, model=name))
    return usage
