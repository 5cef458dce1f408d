"""`ask --output events`: a turn as JSON lines. docs/headless.md is the reference."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from fieldterm import __version__
from fieldterm.agent.types import TurnResult
from fieldterm.chatlog.model import Usage
from fieldterm.chatlog.sources.own import records as r
from fieldterm.cli.shared.command import terminal_safe_json
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.remote_chat import RemoteChat, is_typed_message

VERSION = 1
MAX_RESULT_CHARS = 2_000
MAX_ARGUMENT_CHARS = 4_000
Event = dict[str, Any]
RoundEnd = Literal["turn_done", "turn_error", "cancelled"]


def print_event(event: Event) -> None:
    print(terminal_safe_json(msgspec.json.encode(event).decode()), flush=True)


@dataclass
class _Round:
    id: int
    text: str = ""
    usage: Usage = field(default_factory=Usage)
    has_reply: bool = False
    calls: dict[str, r.ToolCall] = field(default_factory=dict)
    started: set[str] = field(default_factory=set)
    results: dict[str, Event] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        """Whether the model has replied, and none of its calls was cut off."""
        ended = [result for result in self.results.values() if result["status"] != "stopped"]
        return self.has_reply and len(ended) == len(self.calls)


class EventWriter:
    """Turns the lines of a chat's log into events, and ends each round exactly once."""

    def __init__(self, with_arguments: bool, write: Callable[[Event], None] = print_event) -> None:
        self._with_arguments = with_arguments
        self._write = write
        self._round = _Round(1)
        self._stage: Literal["before", "turn", "after"] = "before"
        """The log may also get lines of the turn before ours, and of one after it."""
        self._is_compacting = False
        self._is_finished = False
        write({"type": "header", "version": VERSION, "fieldterm": __version__})

    def run_turn(self, client: Client, say: p.Say) -> TurnResult:
        async def follow() -> TurnResult:
            chat = await RemoteChat.open(client, p.ReadChat(say.box, after=-1), self.on_change)
            self._write({"type": "agent_start", "model": say.models.label})
            try:
                return await chat.say(say.text, say.models, say.permissions, say.files)
            except asyncio.CancelledError:  # Ctrl-C. The turn has stopped; tell how far it got.
                await chat.refresh()
                raise

        return asyncio.run(follow())

    async def on_change(self, state: p.ChatState) -> None:
        for record in state.lines:
            self._on_record(record)
        if self._stage == "after":
            return
        if state.status.waits_for == "summary":
            self._start_compaction()
        elif state.status.waits_for == "model" and self._round.calls:
            self._next_round_if_replied()

    def finish(self, result: TurnResult) -> None:
        """End the last round, with all that `ask --json` says of the turn."""
        if result.ending == "stopped":
            self.finish_early("cancelled", result=result)
        elif result.ending == "capped":
            self._end_last_round("turn_error", error=result.problem, result=result)
        elif result.problem:
            self.finish_early("turn_error", error=result.problem, result=result)
        else:
            self._round.text = result.reply
            self._end_last_round("turn_done", result=result)

    def finish_early(self, kind: RoundEnd, **details: object) -> None:
        """End a turn that was cut short. If that was between rounds, the next one is the last."""
        if not self._is_finished and self._round.calls and self._round.is_complete:
            self._next_round_if_replied()
        self._end_last_round(kind, **details)

    def _on_record(self, record: r.Record) -> None:
        if self._stage == "after":
            return
        if isinstance(record, r.Summary):
            self._start_compaction()
            self._end_compaction(record)
        elif self._stage == "turn":
            self._on_record_of_turn(record)
        elif is_typed_message(record):
            self._stage = "turn"

    def _on_record_of_turn(self, record: r.Record) -> None:
        match record:
            case r.Reply():
                self._end_compaction(None)
                self._next_round_if_replied()
                self._emit("message_start", model=record.model)
            case r.Words(thinking=True):
                self._emit("thinking_delta", text=record.text)
            case r.Words():
                self._round.text += record.text
                self._emit("message_delta", text=record.text)
            case r.Replied(discarded=True):
                self._round.text = ""
                self._emit("message_discarded")
            case r.Replied():
                self._round.has_reply = True
                self._round.usage = record.usage or Usage()
                self._round.calls = {call.id: call for call in record.calls}
                self._start_next_call()
            case r.Nested() if record.call in self._round.calls:
                self._emit("tool_delta", **self._progress(record.call, "running", record.text))
            case r.Result() if record.call in self._round.calls:
                status = record.cancelled or ("ok" if record.ok else "failed")
                result = self._progress(record.call, status, record.text)
                self._round.results[record.call] = result
                self._emit("tool_delta", **result)
                if status != "stopped":
                    self._start_next_call()
            case r.Note() if record.kind != "reply":
                self._emit("note", kind=record.kind, text=record.text)
            case r.End():
                self._stage = "after"

    def _start_next_call(self) -> None:
        waiting = [call for call in self._round.calls if call not in self._round.results]
        if waiting:
            self._start_call(self._round.calls[waiting[0]])

    def _start_call(self, call: r.ToolCall) -> None:
        if call.id in self._round.started:
            return
        self._round.started.add(call.id)
        fields: Event = {"call": call.id, "tool": call.tool}
        if self._with_arguments:
            fields["arguments"] = call.arguments[:MAX_ARGUMENT_CHARS]
            fields["truncated"] = len(call.arguments) > MAX_ARGUMENT_CHARS
        self._emit("tool_start", **fields)

    def _progress(self, call_id: str, status: str, text: str) -> Event:
        call = self._round.calls[call_id]
        self._start_call(call)
        return {
            "call": call.id,
            "tool": call.tool,
            "status": status,
            "text": text[:MAX_RESULT_CHARS],
            "truncated": len(text) > MAX_RESULT_CHARS,
        }

    def _start_compaction(self) -> None:
        if not self._is_compacting:
            self._is_compacting = True
            if self._round.is_complete:
                self._next_round_if_replied()
            self._emit("compaction_start")

    def _end_compaction(self, summary: r.Summary | None) -> None:
        if self._is_compacting:
            self._is_compacting = False
            self._emit("compaction_end", ok=bool(summary), span=summary.span if summary else "")

    def _next_round_if_replied(self) -> None:
        if self._round.has_reply:
            self._end_round("turn_done")
            self._round = _Round(self._round.id + 1)

    def _end_last_round(self, kind: RoundEnd, **details: object) -> None:
        if not self._is_finished:
            self._is_finished = True
            self._end_compaction(None)
            self._end_round(kind, last=True, **details)

    def _end_round(self, kind: RoundEnd, last: bool = False, **details: object) -> None:
        usage = self._round.usage
        self._emit(
            kind,
            last=last,
            text=self._round.text,
            tool_results=list(self._round.results.values()),
            usage={
                "input": usage.input,
                "output": usage.output,
                "cache_read": usage.cache_read,
                "cache_write": usage.cache_write,
            },
            **details,
        )

    def _emit(self, event_type: str, /, **fields: object) -> None:
        self._write({"type": event_type, "id": self._round.id, **fields})
