"""One turn: a request, then rounds of the model and its tools, until one of them ends it."""

import asyncio
import time
import traceback
from typing import TYPE_CHECKING

import msgspec

from fieldterm.agent.providers.client import Asking
from fieldterm.agent.providers.failures import ModelError
from fieldterm.agent.providers.models import Models
from fieldterm.agent.templates import Part, joined
from fieldterm.agent.tools.chat_tools import PAGE_CHARS, page_of
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, succeeded, wire_name
from fieldterm.agent.tools.dispatcher import dispatch
from fieldterm.agent.types import CallSummary, Permissions, TurnResult
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import format_count
from fieldterm.errors import FieldtermError, describe
from fieldterm.lenses.record import ModelUsage
from fieldterm.settings import load_settings

if TYPE_CHECKING:
    from fieldterm.agent.conversation import Conversation

MOST_ROUNDS = 64


class Turn:
    def __init__(
        self, conversation: "Conversation", models: Models, permissions: Permissions
    ) -> None:
        self._conversation, self.models, self.permissions = conversation, models, permissions
        self.host, self.log, self.states = conversation.host, conversation.log, conversation.states
        self.approvals, self.history = conversation.approvals, conversation.history
        self.tools, self.show = conversation.tools, conversation.show
        self.player = conversation.player_for(models.script)
        settings = load_settings()
        self.ask_before: list[str] = list(settings.ask_before)
        self.trusted_places = settings.allow_remote
        self.parts: list[Part] = []
        self.results: dict[str, JsonObject] = {}
        """Each tool's latest."""
        self.question: tuple[str, list[str]] | None = None
        self.awaited: r.Await | None = None
        self.has_pictures = self.sent_archive_text = self._is_finished = False
        self._report = TurnResult(self.log.tree.info().id, "", model=models.label)
        self._warned: dict[str, bool] = {}
        """Whether each warning is in the log yet."""
        self._seen_states: set[str] = set()
        self._offered: list[Tool] | None = None

    async def run(self, request: r.Request | r.Wake) -> TurnResult:
        """Cancelling stops the turn, which still ends in good order and returns its report."""
        report = self._report
        with self.log.held():
            self.show("starting")
            self.log.append(request, sync=True)
            try:
                ending = await self._rounds(request)
            except asyncio.CancelledError:
                if task := asyncio.current_task():
                    task.uncancel()
                ending, report.problem = self._conversation.stopping, "The turn was stopped."
            except Exception as error:
                if not isinstance(error, FieldtermError | OSError):
                    traceback.print_tb(error.__traceback__)
                report.error_kind = getattr(error, "error_kind", "")
                words = f"No answer: {error}" if isinstance(error, ModelError) else describe(error)
                ending, report.problem = "failed", self.host.secrets.hide(words)
            await self._end(ending)
        path = self.log.tree.path_to(self.log.tree.head)
        last = next(entry.node for entry in reversed(path) if entry.node.blocks)
        report.left_machine = self.sent_archive_text
        report.ending, report.span = ending, f"{request.id}.b0..{last.id}.b{len(last.blocks) - 1}"
        return report

    @property
    def secrets(self) -> frozenset[str]:
        """The values that are known to be secret, here or to the client."""
        return frozenset([*self.host.secrets.values, *self.models.secrets])

    def redactor(self) -> Redactor:
        """For text that is about to be cut: half a secret cannot be recognised later."""
        return Redactor(self.secrets)

    def spent(self, spend: ModelUsage) -> None:
        self._conversation.spend += spend

    def note(self, text: str, keep_from: str = "") -> None:
        self.log.append(
            r.Note(*self.log.destination(), "status", self.host.secrets.hide(text), keep_from)
        )

    def warn(self, text: str) -> None:
        """Once in a turn, however often it happens."""
        self._warned.setdefault(self.host.secrets.hide(text), False)

    async def save_new_states(self) -> None:
        """A box that has just run must be seen before its first call, to be rewound past it."""
        if new := self.states.names().keys() - self._seen_states:
            self._seen_states |= new
            self._save(await self.states.capture(self.warn, new))

    async def _rounds(self, request: r.Step) -> r.Ending:
        report, tree, asking = self._report, self.log.tree, Asking(self)
        self._seen_states = set(self.states.names())
        self.log.append(r.Saved(request.id, await self.states.capture(self.warn), before=True))
        self.parts = await self._conversation.parts(self.warn)
        while report.rounds < max(1, min(self.permissions.rounds, MOST_ROUNDS)):
            self._write_warnings()
            if tree.waiting and report.rounds:
                self.log.append(r.Steer(*self.log.destination(), "\n\n".join(tree.waiting)))
                self._conversation.delivered()
            replied = await asking.respond(self._offer_tools())
            report.rounds += 1
            report.cut_short = replied.cut_short
            node = tree.entries[replied.node].node
            report.reply = "".join(block.body for block in node.blocks if block.kind == "reply")
            if not replied.calls:
                if not (report.reply.strip() or self.player):
                    self.warn("The model's reply was empty.")
                return "done"
            for call in replied.calls:
                await self._call(replied.node, call)
            if self._is_finished:
                return "done"
            if self.awaited:
                jobs = self.awaited.jobs
                report.reply = f"Waiting for {', '.join(jobs)}. No model is called meanwhile."
                return "awaiting"
            if self.question:
                asked, report.choices = self.question
                report.reply = "\n".join(
                    [asked, *(f"{n}. {c}" for n, c in enumerate(report.choices, 1))]
                )
                return "asked"
        report.problem = (
            f"Stopped at the cap of {format_count(report.rounds, 'round')}. Say so to go on."
        )
        return "capped"

    def _offer_tools(self) -> list[Tool]:
        tools = self._conversation.offered_tools()
        declarations = [tool.declaration for tool in tools]
        if list(map(id, tools)) != list(map(id, self._offered or ())):
            self._offered, store = tools, self.host.store_blob
            stable, by_turn = (store(joined(self.parts, s).encode(), ".md") for s in (True, False))
            blobs = stable, by_turn, store(msgspec.json.encode(declarations), ".json")
            boxes = dict(tool.giver for tool in self.tools().values() if tool.giver)
            self.log.append(r.Setup(self.log.tree.head or "", self.models.label, *blobs, boxes))
        return tools

    async def _call(self, node: str, call: r.ToolCall) -> None:
        use = ToolContext(
            self, node, call.id, from_archive=self.log.tree.entries[node].from_archive
        )
        started = time.monotonic()
        waited = self.approvals.seconds_waited
        result: JsonObject = {"error": True, "message": "Not run: an earlier call ended the turn."}
        try:
            if not (self.question or self.awaited):
                self._conversation.is_calling = True
                self.show(f"calling {call.tool}")
                result = {"error": True, "message": "Stopped. It may have done part of its work."}
                result = await dispatch(use, call.tool, call.arguments)
        finally:
            self._conversation.is_calling = False
            seconds = time.monotonic() - started - (self.approvals.seconds_waited - waited)
            self._write_result(use, call, result, int(1000 * seconds))
        self._save(await self.states.capture(self.warn, only=()))

    def _write_result(
        self, use: ToolContext, call: r.ToolCall, result: JsonObject, ms: int
    ) -> None:
        ok, text, whole = succeeded(result), msgspec.json.encode(result).decode(), ""
        can_page = "read_result" in self.tools() and call.tool != "read_result"
        if len(text) > PAGE_CHARS + 1000 and can_page:
            whole = self.host.store_blob(text.encode(), ".json")
            text = msgspec.json.encode({"success": ok, **page_of(use, text, whole, 1)}).decode()
        changed = tuple(dict.fromkeys(use.changed))
        images = [self.host.store_blob(picture, ".png") for picture in use.pictures]
        about = images, whole, use.edits, changed, use.from_archive
        self.log.append(r.Result(use.node, call.id, ok, text, ms, *about))
        self.results[wire_name(call.tool)] = result
        self.has_pictures |= bool(images)
        self._is_finished |= use.ends_turn
        tool = self.log.tree.entries[use.node].calls[call.id].tool
        nested = [CallSummary(made.name, not made.failed) for made in tool.calls] if tool else []
        self._report.tool_calls.append(CallSummary(call.tool, ok, nested))

    def _save(self, states: r.States) -> None:
        tree = self.log.tree
        if new := {
            key: digest for key, digest in states.items() if tree.latest_states.get(key) != digest
        }:
            self.log.append_regardless(r.Saved(tree.head or "", new))

    def _write_warnings(self) -> None:
        for text in [text for text, written in self._warned.items() if not written]:
            self._warned[text] = True
            self.log.append_regardless(r.Note(*self.log.destination(), "failure", text))

    async def _end(self, ending: r.Ending) -> None:
        report, log = self._report, self.log
        self._conversation.is_ending = True
        try:
            self._save(await self.states.capture(self.warn))
        except OSError as error:
            self.warn(f"The states were not saved: {describe(error)}")
        self._write_warnings()
        if ending == "asked":
            log.append_regardless(r.Note(*log.destination(), "reply", report.reply))
        elif ending == "awaiting" and self.awaited:
            log.append_regardless(r.Note(*log.destination(), "status", report.reply), self.awaited)
        elif ending in ("failed", "capped"):
            # Else each later turn would overflow too, and drop every turn before this one.
            never_fitted = report.error_kind == "overflow" and not report.rounds
            note = r.Note(*log.destination(), "failure", report.problem, leave_out=never_fitted)
            log.append_regardless(note)
        log.append_regardless(*log.tree.closing_records(ending, report.choices))
