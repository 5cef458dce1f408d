"""Turns a branch of the chat log into the messages for a model. Every call gets a result."""

import base64
import mimetypes
import re
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from fieldterm.agent.providers.disclosure import Disclosure
from fieldterm.agent.providers.responses import Message
from fieldterm.agent.sent_turns import sent_turns as sent_turns
from fieldterm.agent.templates import prompt
from fieldterm.blobs import read_blob
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogEntry

_INVALID_IN_TOOL_NAME = re.compile(r"[^A-Za-z0-9_-]")
_MAX_TOOL_NAME_CHARS = 64


@dataclass(frozen=True, slots=True)
class HistoryOptions:
    disclosure: Disclosure
    tool_names: frozenset[str]
    """The wire names of the tools that the request declares."""
    with_pictures: bool = True
    max_result_chars: int = 0
    """Cuts the results of the last turn, when even that turn alone overflows. 0 is no limit."""


@dataclass(frozen=True, slots=True)
class HistoryMessage:
    message: Message
    reply: LogEntry | None = None
    """The response that the message repeats, if its reasoning may be sent with it."""


def holds_archive_text(turns: list[list[LogEntry]]) -> bool:
    return any(entry.holds_archive_text for turn in turns for entry in turn)


class History:
    """Builds one chat's messages, and caches the work that each round would repeat."""

    def __init__(self, document: Path) -> None:
        self.rejected_reasoning: set[str] = set()
        """The ids of the replies whose reasoning a provider would not take back."""
        self._document = document
        self._last_remote_disclosure = Disclosure()
        self._cache: tuple[HistoryOptions | None, dict[str, list[HistoryMessage]]] = None, {}
        """The options, and the messages of past turns that were built with them.

        They are replaced as one pair, since a stopped turn's thread may still be filling the old.
        """

    def reuse_redactions(self, disclosure: Disclosure) -> Disclosure:
        """Return the last remote disclosure if it is equal, since it has cached its redactions."""
        if not disclosure.is_remote:
            return disclosure
        if disclosure != self._last_remote_disclosure:
            self._last_remote_disclosure = disclosure
        return self._last_remote_disclosure

    def messages(
        self, turns: list[list[LogEntry]], context: str, options: HistoryOptions
    ) -> list[list[HistoryMessage]]:
        """Return each turn's messages.

        Only the last turn has `context` and pictures, so the turns before it never change.
        """
        *past_turns, last_turn = turns
        past = self._past_messages(past_turns, options)
        request, *rest = self._turn_messages(last_turn, options)
        preamble = prompt("context", context=context) if context else ""
        request = _user_message(f"{preamble}\n\n{request.message['content']}".lstrip())
        return [*past, [request, *rest]]

    def _past_messages(
        self, turns: list[list[LogEntry]], options: HistoryOptions
    ) -> list[list[HistoryMessage]]:
        options = replace(options, with_pictures=False, max_result_chars=0)
        cached_options, cached = self._cache
        if options != cached_options:
            cached = {}
            self._cache = options, cached
        messages = []
        for turn in turns:
            # A summary can take entries out of a turn that is past.
            key = f"{turn[0].step.id} {turn[-1].step.id} {len(turn)}"
            if key not in cached:
                cached[key] = self._turn_messages(turn, options)
            messages.append(cached[key])
        return messages

    def _turn_messages(self, turn: list[LogEntry], options: HistoryOptions) -> list[HistoryMessage]:
        messages = []
        for entry in turn:
            if isinstance(entry.step, r.Request | r.Steer | r.Wake | r.Seed | r.Summary):
                text = options.disclosure.text(entry.step.text, entry.from_archive)
                messages.append(_user_message(text))
            elif isinstance(entry.step, r.Reply):
                messages += self._reply_messages(entry, options)
        return messages

    def _reply_messages(self, entry: LogEntry, options: HistoryOptions) -> list[HistoryMessage]:
        """Return a response of the model, followed by the results of its calls."""
        replied = entry.replied or r.Replied(entry.step.id)
        text = "".join(block.body for block in entry.node.blocks if block.kind == "reply").strip()
        if replied.discarded or not (text or replied.calls):
            return []
        is_withheld = options.disclosure.withholds(entry.from_archive)
        content = options.disclosure.text(text, entry.from_archive)
        message: Message = {"role": "assistant", "content": content or None}
        if replied.calls:
            message["tool_calls"] = [_call(call, options, is_withheld) for call in replied.calls]
        reply = HistoryMessage(message, None if is_withheld else entry)
        return [reply, *self._result_messages(entry, replied.calls, options)]

    def _result_messages(
        self, entry: LogEntry, calls: list[r.ToolCall], options: HistoryOptions
    ) -> list[HistoryMessage]:
        messages = []
        pictures: list[Message] = []
        for call in calls:
            result = entry.results.get(call.id) or r.Result("", "", False, prompt("lost"))
            from_archive = result.from_archive or entry.from_archive  # It may repeat the call.
            text = options.disclosure.json(result.text, from_archive)
            if 0 < options.max_result_chars < len(text):
                text = prompt("shortened", start=text[: options.max_result_chars])
            if options.with_pictures and not options.disclosure.withholds(from_archive):
                pictures += self._pictures(result.images)
            elif result.images:
                text += f"\n{prompt('unseen')}"
            message = {"role": "tool", "tool_call_id": call.id, "content": text}
            messages.append(HistoryMessage(message))
        if pictures:  # OpenAI's format has no place for a picture in a result.
            caption = {"type": "text", "text": prompt("pictures")}
            messages.append(_user_message([caption, *pictures]))
        return messages

    def _pictures(self, blobs: list[str]) -> list[Message]:
        pictures = []
        for name in blobs:
            data = read_blob(self._document, name)
            if data is not None:
                media_type, _ = mimetypes.guess_type(name)
                url = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
                pictures.append({"type": "image_url", "image_url": {"url": url}})
        return pictures


def _user_message(content: str | list[Message]) -> HistoryMessage:
    return HistoryMessage({"role": "user", "content": content})


def _call(call: r.ToolCall, options: HistoryOptions, is_withheld: bool) -> Message:
    """Return a well-formed call. Providers refuse a malformed one, even if they wrote it."""
    name = _INVALID_IN_TOOL_NAME.sub("_", options.disclosure.text(call.tool))
    name = name[:_MAX_TOOL_NAME_CHARS] or "unnamed"
    if is_withheld and name not in options.tool_names:
        name = "withheld"
    arguments = "{}" if is_withheld else options.disclosure.json(call.arguments)
    try:
        msgspec.json.decode(arguments, type=dict)
    except (ValueError, msgspec.DecodeError, RecursionError):
        arguments = "{}"
    return {"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}}
