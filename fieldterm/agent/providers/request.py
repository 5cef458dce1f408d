"""Assembles a request: it gives replies their reasoning back, and marks what may be cached.

Claude accepts a thinking block only while the instructions, the tools and every message before it
are as they were when it was written. So each reply records a digest of those, and its thinking is
sent only while that still matches.
"""

from collections.abc import Container
from copy import deepcopy
from dataclasses import dataclass
from hashlib import sha256

import msgspec

from fieldterm.agent.providers.disclosure import Disclosure
from fieldterm.agent.providers.messages import Turns
from fieldterm.agent.providers.models import Model
from fieldterm.agent.providers.responses import Message
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogEntry

_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}


@dataclass(frozen=True, slots=True)
class ModelRequest:
    messages: list[Message]
    tools: list[Message]
    digest: str
    """A digest of the messages and tools. It is empty for any model but Claude."""
    replies_with_reasoning: list[str]
    """The ids of the replies whose reasoning is included."""


def assemble_request(
    model: Model,
    *,
    instructions: str,
    tools: list[Message],
    turns: Turns,
    disclosure: Disclosure,
    rejected_reasoning: Container[str],
) -> ModelRequest:
    is_claude = model.is_claude
    hasher = sha256(msgspec.json.encode([instructions, tools])) if is_claude else None

    def digest_so_far() -> str:
        return hasher.hexdigest() if hasher else ""

    def reasoning_to_send(reply: LogEntry) -> Message:
        replied = reply.replied
        if not replied or not replied.extra:
            return {}
        can_send = (
            replied.prefix == digest_so_far()
            and replied.node not in rejected_reasoning
            and _was_written_by(model, reply.step)
            and _has_no_secret(replied.extra, disclosure)
        )
        return deepcopy(replied.extra) if can_send else {}

    messages: list[Message] = [{"role": "system", "content": instructions}]
    replies_with_reasoning = []
    turn_ends = []
    for turn in turns:
        for item in turn:
            added = [dict(item.message)]  # A copy, since litellm edits some messages in place.
            if item.reply and (reasoning := reasoning_to_send(item.reply)):
                added = _with_reasoning(item.message, reasoning)
                replies_with_reasoning.append(item.reply.step.id)
            if hasher:
                hasher.update(msgspec.json.encode(added))
            messages += added
        turn_ends.append(len(messages) - 1)
    if is_claude:
        # The cache is read and written only at marks, and four are allowed. The last turn changes
        # once it is past, so the next turn reads from the end of the one before it.
        for index in (0, *turn_ends[-3:]):
            messages[index] = _with_cache_mark(messages[index])
    return ModelRequest(messages, tools, digest_so_far(), replies_with_reasoning)


def _was_written_by(model: Model, step: r.Step) -> bool:
    if not isinstance(step, r.Reply):
        return False
    return step.model == model.name and step.place == model.destination


def _has_no_secret(reasoning: Message, disclosure: Disclosure) -> bool:
    """Signed reasoning cannot be redacted, so any that holds a secret must be left out."""
    texts = [reasoning.get("reasoning_content", "")]
    texts += [block.get("thinking", "") for block in reasoning.get("thinking_blocks", ())]
    for part in (*reasoning.get("segments", ()), *reasoning.get("reasoning_details", ())):
        texts += [part.get("text") or "", part.get("summary") or ""]
    return all(disclosure.text(text) == text for text in texts)


def _with_reasoning(message: Message, reasoning: Message) -> list[Message]:
    """Return the message with its reasoning, as one message for each of its segments.

    litellm joins a run of the assistant's messages into one again, keeping their order.
    """
    if "segments" not in reasoning:
        return [message | reasoning]
    thoughts = reasoning["thinking_blocks"]
    calls = message.get("tool_calls", [])
    messages = []
    for segment in reasoning["segments"]:
        part: Message = {"role": "assistant", "content": segment["text"] or None}
        if count := segment["thoughts"]:
            part["thinking_blocks"] = thoughts[:count]
            thoughts = thoughts[count:]
        if count := segment["calls"]:
            part["tool_calls"] = calls[:count]
            calls = calls[count:]
        messages.append(part)
    return messages


def _with_cache_mark(message: Message) -> Message:
    content = message["content"]
    if isinstance(content, list):
        return message | {"content": [*content[:-1], content[-1] | _CACHE_MARK]}
    return message | _CACHE_MARK
