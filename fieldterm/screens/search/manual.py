"""The screen for asking the manual. Passages are found locally, and a model may answer."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.strip import Strip

from fieldterm.agent.providers.models import choose_models
from fieldterm.agent.search.model import Exchange, Match
from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.engine import protocol
from fieldterm.errors import FieldtermError
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.search.source_view import SourceScreen
from fieldterm.screens.services.engine import EngineConnection
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar
from fieldterm.screens.widgets.canvas import left_and_right, to_strip
from fieldterm.screens.widgets.cursor import CursorCanvas
from fieldterm.screens.widgets.markdown import markdown_lines
from fieldterm.screens.widgets.query_input import QueryInput
from fieldterm.screens.widgets.row_list import RowList

_MAX_PASSAGES = 6
_EARLIER_PASSAGES = 2
"""A follow-up such as "and how do I undo that?" needs the passages of the question before it."""
_INTRODUCTION = "Ask how to do something in fieldterm, in your own words."


class _MarkdownView(CursorCanvas, can_focus=False):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.text = ""
        self._top = 0

    def show(self, text: str) -> None:
        if not text.startswith(self.text):
            self._top = 0
        self.text = text
        self.redraw()

    def move_by_lines(self, lines: int) -> None:
        self._top = max(0, self._top + lines)

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        lines = markdown_lines(escape_controls(self.text), max(2, width - 4), self.theme_styles)
        self._top = min(self._top, max(0, len(lines) - height))
        for line in lines[self._top : self._top + height]:
            yield to_strip(Text.assemble("  ", line))


class ManualScreen(BaseScreen[None]):
    ABOUT = (
        "The manual is searched on this machine. If you have set a model, it is sent your question"
        " and the passages that were found, and writes the answer. Otherwise you read the passages."
    )
    CSS_PATH = "search.tcss"
    AUTO_FOCUS = "#query"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("pagedown", "manual.down", "Scroll the answer down", priority=True),
        key("pageup", "manual.up", "Scroll the answer up", priority=True),
        key("escape", "screen.back", "Go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.passages: RowList[Match] = RowList(self._row, id="passages")
        self.passages.can_focus = False
        self.input = QueryInput(self.passages, id="query", placeholder="How do I…?")
        self.answer = _MarkdownView(id="answer")
        self.key_hints = {"typing.submit": "ask"}
        self._earlier: list[Exchange] = []
        self._question = ""
        self._status = ""
        self._job = ""
        self._shows_passages = False

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self.input
        yield Bar(self._status_bar, id="status", shaded=False)
        yield self.answer
        yield self.passages
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.answer.show(_INTRODUCTION)
        self.set_displayed(self.passages, False)
        self.services.engine_events.subscribe(self, self._on_engine_event)
        if self._can_use_model:
            self.start_worker(self.services.engine.warm_up)

    def on_input_changed(self) -> None:
        opens = self.passages.items and not self.input.value.strip()
        self.key_hints = {"typing.submit": "open the page" if opens else "ask"}
        self.refresh_bindings()

    def on_input_submitted(self) -> None:
        if question := self.input.value.strip():
            self.input.value = ""
            self.start_worker(lambda: self._ask(question), group="ask")
        elif passage := self.passages.selected:
            self.app.push_screen(SourceScreen(passage))

    def on_cursor_canvas_moved(self) -> None:
        if self._shows_passages and (passage := self.passages.selected):
            self.answer.show(passage.text)

    def action_down(self) -> None:
        self.answer.action_page_down()

    def action_up(self) -> None:
        self.answer.action_page_up()

    async def _ask(self, question: str) -> None:
        job = self._job = secrets.token_hex(6)
        self._question = question
        self._set_status("searching…")
        notice = ""
        try:
            search = protocol.SearchWorkspace(job, question, "meaning", "manual")
            found = await self.services.engine.call(search)
            notice = found.notice
            self._show_passages(found.matches)
            if self.passages.items and self._can_use_model:
                await self._write_answer(job, question)
        finally:
            if self._job == job:
                self._job = ""
                self._set_status(notice)

    def _show_passages(self, found: list[Match]) -> None:
        earlier = self.passages.items[:_EARLIER_PASSAGES] if self._earlier else ()
        passages = found[:_MAX_PASSAGES]
        passages += [passage for passage in earlier if passage not in passages]
        self.passages.show(passages)
        self.passages.styles.height = len(passages) + 1
        self.set_displayed(self.passages, bool(passages))
        self._shows_passages = True
        self.answer.show(passages[0].text if passages else "The manual has nothing on that.")
        self.on_input_changed()

    async def _write_answer(self, job: str, question: str) -> None:
        engine = self.services.engine
        models = await self.app.run_with_keys(choose_models, self.services.settings)
        request = protocol.AskManual(job, question, models, [*self.passages.items], self._earlier)
        self._set_status("answering…")
        try:
            answer = await engine.call(request)
        except asyncio.CancelledError:
            self.app.start_worker(self.app, lambda: _stop(engine, job))
            raise
        self._show_answer(answer)
        self._earlier.append(Exchange(question, answer))
        self.input.placeholder = "Ask a follow-up question"

    def _on_engine_event(self, event: protocol.Event | None) -> None:
        if isinstance(event, protocol.Progress) and event.job == self._job:
            self._show_answer(event.text)

    def _show_answer(self, text: str) -> None:
        self._shows_passages = False
        self.answer.show(text)

    def _set_status(self, status: str) -> None:
        self._status = status
        self.redraw_bars()

    @property
    def _can_use_model(self) -> bool:
        return bool(self.services.settings.model) and not self.services.engine.read_only

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        model = self.services.settings.model if self._can_use_model else "passages only"
        return Text("Ask the manual", theme.strong), Text(one_line(model, 50), theme.muted)

    def _status_bar(self, theme: ThemeStyles) -> BarText:
        question = Text(one_line(self._question, 200), theme.user)
        return question, Text(one_line(self._status.partition(". ")[0], 34), theme.muted)

    def _row(self, passage: Match, width: int, theme: ThemeStyles) -> list[Text]:
        number = self.passages.items.index(passage) + 1
        left = Text.assemble((f"[{number}] ", theme.lens), one_line(passage.title, width))
        return [left_and_right(left, Text(f" {passage.path}", theme.faint), width)]


async def _stop(engine: EngineConnection, job: str) -> None:
    """Stop paying for an answer that nobody will read."""
    with suppress(FieldtermError, OSError):
        if engine.is_connected:
            await engine.call(protocol.CancelJob(job))
