"""Gets the model's responses for one turn, with retries, trimming and the chain of models."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fieldterm.agent.context import ContextPart, join_parts
from fieldterm.agent.events import Activity, Emit
from fieldterm.agent.provenance import read_marks
from fieldterm.agent.providers import ledger, provider, stream_rules
from fieldterm.agent.providers.chain import RESTS, ModelChain
from fieldterm.agent.providers.consent import Consent
from fieldterm.agent.providers.disclosure import Disclosure
from fieldterm.agent.providers.failures import ModelError
from fieldterm.agent.providers.history import (
    History,
    HistoryOptions,
    holds_archive_text,
    sent_turns,
)
from fieldterm.agent.providers.messages import Turns
from fieldterm.agent.providers.models import SCRIPTED, Model, Models
from fieldterm.agent.providers.pairing import is_about_pairing, repair_pairing
from fieldterm.agent.providers.pictures import (
    PictureLimits,
    PlacedPictures,
    earlier_pictures_for,
    number_pictures,
)
from fieldterm.agent.providers.reply_writer import ReplyWriter
from fieldterm.agent.providers.request import ModelRequest, assemble_request
from fieldterm.agent.providers.responses import Message
from fieldterm.agent.providers.scripted import ScriptedModel
from fieldterm.agent.templates import prompt
from fieldterm.agent.tools.approvals import Approver
from fieldterm.agent.tools.definition import Tool
from fieldterm.agent.tools.toolset import ToolSet
from fieldterm.agent.turn_log import TurnLog
from fieldterm.chatlog.model import RequestSummary, Usage
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogEntry
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.lenses.record import ModelUsage
from fieldterm.logs import logger
from fieldterm.settings import StreamRule

RETRY_DELAYS = (1.0, 3.0, 8.0)
_MAX_RETRY_DELAY = 120.0
_RESULT_LIMITS = (2000, 300)
"""The lengths to which results are cut, one after the other, if a single turn overflows."""
_MENTIONS_REASONING = re.compile("signature|thinking|reasoning|encrypted", re.IGNORECASE)


@dataclass
class _Trimming:
    """What is left out of the requests to one model, because it would not take them whole."""

    dropped_turns: int = 0
    """How many of the oldest turns. They are logged as dropped only once that has helped."""
    max_result_chars: int = 0
    drops_pictures: bool = False
    refused_pictures: bool = False
    renumbers_calls: bool = False


class ModelClient:
    def __init__(
        self,
        models: Models,
        *,
        log: TurnLog,
        history: History,
        approver: Approver,
        ledger_folder: Path,
        scripted_model: ScriptedModel | None,
        emit: Emit,
        rules: Sequence[StreamRule] = (),
    ) -> None:
        self.models = models
        self.usage = ModelUsage()
        self.sent_archive_text = False
        """Archive text has gone to a model that is not on this machine."""
        self.max_result_chars = 0
        """The length to which the last turn's results are cut, so that they fit. 0 is no limit."""
        self._log = log
        self._history = history
        self._consent = Consent(approver, log, models.secrets)
        self._reasoning_effort = approver.permissions.reasoning_effort
        self._ledger_folder = ledger_folder
        self._scripted_model = scripted_model
        self._emit = emit
        self._chain = ModelChain(models, log.note, RESTS, on_new_model=self._reset_trimming)
        self._labels_pictures = approver.settings.label_pictures
        self._rules = stream_rules.StreamRules(rules, log.warn)
        self._sent_pictures = False
        self._trimming = _Trimming()
        self._replies_with_reasoning: list[str] = []
        """The replies whose reasoning was in the last request."""

    @property
    def model(self) -> Model | None:
        """The model that the next request goes to."""
        return self._chain.current if self.models.main else None

    async def disclosure(self, model: Model, needs_archive_text: bool) -> Disclosure:
        return await self._consent.disclosure(model, needs_archive_text)

    async def complete(
        self, model: Model, messages: list[Message], window: int, from_archive: bool
    ) -> str:
        """Get a reply with no tools, which only the ledger records. Raises ModelError.

        A key that meets a limit hands over to the model's next one.
        """
        chain = ModelChain(Models(main=model), self._log.note, RESTS, on_new_model=lambda: None)
        chain.begin_response()
        while True:
            try:
                return await self._complete_once(chain.current, messages, window, from_archive)
            except ModelError as error:
                if not chain.hand_over(error):
                    raise

    async def _complete_once(
        self, model: Model, messages: list[Message], window: int, from_archive: bool
    ) -> str:
        pieces: list[str] = []

        def on_text(text: str, is_thinking: bool) -> None:
            if not is_thinking:
                pieces.append(text)

        self.sent_archive_text |= from_archive and model.is_remote
        limits = provider.Limits(self.models.silence, context_tokens=window)
        started = time.monotonic()
        outcome = "stopped"
        usage = Usage()
        try:
            usage = (await provider.stream(model, messages, [], limits, on_text)).usage
            outcome = "ok"
        except ModelError as error:
            outcome = error.kind
            raise
        finally:
            self._record_usage(model, outcome, time.monotonic() - started, usage)
        return "".join(pieces)

    async def respond(
        self,
        context: list[ContextPart],
        tools: ToolSet,
        compact: Callable[[], Awaitable[bool]] | None = None,
    ) -> r.Replied:
        """Get and log the next response. Raises ModelError once nothing is left to try.

        After an overflow, `compact` is tried before trimming. It returns whether it made room.
        """
        if self._scripted_model:
            writer = ReplyWriter(self._log, lambda: self._start_reply(SCRIPTED))
            response = self._scripted_model.respond(self._log.latest_results, writer.on_text)
            return writer.finish(response, tools.by_name())

        offered = tools.offered()
        delays = list(RETRY_DELAYS)
        self._chain.begin_response()
        while True:
            try:
                return await self._attempt(self._chain.current, context, offered, tools)
            except stream_rules.RuleMatchedError as matched:
                await self._remind(matched.rule)
            except ModelError as error:
                logger().info("A request to a model failed (%s)", error.kind)
                is_untrimmed = not self._trimming.dropped_turns
                if error.kind == "overflow" and is_untrimmed and compact and await compact():
                    continue
                if self._trim_for(error) or self._chain.hand_over(error):
                    continue
                if await self._wait_to_retry(error, delays):
                    continue
                if not self._chain.fall_back(str(error)):
                    raise
                delays = list(RETRY_DELAYS)

    def _reset_trimming(self) -> None:
        self._trimming = _Trimming()

    async def _remind(self, rule: StreamRule) -> None:
        log = self._log
        log.note(f"The stream rule '{one_line(rule.name, 60)}' stopped the response. Asking again.")
        text = log.secrets.hide(prompt("stream_rule", name=rule.name, text=rule.text))
        log.chat.append(r.Reminder(*log.chat.next_node(), rule.name, text))
        await asyncio.sleep(stream_rules.RETRY_SECONDS)

    async def _wait_to_retry(self, error: ModelError, delays: list[float]) -> bool:
        """Use up the next of the delays. Returns False if trying again is not worthwhile."""
        if not error.is_temporary or not delays:
            return False
        seconds = delays[0] if error.retry_after is None else error.retry_after
        if seconds > _MAX_RETRY_DELAY:
            return False
        tries_used = 2 if error.kind == "silence" else 1  # A silence was a long wait already.
        del delays[:tries_used]
        self._log.note(f"Trying again in {seconds:.0f} s: {error}")
        self._emit(Activity(f"waiting to try again ({error.kind.replace('_', ' ')})", seconds))
        await asyncio.sleep(seconds)
        return True

    async def _attempt(
        self, model: Model, context: list[ContextPart], offered: list[Tool], tools: ToolSet
    ) -> r.Replied:
        if not provider.is_loaded():
            self._emit(Activity("loading the model library"))
            await provider.load()
        request, from_archive = await self._build_request(model, context, offered)
        self._replies_with_reasoning = request.replies_with_reasoning
        if from_archive and model.is_remote:
            self.sent_archive_text = True
        self._emit(Activity(f"asking {model.name}", waits_for="model"))

        limits = provider.Limits(
            silence=self.models.silence,
            max_output_tokens=self.models.max_output_tokens,
            reasoning_effort=self._reasoning_effort,
            context_tokens=provider.context_tokens(self.models),
        )
        writer = ReplyWriter(
            self._log, lambda: self._start_reply(model.name, model.destination, from_archive)
        )

        def on_text(text: str, is_thinking: bool) -> None:
            writer.on_text(text, is_thinking)
            self._rules.on_text(text, is_thinking)

        self._rules.begin_response()
        started = time.monotonic()
        outcome = "stopped"
        usage = Usage()
        try:
            response = await provider.stream(
                model, request.messages, request.tools, limits, on_text, self._rules.on_arguments
            )
            outcome = "ok"
            usage = response.usage
            ms = int(1000 * (time.monotonic() - started))
            usage.request = RequestSummary(len(request.messages), len(request.tools), ms)
            if response.refusal:
                reason = one_line(response.refusal, 500)
                raise ModelError("declined", f"{model.name} refused to answer: {reason}")
            self._rules.on_end()
            if self._trimming.refused_pictures:
                self._history.models_without_vision.add(model.name)
            return writer.finish(response, tools.by_name(), request.digest)
        except stream_rules.RuleMatchedError:
            writer.discard()
            raise
        except ModelError as error:
            outcome = error.kind
            writer.discard()
            raise
        finally:
            writer.flush()
            self._record_usage(model, outcome, time.monotonic() - started, usage)

    async def _build_request(
        self, model: Model, context: list[ContextPart], tools: list[Tool]
    ) -> tuple[ModelRequest, bool]:
        """Return the request, and whether it holds archive text. Consent is checked each time."""
        turns = self._turns_to_send()
        marked_boxes = read_marks(self._log.chat.document).boxes
        needs_archive_text = (
            holds_archive_text(turns)
            or any(tool.comes_from(marked_boxes) for tool in tools)
            or any(part.from_archive and not part.optional for part in context)
        )
        disclosure = await self._consent.disclosure(model, needs_archive_text)
        disclosure = self._history.reuse_redactions(disclosure)
        if not disclosure.allows_archive_text:
            context = [part for part in context if not (part.from_archive and part.optional)]
            tools = [tool for tool in tools if not tool.comes_from(marked_boxes)]
        options = HistoryOptions(
            disclosure=disclosure,
            tool_names=frozenset(tool.wire_name for tool in tools),
            max_result_chars=self._trimming.max_result_chars or self.max_result_chars,
        )

        numbers = number_pictures(self._log.tree.path_to(self._log.tree.head))

        def assemble() -> tuple[ModelRequest, PlacedPictures]:
            parts = [
                part._replace(text=disclosure.text(part.text, part.from_archive))
                for part in context
            ]
            messages = self._history.messages(turns, join_parts(parts, stable=False), options)
            placed = self._place_pictures(model, messages, numbers)
            request = assemble_request(
                model,
                instructions=join_parts(parts, stable=True),
                tools=[disclosure.declaration(tool.declaration) for tool in tools],
                turns=repair_pairing(placed.turns, renumber=self._trimming.renumbers_calls),
                disclosure=disclosure,
                rejected_reasoning=self._history.rejected_reasoning,
            )
            return request, placed

        # Redacting a long history for the first time takes seconds.
        is_redacted = model.is_remote or disclosure.layers
        secrets = self._log.chat_secrets
        request, placed = await secrets.in_thread(assemble) if is_redacted else assemble()
        self._sent_pictures = placed.sent > 0
        self._announce_dropped_pictures(placed.dropped)
        has_archive_text = needs_archive_text or any(part.from_archive for part in context)
        return request, has_archive_text and disclosure.allows_archive_text

    def _place_pictures(
        self, model: Model, turns: Turns, numbers: dict[str, int]
    ) -> PlacedPictures:
        if self._trimming.drops_pictures or provider.is_known_to_lack(model, "supports_vision"):
            limits = PictureLimits(total=0)
        elif model.name in self._history.models_without_vision:
            limits = PictureLimits(earlier=0)
        else:
            limits = PictureLimits(
                earlier=earlier_pictures_for(provider.context_tokens(self.models))
            )
        if self._labels_pictures:
            return self._history.pictures.place(turns, numbers, limits)
        return self._history.pictures.place_unlabelled(turns, limits)

    def _announce_dropped_pictures(self, dropped: int) -> None:
        if dropped > self._history.announced_drops:
            self._log.note(
                f"The model is not sent {format_count(dropped, 'picture')} of this chat."
            )
        self._history.announced_drops = dropped

    def _turns_to_send(self) -> list[list[LogEntry]]:
        tree = self._log.tree
        return sent_turns(tree.path_to(tree.head))[self._trimming.dropped_turns :]

    def _start_reply(
        self, model_name: str, destination: str = "", from_archive: bool | None = None
    ) -> str:
        """Add the reply's node to the log, and return its id."""
        if self._trimming.dropped_turns:
            dropped = format_count(self._trimming.dropped_turns, "old turn")
            first_kept = self._turns_to_send()[0][0].step.id
            self._log.note(f"The context overflowed, so {dropped} will be left out.", first_kept)
            self._trimming.dropped_turns = 0
        reply = r.Reply(*self._log.chat.next_node(), model_name, destination, from_archive)
        self._log.chat.append(reply)
        return reply.id

    def _record_usage(self, model: Model, outcome: str, seconds: float, usage: Usage) -> None:
        record = ledger.UsageRecord(
            time=time.time(),
            chat=self._log.tree.info().id,
            model=model.name,
            outcome=outcome,
            seconds=round(seconds, 3),
            input=usage.input,
            output=usage.output,
            cache_read=usage.cache_read,
            cache_write=usage.cache_write,
            cost=usage.cost if usage.cost or provider.has_price(model) else None,
        )
        ledger.append(self._ledger_folder, record)
        self.usage += ModelUsage(
            input=usage.input + usage.cache_write,
            output=usage.output,
            cached=usage.cache_read,
            cost=usage.cost,
            left_machine=model.is_remote,
        )

    def _trim_for(self, error: ModelError) -> bool:
        """Leave out what the error may be about. Returns False if there is nothing to leave out."""
        if error.kind == "overflow":
            return self._shorten_history()
        if error.kind != "refused":
            return False
        if self._replies_with_reasoning and _MENTIONS_REASONING.search(error.reason):
            self._history.rejected_reasoning.update(self._replies_with_reasoning)
            self._log.note(f"Trying again without the earlier thinking: {error}")
            return True
        if is_about_pairing(error) and not self._trimming.renumbers_calls:
            self._trimming.renumbers_calls = True
            self._log.note(f"Trying again with the calls and their results paired anew: {error}")
            return True
        if self._sent_pictures:
            self._trimming.drops_pictures = True
            self._trimming.refused_pictures = True
            self._log.note(f"Trying again without pictures: {error}")
            return True
        return False

    def _shorten_history(self) -> bool:
        """Drop the older half of the turns. If only one is left, cut its results."""
        turns = self._turns_to_send()
        trimming = self._trimming
        if len(turns) > 1:
            trimming.dropped_turns += len(turns) // 2
            return True
        results = [result for entry in turns[0] for result in entry.results.values()]
        longest = max((len(result.text) for result in results), default=0)
        if trimming.max_result_chars:
            longest = min(longest, trimming.max_result_chars)
        for limit in _RESULT_LIMITS:
            if limit < longest:
                trimming.max_result_chars = limit
                trimming.drops_pictures = True
                self._log.note(f"The context overflowed, so results are cut to {limit} characters.")
                return True
        return False
