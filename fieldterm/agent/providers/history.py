"""A branch as the messages that a model is sent. Every call in them has its result."""

import base64
import mimetypes
import re
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from fieldterm.agent.providers.disclosure import Disclosure
from fieldterm.agent.providers.responses import Message
from fieldterm.agent.templates import prompt
from fieldterm.blobs import read_blob
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogEntry

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


@dataclass(frozen=True, slots=True)
class Manner:
    """How the history is put for one model."""

    disclosure: Disclosure
    tools: frozenset[str]
    """The names of those that it is sent."""
    pictures: bool = True
    longest_result: int = 0
    """Cuts the results of the last turn, when even that turn alone overflows."""


@dataclass(frozen=True, slots=True)
class Said:
    message: Message
    reply: LogEntry | None = None
    """The response that the message repeats, if its reasoning may go with it."""


def sent_turns(path: list[LogEntry]) -> list[list[LogEntry]]:
    """The branch in turns, without those that an overflow has left behind."""
    turns: list[list[LogEntry]] = []
    for entry in path:
        step = entry.step
        if isinstance(step, r.Request | r.Seed | r.Wake):
            turns.append([])
        elif isinstance(step, r.Note) and step.keep_from:
            starts = [turn[0].step.id for turn in turns]
            del turns[: starts.index(step.keep_from) if step.keep_from in starts else 0]
        elif isinstance(step, r.Note) and step.leave_out:
            del turns[-1:]
        if turns:
            turns[-1].append(entry)
    return turns


def holds_archive_text(turns: list[list[LogEntry]]) -> bool:
    return any(entry.holds_archive_text for turn in turns for entry in turn)


class History:
    def __init__(self, document: Path) -> None:
        self._document = document
        self._past: tuple[Manner | None, dict[str, list[Said]]] = None, {}
        """One pair, so that the thread of a stopped turn cannot mix two manners."""
        self.disclosure = Disclosure()
        """The last remote one, which remembers what it has redacted."""
        self.rejected_reasoning: set[str] = set()
        """The replies whose reasoning a provider would not take back."""

    def messages(
        self, turns: list[list[LogEntry]], context: str, manner: Manner
    ) -> list[list[Said]]:
        """By turn. Only the last has `context` and pictures, so those before it never change."""
        past = replace(manner, pictures=False, longest_result=0)
        known_manner, known = self._past
        if past != known_manner:
            known = {}
            self._past = past, known
        said = []
        for turn in turns[:-1]:
            if (last := turn[-1].step.id) not in known:
                known[last] = self._of_turn(turn, past)
            said.append(known[last])
        request, *rest = self._of_turn(turns[-1], manner)
        wrapped = prompt("context", context=context) if context else ""
        return [*said, [_from_user(f"{wrapped}\n\n{request.message['content']}".lstrip()), *rest]]

    def _of_turn(self, turn: list[LogEntry], manner: Manner) -> list[Said]:
        said: list[Said] = []
        for entry in turn:
            if isinstance(entry.step, r.Request | r.Steer | r.Wake | r.Seed):
                said.append(_from_user(manner.disclosure.text(entry.step.text, entry.from_archive)))
            elif isinstance(entry.step, r.Reply):
                said += self._of_reply(entry, manner)
        return said

    def _of_reply(self, entry: LogEntry, manner: Manner) -> list[Said]:
        replied, disclosure = entry.replied or r.Replied(entry.step.id), manner.disclosure
        text = "".join(block.body for block in entry.node.blocks if block.kind == "reply").strip()
        if replied.discarded or not (text or replied.calls):
            return []
        is_withheld = disclosure.withholds(entry.from_archive)
        content = disclosure.text(text, entry.from_archive)
        message: Message = {"role": "assistant", "content": content or None}
        if replied.calls:
            message["tool_calls"] = [_call(call, manner, is_withheld) for call in replied.calls]
        said = [Said(message, None if is_withheld else entry)]
        pictures: list[Message] = []
        for call in replied.calls:
            result = entry.results.get(call.id) or r.Result("", "", False, prompt("lost"))
            from_archive = result.from_archive or entry.from_archive  # It may repeat the call.
            words = disclosure.json(result.text, from_archive)
            if 0 < manner.longest_result < len(words):
                words = prompt("shortened", start=words[: manner.longest_result])
            if manner.pictures and not disclosure.withholds(from_archive):
                pictures += filter(None, map(self._picture, result.images))
            elif result.images:
                words += f"\n{prompt('unseen')}"
            said.append(Said({"role": "tool", "tool_call_id": call.id, "content": words}))
        if pictures:  # OpenAI's format has no place for one in a result.
            said.append(_from_user([{"type": "text", "text": prompt("pictures")}, *pictures]))
        return said

    def _picture(self, name: str) -> Message | None:
        if (data := read_blob(self._document, name)) is None:
            return None
        url = f"data:{mimetypes.guess_type(name)[0]};base64,{base64.b64encode(data).decode()}"
        return {"type": "image_url", "image_url": {"url": url}}


def _from_user(content: str | list[Message]) -> Said:
    return Said({"role": "user", "content": content})


def _call(call: r.ToolCall, manner: Manner, is_withheld: bool) -> Message:
    """Providers refuse to take back a malformed call, even their own."""
    name = _NOT_IN_A_NAME.sub("_", manner.disclosure.text(call.tool))[:64] or "unnamed"
    if is_withheld and name not in manner.tools:
        name = "withheld"
    arguments = "{}" if is_withheld else manner.disclosure.json(call.arguments)
    try:
        msgspec.json.decode(arguments, type=dict)
    except (ValueError, msgspec.DecodeError, RecursionError):
        arguments = "{}"
    return {"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}}
