"""A live chat with the agent: a box's, or the document's."""

from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Static

from fieldterm.agent.decisions import APPROVING, parse_decision
from fieldterm.agent.providers.models import Models, choose_models
from fieldterm.agent.types import Approval, Decision, Permissions, TurnResult
from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.branches import tree_rows
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.demo.tour import Tour
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.screens.agent import format
from fieldterm.screens.agent.chat_panel import Card, ChatPanel
from fieldterm.screens.agent.live_chat import LiveChat
from fieldterm.screens.agent.message_input import MessageInput
from fieldterm.screens.agent.model_setup import ModelSetup
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.reader.screen import open_origin
from fieldterm.screens.typeahead import TypeaheadGuard
from fieldterm.screens.widgets.bars import Bar, KeyBar
from fieldterm.screens.widgets.branch_tree import BranchTree
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.transcript import Transcript


class AgentChatScreen(BaseScreen[None]):
    ABOUT = (
        "The agent reads, edits and runs the document's boxes, and asks before it runs code. What"
        " you type during a turn reaches it at its next round. Rewinding loses nothing: what came"
        " after stays as a branch. /help lists the commands."
    )
    CSS_PATH = "screen.tcss"
    IN_WORKSPACE = True
    AUTO_FOCUS = "#message"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("escape", "agent.escape", "Stop the turn; or else go back", "back"),
        key("tab", "agent.next_pane", "Complete a command, or go to the next pane", "history"),
        key("r,e", "agent.rewind", "Rewind to before this request, to edit and resend", "rewind"),
        key("enter,space", "agent.open", "Fold or unfold; in the tree, switch branch", "open"),
        key("O", "agent.origin", "Open the chat that this branch continues"),
        key("i", "agent.write", "Go to the message"),
        key("f3", "agent.model", "Choose the provider and the models", "model"),
    ]

    def __init__(self, box: str) -> None:
        super().__init__()
        self._box = box
        self.to_say = ""
        """Sent when the screen next comes into view."""
        self.transcript, self.branches = Transcript(id="transcript"), BranchTree(id="tree")
        self.panel = ChatPanel(id="panel")
        self.input = MessageInput(self._send, self._steer, id="message")
        self._notice: TurnResult | None = None
        self._at_the_end = True
        self._opened: set[str] = set()
        self._guard = TypeaheadGuard(self, self._arrange)
        self._approval_in_view = ""

    def compose(self) -> ComposeResult:
        self.live = LiveChat(self.app.engine, self._box)
        self.tour = Tour() if self.app.demo else None
        yield Bar(partial(format.title, self), id="title")
        yield Horizontal(self.transcript, self.branches, id="panes")
        yield self.panel
        yield Bar(partial(format.status, self.live), id="status", raised=False)
        yield Horizontal(Static("›", id="prompt"), self.input, id="writing")
        yield KeyBar()

    def on_mount(self) -> None:
        self.app.engine_event.subscribe(self, self._hear)
        self._clock = self.set_interval(1, self.redraw_bars, pause=True)
        self._arrange()

    def on_screen_resume(self) -> None:
        self._approval_in_view = ""
        if text := self.to_say:
            self.to_say = ""
            self._say(text)
        self.attempt(lambda: self._catch_up(warm=bool(self.app.settings.model) and not self.tour))

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self) -> None:
        self._arrange()

    def on_text_area_changed(self) -> None:
        self._arrange()

    def dictation_changed(self) -> None:
        self._arrange()

    def on_transcript_painted(self) -> None:
        self._keep_to_the_end()

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        transcript = self.transcript
        if event.widget is self.branches and (row := self.branches.selected):
            transcript.show(self.live.chat, self.live.chat.tip_through(row.node.id))
            if row.block:
                transcript.reveal(row.block.address, unfold=False)
        if event.widget in (transcript, self.branches):
            self._at_the_end = False
            self.branches.follow(transcript, move=event.widget is transcript)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "model":
            return not self.tour
        return action not in ("rewind", "open", "write", "origin") or self.focused is not self.input

    def action_escape(self) -> None:
        if self.live.status.activity and not self.app.engine.read_only:
            self.attempt(lambda: self.app.engine.call(p.StopTurn(self._box)))
        elif self.focused is not self.input:
            self.action_write()
        elif self._notice:
            self._notice = None
            self._arrange()
        else:
            self.app.pop_screen()

    def action_next_pane(self) -> None:
        if self.focused is self.input and (fitting := self.live.commands_from(self.input.text)):
            shared = takewhile(
                lambda pair: pair[0] == pair[1], zip(min(fitting), max(fitting), strict=False)
            )
            self.input.put("".join(letter for letter, _ in shared) + " " * (len(fitting) == 1))
        elif self.focused is self.branches or not self.live.chat.nodes:
            self.action_write()
        else:
            self._focus(self.transcript if self.focused is self.input else self.branches)

    def action_write(self) -> None:
        self._at_the_end = True
        self._show_chat()
        self._focus(self.input)

    def action_open(self) -> None:
        if self.focused is self.transcript:
            self._at_the_end = False
            self.transcript.toggle_fold()
        elif row := self.branches.selected:
            self.action_write()
            self._say(f"/branch {self.live.branch_number(row.node.id)}")

    def action_rewind(self) -> None:
        address = self.transcript.address
        if number := self.live.request_number(node_of(address or "")):
            self.action_write()
            self._say(f"/rewind {number}")
        elif address:
            self.app.tell("That is on another branch. Switch to it first, in the tree.")

    def action_origin(self) -> None:
        self.attempt(lambda: open_origin(self.app, self.transcript))

    def action_model(self) -> None:
        self.app.push_screen(ModelSetup())

    def _send(self) -> None:
        if self.is_dictating:
            self.app.dictating.finish_then(self.input, self._send)
            return
        self._arrange()  # In a burst of keys, this one is handled before the text's own message.
        text, approval = self.input.text.strip(), self.live.status.approval
        choice = self.panel.choices.selected
        needs_model = not (self.app.settings.model or self.tour or choice or text.startswith("/"))
        if text == "/model":
            self.input.put("")
            self.action_model()
        elif approval and not self.live.commands_from(text.partition(" ")[0]):
            self._answer(approval, text)
        elif needs_model:  # The message waits in its field.
            self.action_model()
        elif text:
            self.input.put("")
            self._guard.restart()
            self._say(text, typed=True)
        elif choice and choice.value == format.KEEP_EDITS and self._notice:
            self.input.put("" if self.tour else self._notice.draft)
            self._notice = None
            self._arrange()
        elif choice:
            self._say(choice.value)

    def _answer(self, approval: Approval, text: str) -> None:
        """Words that are no plain answer go to the agent, as the reason for refusing."""
        choice, guard = self.panel.choices.selected, self._guard
        decision = parse_decision(text) if text or not choice else cast(Decision, choice.value)
        if decision in APPROVING and not guard.accepts_yes():
            self._arrange()
            return
        is_earlier_message = decision is None and guard.draft_predates_question
        self.input.put("")
        guard.restart()  # A second Enter must not approve a question that is still there.
        if decision is None:
            self._say(text, typed=True)
        if not is_earlier_message:
            decided = p.Approve(approval.id, decision or "no", self._box)
            self.attempt(lambda: self.app.engine.call(decided))

    def _say(self, text: str, typed: bool = False) -> None:
        async def say() -> None:
            try:
                request = p.Say(text, self._box, self._models(text), Permissions(attended=True))
                report = await self.app.engine.call(request)
            except FieldtermError as error:
                said = (block.text for block in self.live.chat.branch())
                is_logged = isinstance(error, p.EngineGoneError) and text in said
                if typed and not (self.input.text or is_logged):
                    self.input.put(text)
                raise
            if report.ending == "command":
                report.draft = report.draft or draft
                self._notice = report
                if self.live.status.approval:  # The question has the panel.
                    self.app.tell(report.reply)
                if report.draft and not (report.choices or self.input.text or self.tour):
                    self.input.put(report.draft)
            if self.tour:
                self.tour.record_turn(text, report)
                self.app.indexed.publish(IndexEvent(changed=True))  # The demo has no watcher.
            await self._catch_up()

        draft = self._notice.draft if self._notice and text in self._notice.choices else ""
        self._notice, self._at_the_end = None, True
        self._arrange()
        self.attempt(say)

    def _models(self, text: str) -> Models:
        return self.tour.models(text) if self.tour else choose_models(self.app.settings)

    def _steer(self, direction: int, by_page: bool) -> None:
        panel, transcript = self.panel, self.transcript
        if panel.choices.items and not by_page:
            panel.choices.step(direction)
        elif not panel.scroll_words(direction, by_page):
            transcript.page(direction * (max(1, transcript.size.height - 2) if by_page else 1))
            self._at_the_end = direction > 0 and transcript.cursor >= len(transcript.rows) - 1
            transcript.redraw()

    def _hear(self, event: p.Event | None) -> None:
        if event is None:
            self.live.status.activity, self.live.status.approval = "", None
            self._arrange()
        elif isinstance(event, p.ChatChanged) and self.live.key in event.chats and self.is_current:
            self.attempt(self._follow)

    async def _follow(self) -> None:
        with suppress(p.EngineGoneError):  # The title says so.
            if self.app.engine.is_attached:
                await self._catch_up()

    async def _catch_up(self, warm: bool = False) -> None:
        if await self.live.catch_up(warm):
            self.branches.show_chat(self.live.chat, tree_rows(self.live.chat))
            self._show_chat(self.transcript.tip if self.focused is self.branches else None)
        self._arrange()

    def _show_chat(self, tip: str | None = None) -> None:
        """The last turn's rounds are open, so that its calls can be watched."""
        chat, fresh = self.live.chat, set(self.live.last_turn_addresses()) - self._opened
        self._opened |= fresh
        self.transcript.show(chat if tip or chat.head else None, tip, opened=fresh)
        self._keep_to_the_end()

    def _keep_to_the_end(self) -> None:
        if self._at_the_end:
            self.transcript.jump(to_end=True)
            self.transcript.redraw()
        self.branches.follow(self.transcript, move=self._at_the_end)

    def _focus(self, pane: Widget) -> None:
        pane.display = True
        self.set_focus(pane)
        self._arrange()

    def _arrange(self) -> None:
        in_tree, narrow = self.focused is self.branches, self.is_narrow
        self.set_class(narrow, "-narrow")
        self.set_shown(self.transcript, not (narrow and in_tree))
        self.set_shown(self.branches, in_tree or (not narrow and bool(self.live.chat.nodes)))
        escape = "stop" if self.live.status.activity else "back"
        pane = "message" if in_tree else "tree" if self.focused is self.transcript else "history"
        card, typed = self._card(), self.input.text
        if self.focused is self.input and self.live.commands_from(typed):
            pane = "complete"
        self.panel.show(card)
        self._watch_approval(card.approval)
        enter = "choose" if card.choices and not typed else "send"
        if card.approval and typed and not self._guard.draft_predates_question:
            enter = "approve" if parse_decision(typed) in APPROVING else "refuse"
        if card.approval and self.live.commands_from(typed.partition(" ")[0]):
            enter = "send"
        self.hints = {"agent.escape": escape, "agent.next_pane": pane, "message.send": enter}
        (self._clock.resume if self.live.status.until else self._clock.pause)()
        self.refresh_bindings()
        self.redraw_bars()

    def _watch_approval(self, approval: str) -> None:
        """The cursor among the choices is lit only while Enter would take its choice."""
        guard, choices = self._guard, self.panel.choices
        has_draft = bool(self.input.text.strip()) or self.is_dictating
        guard.note_draft(has_draft)
        if approval and approval != self._approval_in_view:
            guard.question_shown()
        self._approval_in_view = approval
        if approval and self.is_dictating:  # If no words come of it, Enter must not mean yes.
            choices.select(format.REFUSAL_INDEX)
        choices.steered = not approval or (guard.is_ready and not has_draft)
        choices.redraw()
        self.input.placeholder = format.HOW_TO_ANSWER if approval else ""

    def _card(self) -> Card:
        has_model = bool(self.app.settings.model)
        return format.card(self.live, self._notice, self.input.text, has_model, self.tour)
