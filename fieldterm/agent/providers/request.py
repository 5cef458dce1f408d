"""The last step before a request: giving replies their reasoning back, and marking the cache.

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
from fieldterm.agent.providers.history import Said
from fieldterm.agent.providers.models import Model
from fieldterm.agent.providers.provider import is_claude
from fieldterm.agent.providers.responses import Message
from fieldterm.chatlog.sources.own import records as r

_CACHED = {"cache_control": {"type": "ephemeral"}}


@dataclass(frozen=True, slots=True)
class Prompt:
    messages: list[Message]
    tools: list[Message]
    digest: str
    """Of both, for a model that checks them. Else empty."""
    with_reasoning: list[str]
    """The replies whose reasoning it holds."""


def make_prompt(
    model: Model,
    instructions: str,
    tools: list[Message],
    turns: list[list[Said]],
    disclosure: Disclosure,
    rejected: Container[str],
) -> Prompt:
    messages: list[Message] = [{"role": "system", "content": instructions}]
    digest = sha256(msgspec.json.encode([instructions, tools])) if is_claude(model) else None
    with_reasoning, turn_ends = [], []
    for turn in turns:
        for said in turn:
            added = [dict(said.message)]  # A copy, since litellm edits some where they lie.
            reply = said.reply
            if reply and (replied := reply.replied) and replied.extra:
                prefix = digest.hexdigest() if digest else ""
                is_valid = replied.prefix == prefix and replied.node not in rejected
                if is_valid and _is_by(model, reply.step) and _has_no_secret(replied, disclosure):
                    added = _with_reasoning(said.message, deepcopy(replied.extra))
                    with_reasoning.append(replied.node)
            if digest:
                digest.update(msgspec.json.encode(added))
            messages += added
        turn_ends.append(len(messages) - 1)
    if is_claude(model):
        # The cache is read and written only at marks, and four are allowed. The last turn changes
        # once it is past, so the next turn reads from the end of the one before it.
        for index in (0, *turn_ends[-3:]):
            messages[index] = _marked(messages[index])
    return Prompt(messages, tools, digest.hexdigest() if digest else "", with_reasoning)


def _is_by(model: Model, step: r.Step) -> bool:
    return isinstance(step, r.Reply) and (step.model, step.place) == (
        model.name,
        model.destination,
    )


def _has_no_secret(replied: r.Replied, disclosure: Disclosure) -> bool:
    """Signed reasoning cannot be redacted, only left out."""
    texts = [replied.extra.get("reasoning_content", "")]
    texts += [block.get("thinking", "") for block in replied.extra.get("thinking_blocks", ())]
    for part in (*replied.extra.get("segments", ()), *replied.extra.get("reasoning_details", ())):
        texts += [part.get("text") or "", part.get("summary") or ""]
    return all(disclosure.text(text) == text for text in texts)


def _with_reasoning(message: Message, extra: Message) -> list[Message]:
    """litellm joins a run of the assistant's messages, in order, into one."""
    if "segments" not in extra:
        return [message | extra]
    thoughts, calls, messages = extra["thinking_blocks"], message.get("tool_calls", []), []
    for segment in extra["segments"]:
        part: Message = {"role": "assistant", "content": segment["text"] or None}
        if count := segment["thoughts"]:
            part["thinking_blocks"], thoughts = thoughts[:count], thoughts[count:]
        if count := segment["calls"]:
            part["tool_calls"], calls = calls[:count], calls[count:]
        messages.append(part)
    return messages


def _marked(message: Message) -> Message:
    if isinstance(content := message["content"], list):
        return message | {"content": [*content[:-1], content[-1] | _CACHED]}
    return message | _CACHED
