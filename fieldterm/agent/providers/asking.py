"""Getting one response for a turn: written down as it streams, and tried again when it can be."""

import asyncio
import secrets
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from fieldterm.agent.instructions import joined
from fieldterm.agent.providers import ledger, provider
from fieldterm.agent.providers.history import ArchiveText, Manner, holds_archive_text, sent_turns
from fieldterm.agent.providers.models import SCRIPTED, Model
from fieldterm.agent.providers.provider import Message, ModelError, Response
from fieldterm.chatlog.model import Usage
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import counted
from fieldterm.lenses.record import Spend

if TYPE_CHECKING:
    from fieldterm.agent.turn import Turn

_WAITS = (1.0, 3.0, 8.0)
_LONGEST_WAIT = 120.0
_WORDS_EVERY = 0.1
_SHORTENED_RESULTS = (2000, 300)


class _Scribe:
    """Writes a reply's words to the log in batches. Its node begins with the first of them."""

    def __init__(self, turn: "Turn", model: str) -> None:
        self._turn, self._model = turn, model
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
        if not self.node:
            self._turn.log.append(reply := r.Reply(*self._turn.log.place(), self._model))
            self.node = reply.id
        return self.node


class Asking:
    def __init__(self, turn: "Turn") -> None:
        self._turn = turn
        self._models = [model for model in (turn.models.main, turn.models.fallback) if model]
        self._manner = Manner()
        self._consents: dict[str, bool] = {}

    async def respond(self, tools: list[Message]) -> r.Replied:
        """Raises ModelError once nothing is left to try."""
        turn = self._turn
        if turn.player:
            scribe = _Scribe(turn, SCRIPTED)
            return self._write(scribe, turn.player.respond(turn.results, scribe.hear))
        waits = list(_WAITS)
        while True:
            try:
                return await self._attempt(self._models[0], tools)
            except ModelError as error:
                if error.trouble == "overflow" and self._shorten():
                    continue
                if error.trouble == "refused" and self._drop_pictures(error):
                    continue
                wait = waits[0] if waits and error.retry_after is None else error.retry_after or 0
                passes = error.trouble in ("rate_limit", "outage", "silence")
                if passes and waits and wait <= _LONGEST_WAIT:
                    del waits[
                        : 2 if error.trouble == "silence" else 1
                    ]  # Each has been a long wait.
                    turn.note(f"Trying again in {wait:.0f} s: {error}")
                    turn.show(f"waiting to try again ({error.trouble.replace('_', ' ')})", wait)
                    await asyncio.sleep(wait)
                elif len(self._models) > 1:
                    self._models, self._manner, waits = self._models[1:], Manner(), list(_WAITS)
                    turn.note(f"Falling back to {self._models[0].name}: {error}")
                else:
                    raise

    async def _attempt(self, model: Model, tools: list[Message]) -> r.Replied:
        turn = self._turn
        if not provider.is_loaded():
            turn.show("loading the model library")
            await provider.load()
        messages = await self._messages(model)
        turn.show(f"asking {model.name}")
        scribe, started = _Scribe(turn, model.name), time.monotonic()
        outcome, used = "stopped", Usage()
        try:
            response = await provider.stream(
                model,
                messages,
                tools,
                turn.models.silence,
                scribe.hear,
                turn.models.most_output,
                turn.leave.reasoning_effort,
                provider.context_tokens(turn.models),
            )
            outcome, used = "ok", response.usage
            return self._write(scribe, response)
        except ModelError as error:
            outcome = error.trouble
            scribe.flush()
            if scribe.node:
                turn.log.append(r.Replied(scribe.node, discarded=True))
            raise
        finally:
            scribe.flush()
            spent = ledger.Charge(
                time=time.time(),
                chat=turn.log.tree.info().id,
                model=model.name,
                outcome=outcome,
                seconds=round(time.monotonic() - started, 3),
                input=used.input,
                output=used.output,
                cache_read=used.cache_read,
                cache_write=used.cache_write,
                cost=used.cost,
            )
            ledger.record(turn.host.ledger_folder, spent)
            tokens = used.input + used.cache_write, used.output, used.cache_read
            turn.spent(Spend(*tokens, used.cost, model.is_remote))

    async def _messages(self, model: Model) -> list[Message]:
        turn, tree = self._turn, self._turn.log.tree
        turns = sent_turns(tree.path_to(tree.head))
        archive_text: ArchiveText = "plain"
        if model.is_remote and (
            holds_archive_text(turns) or any(p.from_archive for p in turn.parts)
        ):
            archive_text = "redacted" if await self._consent(model.place) else "withheld"
            turn.sent_archive_text |= archive_text == "redacted"
            turn.history.also_secret = turn.models.secrets
        parts = [
            part._replace(text=turn.history.guarded(part.text, archive_text))
            if part.from_archive
            else part
            for part in turn.parts
        ]
        pictures = self._manner.pictures and not provider.is_known_to_lack(model, "supports_vision")
        self._manner = replace(
            self._manner, model=model.name, archive_text=archive_text, pictures=pictures
        )
        said = turn.history.messages(turns, joined(parts, stable=False), self._manner)
        return [{"role": "system", "content": joined(parts, stable=True)}, *said]

    async def _consent(self, place: str) -> bool:
        """To send archive text there. `--yes` does not give it."""
        turn, deed = self._turn, f"send archive text to {place}"
        if place not in self._consents:
            given = turn.approvals.standing.get(
                deed, turn.leave.allow_remote or place in turn.trusted_places or None
            )
            if given is None and turn.leave.attended:
                why = "This chat holds some. Secrets that can be recognised are redacted first."
                given = await turn.approvals.ask(
                    [deed], f"Send text from your archive to {place}?", why
                )
            if not given:
                hint = "" if turn.leave.attended else " --allow-remote sends it."
                turn.note(f"Text from your archive was withheld from {place}.{hint}")
            self._consents[place] = bool(given)
        return self._consents[place]

    def _write(self, scribe: _Scribe, response: Response) -> r.Replied:
        turn = self._turn
        scribe.flush()
        node, tools, calls = scribe.begun(), turn.tools(), list[r.ToolCall]()
        for call, name, arguments in response.calls:
            is_taken = call in turn.log.tree.call_ids or any(call == other.id for other in calls)
            if not call or is_taken:  # Some servers number every call 0.
                call = f"call_{secrets.token_hex(8)}"
            text = (arguments or "{}").encode(errors="replace").decode()
            known = tools.get(name)
            name = known.name if known else " ".join(name.encode(errors="replace").decode().split())
            calls.append(r.ToolCall(call, name, text, known.family if known else "other"))
        response.usage.key = node
        replied = r.Replied(node, calls, response.usage, extra=response.extra if calls else {})
        replied.cut_short = response.cut_short == "length"
        turn.log.append(replied)
        if response.cut_short:
            turn.warn(f"The provider cut this reply short ({response.cut_short}).")
        return replied

    def _shorten(self) -> bool:
        tree = self._turn.log.tree
        turns = sent_turns(tree.path_to(tree.head))
        if len(turns) > 1:
            dropped = len(turns) // 2
            words = f"The context overflowed, so {counted(dropped, 'old turn')} will be left out."
            self._turn.note(words, keep_from=turns[dropped][0].step.id)
            return True
        longest = max(
            (len(r.text) for entry in turns[0] for r in entry.results.values()), default=0
        )
        for limit in _SHORTENED_RESULTS:
            if limit < min(longest, self._manner.longest_result or longest):
                self._manner = replace(self._manner, longest_result=limit, pictures=False)
                self._turn.note(
                    f"The context overflowed, so results are cut to {limit} characters."
                )
                return True
        return False

    def _drop_pictures(self, error: ModelError) -> bool:
        if not (self._manner.pictures and self._turn.has_pictures):
            return False
        self._manner = replace(self._manner, pictures=False)
        self._turn.note(f"Trying again without pictures: {error}")
        return True
