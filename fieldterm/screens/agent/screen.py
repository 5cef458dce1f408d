"""The screen for a chat with the agent. Each box has its own chat, and so has the document."""

import os
from contextlib import suppress
from typing import ClassVar, cast

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Static

from fieldterm.agent.attachments.mentions import files_to_attach
from fieldterm.agent.checkout.location import scope_after
from fieldterm.agent.decisions import APPROVING, Decision, parse_decision
from fieldterm.agent.providers.models import SCRIPTED, Models, choose_models
from fieldterm.agent.secret_answer import SecretAnswer
from fieldterm.agent.types import AgentStatus, Approval, Permissions, TurnResult
from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.demo.tour import Tour
from fieldterm.engine import protocol
from fieldterm.errors import FieldtermError
from fieldterm.lenses.as_chat import with_counts
from fieldterm.screens.agent.boxes_pane import BoxesPane
from fieldterm.screens.agent.chat_panel import Card, ChatPanel
from fieldterm.screens.agent.child_screen import open_child
from fieldterm.screens.agent.format import KEEP_EDITS, build_card, status_bar
from fieldterm.screens.agent.header import checkout_label, model_and_usage
from fieldterm.screens.agent.live_chat import MODEL_COMMAND, LiveChat
from fieldterm.screens.agent.message_history import MessageHistory
from fieldterm.screens.agent.message_input import MessageInput
from fieldterm.screens.agent.model_setup import ModelSetup
from fieldterm.screens.agent.panes import ChatPanes
from fieldterm.screens.agent.secret_dialog import SecretDialog
from fieldterm.screens.agent.session_tree import SessionTree
from fieldterm.screens.agent.summary_lens import save_summary_lens
from fieldterm.screens.agent.voice_control import VoiceControl
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.saved_state.model import AppState, Location, UnsentMessage
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.typeahead import TypeaheadGuard
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar, document_title
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.transcript import Transcript

_HOW_TO_ANSWER = "Type y, n or a number. Other words refuse, and tell the agent why."


class AgentChatScreen(BaseScreen[None]):
    ABOUT = (
        "The agent reads, edits and runs the document's boxes, and asks before it runs code. In"
        " a git checkout it also edits files and runs commands; /repo chooses another. A"
        " message that you send while it works reaches it at its next step. Rewinding loses"
        " nothing, because the later turns stay as a branch. /help lists the commands."
    )
    CSS_PATH = "screen.tcss"
    IN_WORKSPACE = True
    AUTO_FOCUS = "#message"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("escape", "agent.escape", "Stop the turn; or else go back", "back"),
        key("tab", "agent.next_pane", "Complete a command, or go to the next pane", "history"),
        key("f5", "agent.tree", "Show or hide the tree of branches and sub-agents", "tree"),
        key("r,e", "agent.rewind", "Rewind to before this request, to edit and resend", "rewind"),
        key("enter,space", "agent.open", "Fold or unfold; open a branch, sub-agent or box", "open"),
        key("O", "agent.origin", "Open the chat that this branch continues"),
        key("z", "agent.zoom", "Zoom into what the summary at or above the cursor cites", "zoom"),
        key("T", "agent.trajectory", "Show this branch step by step, with times and costs"),
        key("i", "agent.write", "Go to the message field"),
        key("f3", "agent.model", "Choose the provider and the models", "model"),
        key("ctrl+o", "agent.boxes", "Go to the boxes, and let the turn go on"),
        key("number_sign,f8", "agent.addresses", "Show or hide the addresses of blocks"),
    ]

    def __init__(self, box: str) -> None:
        super().__init__()
        self.live = LiveChat(self.services.engine, box)
        self.tour = Tour() if self.services.is_demo else None
        self.pending_message = ""
        """A message to send when the screen is next shown."""
        self.transcript = Transcript(self.services.own_image_reader, id="transcript")
        self.transcript.shows_addresses = False
        self.branches = SessionTree(self.live, id="tree")
        self.boxes = BoxesPane(box, show_pictures=self.services.settings.images, id="boxes-pane")
        self.panes = ChatPanes(self.transcript, self.branches, self.boxes)
        self.panel = ChatPanel(id="panel")
        self.input = MessageInput(
            send=self._submit, move_line=self._move_line, move_page=self._move_page, id="message"
        )
        self.voice = VoiceControl(
            self, self.live, self._run_spoken_turn, self._add_spoken_draft, self._update_layout
        )
        self._command_result: TurnResult | None = None
        """The result of the last slash command, while the panel shows it."""
        self._history = MessageHistory()
        self._follows_end = True
        self._auto_opened_addresses: set[str] = set()
        self._guard = TypeaheadGuard(self, on_ready=self._update_layout)
        self._shown_approval_id = ""
        self._secret_approval_id = ""
        self._is_draft_dictated = False

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self.panes
        yield self.panel
        yield Bar(self._status_bar, id="status", shaded=False)
        yield Horizontal(Static("›", id="prompt"), self.input, id="message-row")
        yield self.voice.panel
        yield KeyBar(self.key_hint_for)

    @property
    def _is_on_child(self) -> bool:
        return self.focused is self.branches and self.branches.selected_child is not None

    def location(self) -> Location:
        return Location("chat", self.live.box)

    def remember(self, state: AppState) -> None:
        if text := self.input.text:
            state.messages[self.live.box] = UnsentMessage(text, self.input.cursor_location)
        else:
            state.messages.pop(self.live.box, None)

    # Events

    def on_mount(self) -> None:
        if unsent := self.services.app_state.messages.get(self.live.box):
            self.input.set_text(unsent.text)
            self.input.move_cursor(self.input.clamp_visitable(unsent.cursor))
        self.services.engine_events.subscribe(self, self._on_engine_event)
        self._clock_timer = self.set_interval(1, self._on_clock_tick, pause=True)
        self._update_layout()

    def on_screen_resume(self) -> None:
        if self._shown_approval_id:  # A waiting approval gets its reading time again.
            self._guard.question_shown()
        if message := self.pending_message:
            self.pending_message = ""
            self._send(message)
        preload_model = bool(self.services.settings.model) and not self.tour
        self.start_worker(lambda: self._update_chat(preload_model))
        self.start_worker(self.boxes.load)

    def on_screen_suspend(self) -> None:
        if not isinstance(self.app.screen, SecretDialog):
            self.voice.screen_hidden()

    def _on_clock_tick(self) -> None:
        self.redraw_bars()
        self.voice.tick()

    def on_resize(self) -> None:
        self._update_layout()

    def on_descendant_focus(self) -> None:
        self._update_layout()

    def on_text_area_changed(self) -> None:
        self.voice.draft_changed()
        self._update_layout()

    def dictation_changed(self) -> None:
        self.voice.draft_changed()
        self._update_layout()

    def on_boxes_pane_changed(self) -> None:
        self.transcript.names = {box.id: box.name for box in self.boxes.boxes.by_id.values()}
        self.transcript.redraw()
        self._update_layout()

    def on_transcript_layout_changed(self) -> None:
        self._scroll_if_following()

    def on_cursor_canvas_moved(self, event: CursorCanvas.Moved) -> None:
        transcript = self.transcript
        row = self.branches.selected
        if event.widget is self.branches and row:
            transcript.show(self.live.chat, self.live.chat.tip_through(row.node.id))
            if row.block:
                transcript.reveal(row.block.address, unfold=False)
        if event.widget in (transcript, self.branches):
            self._follows_end = False
            self.branches.follow(transcript, move_cursor=event.widget is transcript)
        if event.widget is self.branches:
            self._update_layout()  # A sub-agent's row has keys of its own.

    def _on_engine_event(self, event: protocol.Event | None) -> None:
        if event is None:  # The engine has gone, and any turn with it.
            self.live.status = AgentStatus()
            self.voice.chat_updated()
            self._update_layout()
            return
        has_changed = isinstance(event, protocol.ChatChanged) and self.live.key in event.chats
        # The box that the agent waits behind is part of its status.
        may_wait = isinstance(event, protocol.BoxesChanged) and self.live.status.activity
        if (has_changed or may_wait) and self.is_current:
            self.start_worker(self._update_chat_if_connected)

    # Actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "model":
            return not self.tour
        if action == "tree":
            return bool(self.live.chat.nodes)
        if action in ("rewind", "origin", "trajectory"):
            return self.focused in (self.transcript, self.branches) and not self._is_on_child
        if action == "zoom":
            return self.focused is self.transcript and self.live.tree.has_summaries
        if action == "open":
            return self.focused in (self.transcript, self.branches, self.boxes.boxes)
        if action == "write":
            return self.focused is not self.input
        return True

    def converse(self) -> None:
        if self.services.settings.model or self.tour:
            self.voice.toggle()
        else:
            self.action_model()

    def handle_talk_key(self) -> bool:
        return self.voice.handle_talk_key()

    def action_escape(self) -> None:
        if self.voice.handle_escape():
            return
        engine = self.services.engine
        if self._is_on_child:
            self.action_write()  # One Escape too many after watching must not stop the turn.
        elif self.live.status.activity and not engine.read_only:
            self.start_worker(lambda: engine.call(protocol.StopTurn(self.live.box)))
        elif self.focused is not self.input:
            self.action_write()
        elif self._command_result:
            self._command_result = None
            self._update_layout()
        else:
            self.app.pop_screen()

    def action_next_pane(self) -> None:
        commands = list(self.live.commands_starting_with(self.input.text))
        if self.focused is self.input and len(commands) == 1:
            self.input.set_text(f"{commands[0]} ")
        elif self.focused is self.input and commands:
            self.input.set_text(os.path.commonprefix(commands))  # noqa: RUF071 (not paths)
        elif pane := self.panes.next_pane(self.focused, self.is_narrow)[0]:
            self._focus_pane(pane)
        else:
            self.action_write()

    def action_tree(self) -> None:
        if self.branches.display:
            self.panes.keeps_tree = False
            self.action_write()
        else:
            self.panes.keeps_tree = not self.is_narrow
            self._focus_pane(self.branches)
            if working := self.live.working_children:
                self._follows_end = False
                self.branches.select_child(working[0])
                self._update_layout()

    def action_boxes(self) -> None:
        self.app.navigator.open_boxes()

    def action_addresses(self) -> None:
        self.transcript.shows_addresses = not self.transcript.shows_addresses
        self.transcript.redraw()

    def action_write(self) -> None:
        self._follows_end = True
        self._show_branch()
        self._focus_pane(self.input)

    def action_open(self) -> None:
        if self.focused is self.transcript:
            self._follows_end = False
            self.transcript.toggle_fold()
        elif self.focused is self.boxes.boxes and (box := self.boxes.box):
            self.app.navigator.open_boxes(box.id)
        elif child := self.branches.selected_child:
            open_child(self.app, self.live.box, child)
        elif row := self.branches.selected:
            self.action_write()
            self._send(f"/branch {self.live.branch_number(row.node.id)}")

    def action_rewind(self) -> None:
        address = self.transcript.address
        if address is None:
            return
        if number := self.live.request_number(node_of(address)):
            self.action_write()
            self._send(f"/rewind {number}")
        else:
            self.app.show_message("That is on another branch. Switch to it first, in the tree.")

    def action_origin(self) -> None:
        branch = self.transcript.rows.blocks
        self.start_worker(lambda: self.app.navigator.open_origin(branch))

    def action_trajectory(self) -> None:
        transcript = self.transcript

        async def open_and_go_to_choice() -> None:
            shown = self.live.chat, transcript.tip, transcript.address
            if address := await self.app.navigator.open_trajectory(*shown):
                await self._update_chat()
                self._follows_end = False
                transcript.reveal(address)
                self._focus_pane(transcript)

        if transcript.chat:
            self.start_worker(open_and_go_to_choice)

    def action_zoom(self) -> None:
        nodes = self.live.tree.nodes()
        info = self.live.chat.info
        chat = Chat(replace(with_counts(info, nodes), head=info.head), nodes)
        summary = self.live.tree.latest_summary(node_of(self.transcript.address or "") or None)
        if summary is None:
            self.app.show_message("There is no summary at or above the cursor.")
            return

        async def open_lens() -> None:
            library = self.services.library
            name = await self.app.run_in_thread(save_summary_lens, library, chat, summary)
            await self.app.navigator.open_lens(name, loaded_chat=chat)

        self.start_worker(open_lens)

    def action_model(self) -> None:
        self.app.push_screen(ModelSetup())

    def _move_line(self, direction: int) -> None:
        typed = self.input.text
        if self.panel.choices.items and not typed:
            self.panel.choices.move_one_step(direction)
        elif not self.live.status.approval:  # An old "yes" must not become its answer.
            text = self._history.step(direction, typed, self.live.tree)
            if text is not None:
                self.input.set_text(text)

    def _move_page(self, direction: int) -> None:
        if self.panel.can_scroll_text:
            self.panel.scroll_text(direction, by_page=True)
        else:
            self._scroll_transcript(direction * self.transcript.page_height)

    def _scroll_transcript(self, lines: int) -> None:
        transcript = self.transcript
        transcript.move_by_lines(lines)
        self._follows_end = lines > 0 and transcript.cursor >= len(transcript.rows) - 1
        transcript.redraw()

    # Sending

    def _submit(self) -> None:
        """Handle Enter: send the typed text, answer an approval, or take the selected choice."""
        if self.app.is_dictating:
            self.app.finish_dictation(self.input, self._submit)
            return
        if self.voice.handle_enter():
            return
        # In a burst of keys, Enter is handled before the message that the text has changed.
        self._update_layout()
        text = self.input.text.strip()
        approval = self.live.status.approval
        choice = self.panel.choices.selected
        can_send = self.services.settings.model or self.tour or choice or text.startswith("/")
        self._history.record(text)
        if text == MODEL_COMMAND:
            self.input.set_text("")
            self.action_model()
        elif approval and not self.live.is_command(text):
            self._answer_approval(approval, text)
        elif not can_send:
            self.action_model()  # The message stays in its field meanwhile.
        elif text:
            self.input.set_text("")
            self._guard.restart()
            self._send(text, was_typed=True)
        elif choice and choice.value == KEEP_EDITS and self._command_result:
            self.input.set_text("" if self.tour else self._command_result.draft)
            self._command_result = None
            self._update_layout()
        elif choice:
            self._send(choice.value)

    def _answer_approval(self, approval: Approval, text: str) -> None:
        """Answer with the typed text, or else with the selected choice.

        Text that is not a plain yes or no refuses, and goes to the agent as the reason. If the
        user began that text before the question appeared, it is only a message.
        """
        choice = self.panel.choices.selected
        decision = cast(Decision, choice.value) if choice and not text else parse_decision(text)
        needs_a_key = approval.is_critical or decision == "always"
        if decision in APPROVING and needs_a_key and self._is_draft_dictated:
            self.input.set_text("")
            self.app.show_message("Speech cannot approve this. Type your answer.")
            return
        if decision in APPROVING and not self._guard.accepts_yes():
            self._update_layout()
            return
        is_only_a_message = decision is None and self._guard.draft_predates_question
        self.input.set_text("")
        self._guard.restart()  # A second Enter must not approve a question that is still there.
        if decision is None:
            self._send(text, was_typed=True)
        if not is_only_a_message:
            request = protocol.Approve(approval.id, decision or "no", self.live.box)
            self.start_worker(lambda: self.services.engine.call(request))

    def _send(self, text: str, was_typed: bool = False) -> None:
        """Send a message or a slash command. Typed text goes back into the field if that fails."""
        # After a rewind, the rewound request is kept while the user decides about its edits.
        rewound_request = ""
        if self._command_result and text in self._command_result.choices:
            rewound_request = self._command_result.draft
        self._command_result = None
        self._follows_end = True
        self._update_layout()
        self.start_worker(lambda: self._run_turn(text, was_typed, rewound_request))

    async def _run_spoken_turn(self, text: str) -> TurnResult:
        self._command_result = None
        self._follows_end = True
        return await self._run_turn(text, was_typed=False, rewound_request="")

    def _add_spoken_draft(self, text: str) -> None:
        self.input.set_text(f"{self.input.text} {text}".lstrip())
        self._is_draft_dictated = True

    async def _run_turn(self, text: str, was_typed: bool, rewound_request: str) -> TurnResult:
        try:
            self.services.scope = scope_after(text, self.services.scope)
            permissions = Permissions(attended=True, scope=self.services.scope)
            # A choice is the model's text, which does not get to name the person's files.
            files = files_to_attach(text, permissions.scope) if was_typed else {}
            models = await self._models_for(text)
            request = protocol.Say(text, self.live.box, models, permissions, files)
            result = await self.services.engine.call(request)
        except FieldtermError as error:
            is_in_chat = isinstance(error, protocol.EngineGoneError) and any(
                block.text == text for block in self.live.chat.branch()
            )
            if was_typed and not is_in_chat and not self.input.text:
                self.input.set_text(text)
            raise
        if result.ending == "command":
            result.draft = result.draft or rewound_request
            self._show_command_result(result)
        if self.tour:
            self.tour.record_turn(text, result)
            self.services.index_events.publish(IndexEvent(changed=True))  # The demo has no indexer.
        if self.is_current:  # Reading a hidden chat would clear the mark that it has replied.
            await self._update_chat()
        return result

    def _show_command_result(self, result: TurnResult) -> None:
        self._command_result = result
        if self.live.status.approval:  # The panel is taken by the question.
            self.app.show_message(result.reply)
        if result.draft and not (result.choices or self.input.text or self.tour):
            self.input.set_text(result.draft)

    async def _models_for(self, text: str) -> Models:
        if self.tour:
            return self.tour.models(text)
        return await self.app.run_with_keys(choose_models, self.services.settings)

    # Keeping the screen up to date

    async def _update_chat_if_connected(self) -> None:
        with suppress(protocol.EngineGoneError):  # The title bar reports this.
            if self.services.engine.is_connected:
                await self._update_chat()

    async def _update_chat(self, preload_model: bool = False) -> None:
        scope = self.services.scope
        if await self.live.update(preload_model, scope.root if scope else ""):
            self.transcript.mail = self.live.mail
            self.branches.show_session()
            keeps_branch = self.focused is self.branches and not self.branches.selected_child
            self._show_branch(self.transcript.tip if keeps_branch else None)
        if await self.live.update_children():
            self.branches.show_session()
            self.branches.follow(self.transcript, move_cursor=False)
        if self.transcript.pending_label != self.live.pending_label:
            self.transcript.pending_label = self.live.pending_label
            self.transcript.redraw()
        self.voice.chat_updated()
        self._update_layout()

    def _show_branch(self, tip: str | None = None) -> None:
        """Show a branch. The last turn's rounds are unfolded once, so its calls can be watched."""
        chat = self.live.chat
        new_addresses = set(self.live.last_turn_addresses()) - self._auto_opened_addresses
        self._auto_opened_addresses |= new_addresses
        self.transcript.show(chat if tip or chat.head else None, tip, open_rounds=new_addresses)
        self._scroll_if_following()

    def _scroll_if_following(self) -> None:
        if self._follows_end:
            self.transcript.move_to_end()
            self.transcript.redraw()
        self.branches.follow(self.transcript, move_cursor=self._follows_end)

    def _focus_pane(self, pane: Widget) -> None:
        for widget, is_visible in self.panes.visible_panes(pane, self.is_narrow).items():
            self.set_displayed(widget, is_visible)  # A hidden widget cannot take the focus.
        self.set_focus(pane)
        self._update_layout()

    def _update_layout(self) -> None:
        is_narrow = self.is_narrow
        self.set_class(is_narrow, "-narrow")
        for pane, is_visible in self.panes.visible_panes(self.focused, is_narrow).items():
            if pane.has_focus_within and not is_visible:
                self.set_focus(self.input)
            self.set_displayed(pane, is_visible)

        has_model = bool(self.services.settings.model)
        card = build_card(self.live, self._command_result, self.input.text, has_model, self.tour)
        self.panel.show(card)
        self._update_approval_guard(card.approval_id)
        self._ask_for_secret()
        self.key_hints = {
            "agent.escape": "stop"
            if self.live.status.activity and not self._is_on_child
            else "back",
            "agent.next_pane": "" if self._is_on_child else self._tab_hint(),
            "agent.tree": "hide tree" if self.branches.display else "tree",
            "agent.model": "" if has_model else "model",
            "message.send": self._enter_hint(card),
            **self.voice.key_hints,
        }
        status = self.live.status
        if (status.activity or status.awaiting) and not status.approval:
            self._clock_timer.resume()
        else:
            self._clock_timer.pause()
        self.refresh_bindings()
        self.redraw_bars()

    def _update_approval_guard(self, approval_id: str) -> None:
        choices = self.panel.choices
        has_draft = bool(self.input.text.strip()) or self.app.is_dictating
        self._guard.track_draft(has_draft)
        self._is_draft_dictated = has_draft and (self._is_draft_dictated or self.app.is_dictating)
        if approval_id and approval_id != self._shown_approval_id:
            self._guard.question_shown()
        self._shown_approval_id = approval_id
        if approval_id and self.app.is_dictating:
            # If no words are heard, Enter must not mean yes.
            choices.select([choice.value for choice in choices.items].index("no"))
        # The selected choice is highlighted only while Enter would take it.
        choices.looks_focused = not approval_id or (self._guard.is_ready and not has_draft)
        choices.redraw()
        self.input.placeholder = _HOW_TO_ANSWER if approval_id else ""

    def _ask_for_secret(self) -> None:
        approval = self.live.status.approval
        if not (approval and approval.secret and self.is_active):
            return

        def send(secret: SecretAnswer | None) -> None:
            decision: Decision = "once" if secret else "no"
            request = protocol.Approve(approval.id, decision, self.live.box, secret)
            self.start_worker(lambda: self.services.engine.call(request))

        if approval.id != self._secret_approval_id:
            self._secret_approval_id = approval.id
            self.app.push_screen(SecretDialog(approval.secret, approval.detail), send)

    def _tab_hint(self) -> str:
        if self.focused is self.input and self.live.commands_starting_with(self.input.text):
            return "complete"
        pane, name = self.panes.next_pane(self.focused, self.is_narrow)
        return "" if pane is None and self.focused is self.input else name

    def _enter_hint(self, card: Card) -> str:
        typed = self.input.text
        if not typed:
            return "choose" if card.choices else "send"
        is_answer = not (self._guard.draft_predates_question or self.live.is_command(typed))
        if card.approval_id and is_answer:
            return "approve" if parse_decision(typed) in APPROVING else "refuse"
        return "send"

    def _status_bar(self, theme: ThemeStyles) -> BarText:
        mode = self.services.settings.approval_mode
        return status_bar(self.live, self.app.key_label("agent.boxes", "ctrl+o"), theme, mode)

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        engine = self.services.engine
        subject = self.live.title or self.services.document_name
        left = document_title("chat", subject, engine.read_only, theme)
        if scope := self.services.scope:
            left.append(checkout_label(scope), theme.muted)
        if self.live.title and not engine.is_connected:
            left.append("  the engine has stopped; sending starts it", theme.warning)
        if self.tour:
            return left, Text(f"{SCRIPTED}: no model is called", theme.warning)
        settings = self.services.settings
        window = settings.context_tokens or self.live.context_window
        width = self.size.width - left.cell_len - 5
        return left, model_and_usage(settings.model, self.live.usage, window, width, theme)
