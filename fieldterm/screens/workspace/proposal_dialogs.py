"""The dialogs of an editor turn: one while the agent works, and one for the change it proposes."""

import asyncio
from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical

from fieldterm.agent.types import AgentStatus
from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.engine import protocol
from fieldterm.screens.dialogs import Dialog
from fieldterm.screens.keys import key
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.typeahead import TypeaheadGuard
from fieldterm.screens.widgets.bars import Bar, BarText
from fieldterm.screens.widgets.diff_lines import (
    format_diff_line,
    hunk_separator,
    number_width,
    numbered_lines,
)
from fieldterm.screens.widgets.markdown import plain_lines
from fieldterm.screens.widgets.page import Page

Verdict = Literal["accept", "run", "adjust"]


class EditorTurnDialog(Dialog[None]):
    """Says what the agent is doing. The box's chat can be opened above it, to approve a call."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "editor_turn.open_chat", "Open the box's chat")
    ]

    def __init__(self, title: str, box_id: str) -> None:
        super().__init__()
        self.closed = asyncio.Event()
        self.was_stopped = False
        self._title = title
        self._box_id = box_id
        self._status = AgentStatus()
        self._is_finished = False
        self._refresher = Refresher(self, self._load_status)

    def compose(self) -> ComposeResult:
        chat_key = self.app.key_label("editor_turn.open_chat", "enter")
        with Vertical(id="dialog"):
            yield self.heading(self._title, {chat_key: "chat"}, cancel_hint="stop")
            yield Bar(self._status_bar, id="progress", shaded=False)

    def finish(self) -> None:
        """Close now or, if the chat is open above, when the user comes back from it."""
        self._is_finished = True
        if self.closed.is_set():
            return
        if self.is_active:
            self.answer(None)
        else:
            self.app.show_message("The turn has ended. Leave the chat to see what it proposes.")

    def on_mount(self) -> None:
        self.services.engine_events.subscribe(self, self._on_engine_event)

    def on_screen_resume(self) -> None:
        if self._is_finished:
            self.answer(None)

    def on_unmount(self) -> None:
        self.closed.set()

    def action_cancel(self) -> None:
        self.was_stopped = True
        self.answer(None)

    def action_open_chat(self) -> None:
        self.app.navigator.open_agent_chat(self._box_id)

    def _on_engine_event(self, event: protocol.Event | None) -> None:
        if isinstance(event, protocol.ChatChanged) and self._box_id in event.chats:
            self._refresher.request()

    async def _load_status(self) -> None:
        state = await self.services.engine.call(protocol.ReadChat(self._box_id, after=-1))
        self._status = state.status
        self.redraw_bars()

    def _status_bar(self, theme: ThemeStyles) -> BarText:
        if approval := self._status.approval:
            question = one_line(approval.question, 200)
            return Text(f"{question} Answer in the chat.", theme.warning), Text()
        return Text(f"{one_line(self._status.activity, 200) or 'starting'}…", theme.muted), Text()


class ProposalDialog(Dialog[Verdict]):
    AUTO_FOCUS = "Page"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter,y", "proposal.accept", "Accept the change"),
        key("r", "proposal.run", "Accept the change, and run the box"),
        key("a", "proposal.adjust", "Ask for an adjustment"),
    ]

    def __init__(self, proposal: protocol.Proposal) -> None:
        super().__init__()
        self._proposal = proposal
        self._page = Page(id="proposal")
        self._guard = TypeaheadGuard(self)

    def compose(self) -> ComposeResult:
        label = self.app.key_label
        hints = {label("proposal.adjust", "a"): "adjust"}
        title, cancel_hint = "No change is proposed", "close"
        if self._proposal.diff.text:
            title, cancel_hint = f"Change {one_line(self._proposal.diff.path, 16)}?", "discard"
            accepting = {label("proposal.accept", "enter"): "accept"}
            hints = accepting | {label("proposal.run", "r"): "and run"} | hints
        self._page.show(self._text_lines, "proposal")
        with Vertical(id="dialog"):
            yield self.heading(title, hints, cancel_hint)
            yield self._page

    def on_screen_resume(self) -> None:
        self._guard.question_shown()

    def on_resize(self) -> None:
        width, height = self.app.size
        needed = len(self._text_lines(max(1, width - 3), self.app.theme_styles)) + 1
        self._page.styles.height = max(1, min(needed, height - 2))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("accept", "run") or bool(self._proposal.diff.text)

    def action_accept(self) -> None:
        if self._guard.accepts_yes():
            self.answer("accept")

    def action_run(self) -> None:
        if self._guard.accepts_yes():
            self.answer("run")

    def action_adjust(self) -> None:
        self.answer("adjust")

    def _text_lines(self, width: int, theme: ThemeStyles) -> list[Text]:
        proposal = self._proposal
        lines: list[Text] = []
        if proposal.syntax_error:
            lines.append(Text(one_line(proposal.syntax_error, width), theme.error))
        if proposal.remarks:
            lines += plain_lines(escape_controls(proposal.remarks), width)
        hunks = proposal.diff.as_edit().hunks
        if lines and hunks:
            lines.append(Text())
        digits = number_width(hunks)
        for index, hunk in enumerate(hunks):
            if index:
                lines.append(hunk_separator(digits, theme))
            for line in numbered_lines(hunk):
                lines += format_diff_line(line, digits, width, theme)
        return lines
