"""A branch as the messages that a model is sent. Every call in them has its result."""

import base64
import mimetypes
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from fieldterm.agent.instructions import prompt
from fieldterm.agent.providers.provider import Message
from fieldterm.chatlog.redaction import KnownSecrets, Redactor
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.blobs import read_blob
from fieldterm.chatlog.sources.own.tree import Entry

ArchiveText = Literal["plain", "redacted", "withheld"]
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


@dataclass(frozen=True, slots=True)
class Manner:
    """How the history is put for one model."""

    model: str = ""
    archive_text: ArchiveText = "plain"
    pictures: bool = True
    longest_result: int = 0
    """Cuts the results of the last turn, when even that turn alone overflows."""


def sent_turns(path: list[Entry]) -> list[list[Entry]]:
    """The branch in turns, without those that an overflow has left behind."""
    turns: list[list[Entry]] = []
    for entry in path:
        step = entry.step
        if isinstance(step, r.Request | r.Seed | r.Wake):
            turns.append([])
        elif isinstance(step, r.Note) and step.keep_from:
            starts = [turn[0].step.id for turn in turns]
            del turns[: starts.index(step.keep_from) if step.keep_from in starts else 0]
        if turns:
            turns[-1].append(entry)
    return turns


def holds_archive_text(turns: list[list[Entry]]) -> bool:
    entries = [entry for turn in turns for entry in turn]
    from_tools = (result.from_archive for entry in entries for result in entry.results.values())
    return any(isinstance(entry.step, r.Seed) for entry in entries) or any(from_tools)


class History:
    def __init__(self, document: Path, secrets: KnownSecrets) -> None:
        self._document, self._secrets = document, secrets
        self.also_secret: list[str] = []
        self._manner = Manner()
        self._past: dict[str, list[Message]] = {}

    def messages(self, turns: list[list[Entry]], context: str, manner: Manner) -> list[Message]:
        """Only the last turn has `context` and pictures, so those before it never change."""
        past = Manner(manner.model, manner.archive_text, pictures=False)
        if past != self._manner:
            self._manner, self._past = past, {}
        messages = []
        for turn in turns[:-1]:
            if (last := turn[-1].step.id) not in self._past:
                self._past[last] = self._of_turn(turn, past)
            messages += self._past[last]
        for turn in turns[-1:]:
            request, *rest = self._of_turn(turn, manner)
            wrapped = prompt("context", context=context) if context else ""
            messages += [
                {**request, "content": f"{wrapped}\n\n{request['content']}".lstrip()},
                *rest,
            ]
        # Copies, since litellm edits some messages where they lie.
        return [dict(message) for message in messages]

    def guarded(self, text: str, archive_text: ArchiveText) -> str:
        if archive_text == "redacted":
            return Redactor([*self._secrets.values, *self.also_secret]).text(text)
        return prompt("withheld") if archive_text == "withheld" else text

    def _of_turn(self, turn: list[Entry], manner: Manner) -> list[Message]:
        messages: list[Message] = []
        for entry in turn:
            if isinstance(entry.step, r.Request | r.Steer | r.Wake):
                messages.append({"role": "user", "content": entry.step.text})
            elif isinstance(entry.step, r.Seed):
                told = self.guarded(entry.step.text, manner.archive_text)
                messages.append({"role": "user", "content": told})
            elif isinstance(entry.step, r.Reply):
                messages += self._of_reply(entry, manner)
        return messages

    def _of_reply(self, entry: Entry, manner: Manner) -> list[Message]:
        replied = entry.replied or r.Replied(entry.step.id)
        text = "".join(block.body for block in entry.node.blocks if block.kind == "reply").strip()
        if replied.discarded or not (text or replied.calls):
            return []
        said: Message = {"role": "assistant", "content": text or None}
        if not replied.calls:
            return [said]
        said["tool_calls"] = [_call(call) for call in replied.calls]
        messages, pictures = [said], list[Message]()
        if entry.node.model == manner.model:
            said |= {k: v for k, v in replied.extra.items() if k.startswith(("thinking", "reason"))}
        for call in replied.calls:
            result = entry.results.get(call.id) or r.Result("", "", False, prompt("lost"))
            words = self.guarded(
                result.text, manner.archive_text if result.from_archive else "plain"
            )
            if 0 < manner.longest_result < len(words):
                words = prompt("shortened", start=words[: manner.longest_result])
            if manner.pictures and not (result.from_archive and manner.archive_text == "withheld"):
                pictures += filter(None, map(self._picture, result.images))
            elif result.images:
                words += f"\n{prompt('unseen')}"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": words})
        if pictures:  # OpenAI's format has no place for one in a result.
            caption = {"type": "text", "text": prompt("pictures")}
            messages.append({"role": "user", "content": [caption, *pictures]})
        return messages

    def _picture(self, name: str) -> Message | None:
        if (data := read_blob(self._document, name)) is None:
            return None
        url = f"data:{mimetypes.guess_type(name)[0]};base64,{base64.b64encode(data).decode()}"
        return {"type": "image_url", "image_url": {"url": url}}


def _call(call: r.ToolCall) -> Message:
    """Providers refuse to take back a malformed call, even their own."""
    try:
        msgspec.json.decode(arguments := call.arguments, type=dict)
    except (ValueError, msgspec.DecodeError, RecursionError):
        arguments = "{}"
    name = _NOT_IN_A_NAME.sub("_", call.tool)[:64] or "unnamed"
    return {"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}}
