"""The screen on which one sub-agent is watched and steered."""

from contextlib import suppress
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widgets import Static

from fieldterm.agent.children.labels import request_as_mail, state_label, usage_label
from fieldterm.agent.children.model import ChildInfo
from fieldterm.chatlog.sources.own.records import Mail
from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol
from fieldterm.errors import FieldtermError
from fieldterm.screens.agent.child_actions import ask_and_cancel, can_cancel
from fieldterm.screens.agent.live_chat import LiveChat
from fieldterm.screens.agent.message_input import MessageInput
from fieldterm.screens.agent.session_tree import state_style
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar
from fieldterm.screens.widgets.transcript import Transcript


def open_child(app: BaseApp, parent_box: str, child: ChildInfo) -> None:
    if child.key:
        app.push_screen(ChildScreen(parent_box, child))
    else:
        problem = f" It {state_label(child)}" if child.state == "failed" else ""
        app.show_message(f"Another program runs this sub-agent, so it has no chat here.{problem}")


class ChildScreen(BaseScreen[None]):
    ABOUT = (
        "This is a sub-agent's own chat. A message reaches it at its next step, or wakes it if it"
        " has ended. Going back leaves it working. It asks for approvals in its parent's chat."
    )
    CSS_PATH = "child_screen.tcss"
    IN_WORKSPACE = True
    AUTO_FOCUS = "#message"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("escape", "screen.back", "Go back, and let the sub-agent work", "back"),
        key("tab", "child.switch_pane", "Switch between transcript and message", "transcript"),
        key("ctrl+g", "child.cancel", "Cancel the sub-agent", "cancel", priority=True),
        key("enter,space", "child.fold", "Fold or unfold", "unfold"),
    ]

    def __init__(self, parent_box: str, child: ChildInfo) -> None:
        super().__init__()
        self.child = child
        self.live = LiveChat(self.services.engine, child.key)
        self.transcript = Transcript(self.services.image_reader, id="transcript")
        self.transcript.shows_addresses = False
        self.input = MessageInput(
            send=self._steer, move_line=self._scroll, move_page=self._scroll_page, id="message"
        )
        self.input.placeholder = "Steer this sub-agent"
        self._parent_box = parent_box
        self._queued = ""
        """The latest message sent from here, until the sub-agent has read it."""
        self._follows_end = True
        self._opened_addresses: set[str] = set()
        self._refresher = Refresher(self, self._update)

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self.transcript
        yield Bar(self._status_bar, id="status", shaded=False)
        yield Horizontal(Static("›", id="prompt"), self.input, id="message-row")
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.services.engine_events.subscribe(self, self._on_engine_event)
        self._clock_timer = self.set_interval(1, self.redraw_bars, pause=True)
        self._refresher.request()

    def on_cursor_canvas_moved(self) -> None:
        self._follows_end = False

    def on_transcript_layout_changed(self) -> None:
        self._scroll_if_following()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "cancel":
            return can_cancel(self.app, self.child)
        if action == "fold":
            return self.focused is self.transcript
        return True

    def action_switch_pane(self) -> None:
        self._follows_end = self.focused is self.transcript
        self.key_hints = {} if self._follows_end else {"child.switch_pane": "message"}
        self.set_focus(self.input if self._follows_end else self.transcript)
        self._scroll_if_following()

    def action_cancel(self) -> None:
        self.start_worker(lambda: ask_and_cancel(self.app, self._parent_box, self.child))

    def action_fold(self) -> None:
        self.transcript.toggle_fold()

    def _steer(self) -> None:
        text = self.input.text.strip()

        async def send() -> None:
            request = protocol.SteerChild(self.child.id, text, self._parent_box)
            try:
                await self.services.engine.call(request)
            except FieldtermError:
                self._queued = ""
                self.input.set_text(self.input.text or text)
                raise

        if text:
            self.input.set_text("")
            self._follows_end = True
            self._queued = text
            self.redraw_bars()
            self.app.start_worker(self.app, send)  # It must outlast a quick Escape.

    def _scroll(self, lines: int) -> None:
        transcript = self.transcript
        transcript.move_by_lines(lines)
        self._follows_end = lines > 0 and transcript.cursor >= len(transcript.rows) - 1
        transcript.redraw()

    def _scroll_page(self, direction: int) -> None:
        self._scroll(direction * self.transcript.page_height)

    def _scroll_if_following(self) -> None:
        if self._follows_end:
            self.transcript.move_to_end()
            self.transcript.redraw()

    def _on_engine_event(self, event: protocol.Event | None) -> None:
        if event is None:
            self._clock_timer.pause()
            self.redraw_bars()
        elif isinstance(event, protocol.ChatChanged):
            parent_key = self._parent_box or protocol.DOCUMENT_CHAT
            if self.child.key in event.chats or parent_key in event.chats:
                self._refresher.request()

    async def _update(self) -> None:
        with suppress(protocol.EngineGoneError):  # The status bar reports this.
            children = await self.services.engine.call(protocol.ListChildren(self._parent_box))
            self.child = next((each for each in children if each.id == self.child.id), self.child)
            messages_before = self._count_messages()
            has_new_lines = await self.live.update()
            if self._count_messages() > messages_before:
                self._queued = ""
            self.transcript.mail = self._requests_as_mail() | self.live.mail
            self.transcript.pending_label = self.live.pending_label
            if has_new_lines and self.live.chat.head:
                new_addresses = set(self.live.last_turn_addresses()) - self._opened_addresses
                self._opened_addresses |= new_addresses
                self.transcript.show(self.live.chat, open_rounds=new_addresses)
                self._scroll_if_following()
        if self.child.is_working:
            self._clock_timer.resume()
        else:
            self._clock_timer.pause()
        self.transcript.redraw()
        self.refresh_bindings()
        self.redraw_bars()

    def _requests_as_mail(self) -> dict[str, Mail]:
        requests = self.live.tree.requests(self.live.tree.head)
        return {
            f"{request.id}.b0": mail
            for request in requests
            if (mail := request_as_mail(request, is_first=request is requests[0]))
        }

    def _count_messages(self) -> int:
        typed = sum(1 for block in self.live.chat.blocks() if block.kind in ("user", "queued"))
        return typed + len(self.live.mail)

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        child = self.child
        title = Text.assemble(
            ("sub-agent  ", theme.muted), (one_line(child.title, 100), theme.strong)
        )
        return title, Text(f"{one_line(child.type, 40)} · {one_line(child.id, 20)}", theme.muted)

    def _status_bar(self, theme: ThemeStyles) -> BarText:
        if self.live.title and not self.services.engine.is_connected:
            return Text("the engine has stopped", theme.warning), Text()
        state = Text(state_label(self.child), state_style(self.child, theme))
        if self.child.state == "asking":
            state.append(f": {self.app.key_label('screen.back', 'escape')} goes to the question")
        elif self._queued and self.child.is_working:
            state.append(f"  queued: {one_line(self._queued, 100)}", theme.muted)
        return state, Text(usage_label(self.child), theme.muted)
