"""Writes one response of a model to the chat log, as it streams in."""

import asyncio
from collections.abc import Callable

from fieldterm.agent.providers.responses import RawToolCall, Response, new_call_id
from fieldterm.agent.tools.definition import Tool
from fieldterm.agent.turn_log import TurnLog
from fieldterm.chatlog.sources.own import records as r
from fieldterm.text import clean_text

_FLUSH_SECONDS = 0.1


class ReplyWriter:
    """Text is written in batches. `start_node` adds the reply's node, before the first of them.

    So a request that fails before any text has arrived leaves nothing in the log.
    """

    def __init__(self, log: TurnLog, start_node: Callable[[], str]) -> None:
        self._log = log
        self._start_node = start_node
        self._node = ""
        self._buffer = ""
        self._is_thinking = False
        self._timer: asyncio.TimerHandle | None = None

    def on_text(self, text: str, is_thinking: bool) -> None:
        if not text:
            return
        if is_thinking != self._is_thinking:
            self.flush()
        self._is_thinking = is_thinking
        self._buffer += clean_text(text)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._buffer:
            self._log.chat.append(r.Words(self._ensure_node(), self._buffer, self._is_thinking))
            self._buffer = ""

    def discard(self) -> None:
        """Keep the text of a failed response for the person, but never send it to a model."""
        self.flush()
        if self._node:
            self._log.chat.append(r.Replied(self._node, discarded=True))

    def finish(
        self, response: Response, tools: dict[str, Tool], request_digest: str = ""
    ) -> r.Replied:
        self.flush()
        node = self._ensure_node()
        calls = self._call_records(response.calls, tools)
        response.usage.key = node
        replied = r.Replied(node, calls, response.usage, cut_short=response.cut_short)
        # Reasoning is kept only with calls, except Claude's: it allows no gap between its blocks.
        if response.reasoning and (calls or request_digest):
            replied.extra = response.reasoning
            replied.prefix = request_digest
        self._log.chat.append(replied)
        if response.cut_short:
            self._log.warn("The provider cut this reply short (length).")
        return replied

    def _ensure_node(self) -> str:
        if not self._node:
            self._node = self._start_node()
        return self._node

    def _call_records(self, calls: list[RawToolCall], tools: dict[str, Tool]) -> list[r.ToolCall]:
        records: list[r.ToolCall] = []
        for call_id, name, raw_arguments in calls:
            is_taken = call_id in self._log.tree.call_ids or any(
                call_id == record.id for record in records
            )
            if not call_id or is_taken:  # Some servers number every call 0.
                call_id = new_call_id()
            arguments = clean_text(raw_arguments or "{}")
            if tool := tools.get(name):
                records.append(r.ToolCall(call_id, tool.name, arguments, tool.family))
            else:
                records.append(r.ToolCall(call_id, " ".join(clean_text(name).split()), arguments))
        return records
