"""Asking the archive a question. Each citation of the answer opens its block."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.engine import protocol as p
from fieldterm.lenses.recall import recall_offline
from fieldterm.lenses.requests import Citation
from fieldterm.screens.agent import jobs
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.reader.screen import open_reader
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, KeyBar
from fieldterm.screens.widgets.canvas import spread
from fieldterm.screens.widgets.query_input import QueryInput
from fieldterm.screens.widgets.row_list import RowList

_CITATIONS_SHOWN = 8
_OPENING = "Ask in your own words. The answer cites your chats, and each citation opens its block."


class RecallScreen(BaseScreen[None]):
    ABOUT = (
        "A model searches and reads your archive, and answers. Every claim cites a block that it"
        " was shown; a claim that does not is dropped. With no model, you get the best passages."
    )
    CSS_PATH = "recall.tcss"
    AUTO_FOCUS = "#question"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("pagedown", "recall.down", "Scroll the answer down", first=True),
        key("pageup", "recall.up", "Scroll the answer up", first=True),
        key("escape", "screen.back", "Go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.citations: RowList[tuple[int, Citation]] = RowList(_citation_line, id="citations")
        self.citations.can_focus = False
        self.input = QueryInput(self.citations, id="question", placeholder="Why did we choose…?")
        self._answer, self._answered = Static(), ""
        self.hints = {"typing.submit": "ask"}

    def compose(self) -> ComposeResult:
        yield Bar(self._title, id="title")
        yield self.input
        yield VerticalScroll(self._answer, id="answer", can_focus=False)
        yield self.citations
        yield KeyBar()

    def on_mount(self) -> None:
        self._answer.update(Text(_OPENING, self.app.ink.muted))

    def on_input_changed(self) -> None:
        is_answered = self.input.value.strip() == self._answered and self.citations.items
        self.hints = {"typing.submit": "open the citation" if is_answered else "ask"}
        self.refresh_bindings()

    def on_input_submitted(self) -> None:
        question, chosen = self.input.value.strip(), self.citations.selected
        if question == self._answered and chosen:
            self.attempt(lambda: open_reader(self.app, chosen[1].chat, chosen[1].address), "open")
        elif question:
            self.attempt(lambda: self._ask(question), group="ask")

    def action_down(self) -> None:
        self.query_one(VerticalScroll).scroll_page_down(animate=False)

    def action_up(self) -> None:
        self.query_one(VerticalScroll).scroll_page_up(animate=False)

    async def _ask(self, question: str) -> None:
        app = self.app
        if models := app.settings.model and await jobs.consented_models(app):
            places = models.remote_destinations()
            answer = await jobs.waited_for(
                app, "Asking", lambda job: p.Recall(job, question, models, places)
            )
        else:
            answer = await app.in_thread(recall_offline, app.archive, question)
        if answer is None:
            return
        words = Text(escape_controls(answer.answer))
        words.highlight_regex(r"\[\d+\]", app.ink.lens)
        words.highlight_regex(r"\(not in the cited text: .*\)", app.ink.warning)
        self._answer.update(words)
        self._answered = question
        self.citations.show(list(enumerate(answer.citations, 1)))
        self.citations.styles.height = min(len(answer.citations), _CITATIONS_SHOWN)
        self.on_input_changed()

    def _title(self, ink: ThemeStyles) -> tuple[Text, Text]:
        model = one_line(self.app.settings.model, 50) or "no model: passages only"
        return Text("Ask the archive", ink.strong), Text(model, ink.muted)


def _citation_line(numbered: tuple[int, Citation], width: int, ink: ThemeStyles) -> list[Text]:
    number, citation = numbered
    left = Text.assemble((f"[{number}] ", ink.lens), (one_line(citation.text, width), ink.muted))
    return [spread(left, Text(f" {one_line(citation.name, 28)}", ink.faint), width)]
