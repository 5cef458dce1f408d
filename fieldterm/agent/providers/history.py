"""Turns a branch of the chat log into the messages for a model."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from fieldterm.agent.attachments.listing import with_attachments
from fieldterm.agent.providers.disclosure import Disclosure
from fieldterm.agent.providers.messages import HistoryMessage, Turns, user_message
from fieldterm.agent.providers.pictures import Pictures, message_pictures
from fieldterm.agent.providers.responses import Message
from fieldterm.agent.sent_turns import sent_turns as sent_turns
from fieldterm.agent.templates import prompt
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogEntry

_INVALID_IN_TOOL_NAME = re.compile(r"[^A-Za-z0-9_-]")
_MAX_TOOL_NAME_CHARS = 64


@dataclass(frozen=True, slots=True)
class HistoryOptions:
    disclosure: Disclosure
    tool_names: frozenset[str]
    """The wire names of the tools that the request declares."""
    max_result_chars: int = 0
    """Cuts the results of the last turn, when even that turn alone overflows. 0 is no limit."""


def holds_archive_text(turns: list[list[LogEntry]]) -> bool:
    return any(entry.holds_archive_text for turn in turns for entry in turn)


class History:
    """Builds one chat's messages, and caches the work that each round would repeat."""

    def __init__(self, document: Path) -> None:
        self.rejected_reasoning: set[str] = set()
        """The ids of the replies whose reasoning a provider would not take back."""
        self.models_without_vision: set[str] = set()
        """The models that answered only once the pictures were left out."""
        self.announced_drops = 0
        """How many pictures the person has been told are left out."""
        self.pictures = Pictures(document)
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

    def messages(self, turns: list[list[LogEntry]], context: str, options: HistoryOptions) -> Turns:
        """Return each turn's messages.

        Only the last turn has `context`, so the turns before it never change.
        """
        *past_turns, last_turn = turns
        past = self._past_messages(past_turns, options)
        request, *rest = self._turn_messages(last_turn, options)
        preamble = prompt("context", context=context) if context else ""
        content = f"{preamble}\n\n{request.message['content']}".lstrip()
        request = replace(request, message=request.message | {"content": content})
        return [*past, [request, *rest]]

    def _past_messages(self, turns: list[list[LogEntry]], options: HistoryOptions) -> Turns:
        options = replace(options, max_result_chars=0)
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
            if isinstance(
                entry.step, r.Request | r.Steer | r.Wake | r.Seed | r.Summary | r.Reminder
            ):
                text = options.disclosure.text(
                    with_attachments(entry.step.text, entry), entry.from_archive
                )
                is_withheld = options.disclosure.withholds(entry.from_archive)
                message = user_message(text, () if is_withheld else message_pictures(entry))
                messages.append(replace(message, is_foreign=isinstance(entry.step, r.Seed)))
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
        for call in calls:
            result = entry.results.get(call.id)
            if result is None:  # `repair_pairing` answers such a call.
                continue
            from_archive = result.from_archive or entry.from_archive  # It may repeat the call.
            text = options.disclosure.json(result.text, from_archive)
            if 0 < options.max_result_chars < len(text):
                text = prompt("shortened", start=text[: options.max_result_chars])
            pictures = result.images
            if pictures and options.disclosure.withholds(from_archive):
                pictures = []
                text += f"\n{prompt('unseen')}"
            message = {"role": "tool", "tool_call_id": call.id, "content": text}
            messages.append(HistoryMessage(message, pictures=pictures))
        return messages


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
