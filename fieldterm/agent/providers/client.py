"""Getting one response for a turn: written down as it streams, and tried again when it can be."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fieldterm.agent.provenance import read_marks
from fieldterm.agent.providers import ledger, provider
from fieldterm.agent.providers.consent import Consent
from fieldterm.agent.providers.failures import ModelError
from fieldterm.agent.providers.history import Manner, holds_archive_text, sent_turns
from fieldterm.agent.providers.models import SCRIPTED, Model
from fieldterm.agent.providers.request import Prompt, make_prompt
from fieldterm.agent.providers.responses import Response, new_call_id
from fieldterm.agent.templates import joined
from fieldterm.agent.tools.definition import Tool
from fieldterm.chatlog.model import Usage
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogEntry
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.lenses.record import ModelUsage

if TYPE_CHECKING:
    from fieldterm.agent.loop import Turn

_WAITS = (1.0, 3.0, 8.0)
_LONGEST_WAIT = 120.0
_WORDS_EVERY = 0.1
_SHORTENED_RESULTS = (2000, 300)
_ABOUT_REASONING = re.compile("signature|thinking|reasoning|encrypted", re.IGNORECASE)


@dataclass
class _Cuts:
    """What is left out of the requests to one model, because it would not take them whole."""

    turns: int = 0
    """How many of the oldest. This is logged only once it has helped."""
    longest_result: int = 0
    pictures: bool = False


class _Scribe:
    """Writes a reply's words to the log in batches. Its node begins with the first of them."""

    def __init__(self, turn: "Turn", begin: Callable[[], str]) -> None:
        self._turn, self._begin = turn, begin
        self.node = self._unwritten = ""
        self._thinking = False
        self._timer: asyncio.TimerHandle | None = None

    def hear(self, text: str, thinking: bool) -> None:
        if not text:
            return
        if thinking != self._thinking:
            self.flush()
        self._thinking = thinking
        self._unwritten += text.encode(errors="replace").decode()
        self._timer = self._timer or asyncio.get_running_loop().call_later(_WORDS_EVERY, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        if self._unwritten:
            self._turn.log.append(r.Words(self.begun(), self._unwritten, self._thinking))
            self._unwritten = ""

    def begun(self) -> str:
        self.node = self.node or self._begin()
        return self.node


class Asking:
    def __init__(self, turn: "Turn") -> None:
        self._turn = turn
        self._models = [model for model in (turn.models.main, turn.models.fallback) if model]
        self._consent, self._cuts = Consent(turn), _Cuts()
        self._with_reasoning: list[str] = []
        """The replies whose reasoning was in the last request."""

    async def respond(self, tools: list[Tool]) -> r.Replied:
        """Raises ModelError once nothing is left to try."""
        turn = self._turn
        if turn.player:
            scribe = _Scribe(turn, lambda: self._begin_reply(SCRIPTED))
            return self._write(scribe, turn.player.respond(turn.results, scribe.hear))
        waits = list(_WAITS)
        while True:
            try:
                return await self._attempt(self._models[0], tools)
            except ModelError as error:
                if self._cut(error):
                    continue
                wait = waits[0] if waits and error.retry_after is None else error.retry_after or 0
                passes = error.error_kind in ("rate_limit", "outage", "silence")
                if passes and waits and wait <= _LONGEST_WAIT:
                    # A silence has been a long wait already, so it uses up two tries.
                    del waits[: 2 if error.error_kind == "silence" else 1]
                    turn.note(f"Trying again in {wait:.0f} s: {error}")
                    turn.show(f"waiting to try again ({error.error_kind.replace('_', ' ')})", wait)
                    await asyncio.sleep(wait)
                elif len(self._models) > 1:
                    self._models, self._cuts, waits = self._models[1:], _Cuts(), list(_WAITS)
                    turn.note(f"Falling back to {self._models[0].name}: {error}")
                else:
                    raise

    async def _attempt(self, model: Model, tools: list[Tool]) -> r.Replied:
        turn, models = self._turn, self._turn.models
        if not provider.is_loaded():
            turn.show("loading the model library")
            await provider.load()
        prompt, from_archive = await self._prompt(model, tools)
        self._with_reasoning = prompt.with_reasoning
        turn.sent_archive_text |= from_archive and model.is_remote
        turn.show(f"asking {model.name}")
        window = provider.context_tokens(models)
        limits = provider.Limits(
            models.silence, models.most_output, turn.permissions.reasoning_effort, window
        )
        scribe = _Scribe(
            turn, lambda: self._begin_reply(model.name, model.destination, from_archive)
        )
        started, outcome, used = time.monotonic(), "stopped", Usage()
        try:
            response = await provider.stream(
                model, prompt.messages, prompt.tools, limits, scribe.hear
            )
            outcome, used = "ok", response.usage
            if response.refusal:
                words = one_line(response.refusal, 500)
                raise ModelError("declined", f"{model.name} refused to answer: {words}")
            return self._write(scribe, response, prompt.digest)
        except ModelError as error:
            outcome = error.error_kind
            scribe.flush()
            if scribe.node:
                turn.log.append(r.Replied(scribe.node, discarded=True))
            raise
        finally:
            scribe.flush()
            self._charge(model, outcome, time.monotonic() - started, used)

    def _charge(self, model: Model, outcome: str, seconds: float, used: Usage) -> None:
        turn = self._turn
        spent = ledger.UsageRecord(
            time=time.time(),
            chat=turn.log.tree.info().id,
            model=model.name,
            outcome=outcome,
            seconds=round(seconds, 3),
            input=used.input,
            output=used.output,
            cache_read=used.cache_read,
            cache_write=used.cache_write,
            cost=used.cost,
        )
        ledger.record(turn.host.ledger_folder, spent)
        tokens = used.input + used.cache_write, used.output, used.cache_read
        turn.spent(ModelUsage(*tokens, used.cost, model.is_remote))

    async def _prompt(self, model: Model, tools: list[Tool]) -> tuple[Prompt, bool]:
        """And whether it holds archive text."""
        turn, turns = self._turn, self._turns()
        marked_boxes = read_marks(turn.host.folder).boxes
        marked_tools = {t.name for t in tools if t.giver and t.giver[0] in marked_boxes}
        needs_archive_text = (
            holds_archive_text(turns)
            or bool(marked_tools)
            or any(part.from_archive and not part.optional for part in turn.parts)
        )
        disclosure = await self._consent.disclosure(model, needs_archive_text)
        parts = [p for p in turn.parts if not (p.optional and disclosure.withholds(p.from_archive))]
        tools = [tool for tool in tools if not disclosure.withholds(tool.name in marked_tools)]
        is_blind = self._cuts.pictures or provider.is_known_to_lack(model, "supports_vision")
        names = frozenset(tool.wire_name for tool in tools)
        manner = Manner(disclosure, names, not is_blind, self._cuts.longest_result)

        def build() -> Prompt:
            sent = [p._replace(text=disclosure.text(p.text, p.from_archive)) for p in parts]
            return make_prompt(
                model,
                joined(sent, stable=True),
                [disclosure.declaration(tool.declaration) for tool in tools],
                turn.history.messages(turns, joined(sent, stable=False), manner),
                disclosure,
                turn.history.rejected_reasoning,
            )

        # Redacting a long history for the first time takes seconds.
        prompt = await asyncio.to_thread(build) if model.is_remote else build()
        has_some = needs_archive_text or any(part.from_archive for part in parts)
        return prompt, has_some and disclosure.allows_archive_text

    def _turns(self) -> list[list[LogEntry]]:
        tree = self._turn.log.tree
        return sent_turns(tree.path_to(tree.head))[self._cuts.turns :]

    def _begin_reply(
        self, model: str, destination: str = "", from_archive: bool | None = None
    ) -> str:
        turn = self._turn
        if dropped := self._cuts.turns:
            words = (
                f"The context overflowed, so {format_count(dropped, 'old turn')} will be left out."
            )
            turn.note(words, keep_from=self._turns()[0][0].step.id)
            self._cuts.turns = 0
        turn.log.append(reply := r.Reply(*turn.log.destination(), model, destination, from_archive))
        return reply.id

    def _write(self, scribe: _Scribe, response: Response, prefix: str = "") -> r.Replied:
        turn = self._turn
        scribe.flush()
        node, tools, calls = scribe.begun(), turn.tools(), list[r.ToolCall]()
        for call, name, arguments in response.calls:
            is_taken = call in turn.log.tree.call_ids or any(call == other.id for other in calls)
            if not call or is_taken:  # Some servers number every call 0.
                call = new_call_id()
            text = (arguments or "{}").encode(errors="replace").decode()
            known = tools.get(name)
            name = known.name if known else " ".join(name.encode(errors="replace").decode().split())
            calls.append(r.ToolCall(call, name, text, known.family if known else "other"))
        response.usage.key = node
        replied = r.Replied(node, calls, response.usage, cut_short=response.cut_short)
        if calls or prefix:  # Claude allows no gap between the thinking blocks that it is sent.
            replied.extra = response.extra
            replied.prefix = prefix if response.extra else ""
        turn.log.append(replied)
        if response.cut_short:
            turn.warn("The provider cut this reply short (length).")
        return replied

    def _cut(self, error: ModelError) -> bool:
        """Leaves out what the error may be about. False if there is nothing to leave out."""
        if error.error_kind == "overflow":
            return self._shorten()
        if error.error_kind != "refused":
            return False
        if self._with_reasoning and _ABOUT_REASONING.search(error.fault):
            self._turn.history.rejected_reasoning.update(self._with_reasoning)
            self._turn.note(f"Trying again without the earlier thinking: {error}")
            return True
        if self._turn.has_pictures and not self._cuts.pictures:
            self._cuts.pictures = True
            self._turn.note(f"Trying again without pictures: {error}")
            return True
        return False

    def _shorten(self) -> bool:
        turns, cuts = self._turns(), self._cuts
        if len(turns) > 1:
            cuts.turns += len(turns) // 2
            return True
        longest = max(
            (len(r.text) for entry in turns[0] for r in entry.results.values()), default=0
        )
        for limit in _SHORTENED_RESULTS:
            if limit < min(longest, cuts.longest_result or longest):
                cuts.longest_result, cuts.pictures = limit, True
                self._turn.note(
                    f"The context overflowed, so results are cut to {limit} characters."
                )
                return True
        return False
