"""The screen for asking the archive a question. Each citation in the answer opens its block."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.engine import protocol
from fieldterm.lenses.recall import recall_offline
from fieldterm.lenses.requests import Citation, RecallResult
from fieldterm.screens.agent.jobs import models_with_consent, run_job
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar
from fieldterm.screens.widgets.canvas import left_and_right
from fieldterm.screens.widgets.query_input import QueryInput
from fieldterm.screens.widgets.row_list import RowList

_MAX_VISIBLE_CITATIONS = 8
_INTRODUCTION = (
    "Ask in your own words. The answer cites your chats, and each citation opens its block."
)


class RecallScreen(BaseScreen[None]):
    ABOUT = (
        "A model searches your archive and answers your question. Every claim must cite a block"
        " that the model has read, or it is dropped. Without one, the chats are quoted."
    )
    CSS_PATH = "recall.tcss"
    AUTO_FOCUS = "#question"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("pagedown", "recall.down", "Scroll the answer down", priority=True),
        key("pageup", "recall.up", "Scroll the answer up", priority=True),
        key("escape", "screen.back", "Go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.citations: RowList[tuple[int, Citation]] = RowList(_citation_row, id="citations")
        self.citations.can_focus = False
        self.input = QueryInput(self.citations, id="question", placeholder="Why did we choose…?")
        self._answer_text = Static()
        self._answered_question = ""
        self.key_hints = {"typing.submit": "ask"}

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self.input
        yield VerticalScroll(self._answer_text, id="answer", can_focus=False)
        yield self.citations
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self._answer_text.update(Text(_INTRODUCTION, self.app.theme_styles.muted))

    def on_input_changed(self) -> None:
        self._update_key_hints()

    def on_input_submitted(self) -> None:
        question = self.input.value.strip()
        if citation := self._citation_to_open():
            self.start_worker(
                lambda: self.app.navigator.open_chat(citation.chat, citation.address), group="open"
            )
        elif question:
            self.start_worker(lambda: self._ask(question), group="ask")

    def action_down(self) -> None:
        self.query_one(VerticalScroll).scroll_page_down(animate=False)

    def action_up(self) -> None:
        self.query_one(VerticalScroll).scroll_page_up(animate=False)

    def _citation_to_open(self) -> Citation | None:
        """Return the selected citation, unless the question was edited after it was answered."""
        if self.input.value.strip() != self._answered_question or not self.citations.selected:
            return None
        _, citation = self.citations.selected
        return citation

    def _update_key_hints(self) -> None:
        self.key_hints = {
            "typing.submit": "open the citation" if self._citation_to_open() else "ask"
        }
        self.refresh_bindings()

    async def _ask(self, question: str) -> None:
        result = await self._find_answer(question)
        if result is None:
            return
        theme = self.app.theme_styles
        text = Text(escape_controls(result.answer))
        text.highlight_regex(r"\[\d+\]", theme.lens)
        text.highlight_regex(r"\(not in the cited text: .*\)", theme.warning)
        self._answer_text.update(text)
        self._answered_question = question
        self.citations.show(list(enumerate(result.citations, 1)))
        self.citations.styles.height = min(len(result.citations), _MAX_VISIBLE_CITATIONS)
        self._update_key_hints()

    async def _find_answer(self, question: str) -> RecallResult | None:
        """Ask the model if there is one that may be used, and otherwise search offline."""
        app = self.app
        models = await models_with_consent(app) if self.services.settings.model else None
        if models is None:
            return await app.run_in_thread(recall_offline, self.services.archive, question)
        destinations = models.remote_destinations()
        return await run_job(
            app, "Asking", lambda job_id: protocol.Recall(job_id, question, models, destinations)
        )

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        model = one_line(self.services.settings.model, 50) or "no model: quotes only"
        return Text("Ask the archive", theme.strong), Text(model, theme.muted)


def _citation_row(numbered: tuple[int, Citation], width: int, theme: ThemeStyles) -> list[Text]:
    number, citation = numbered
    left = Text.assemble(
        (f"[{number}] ", theme.lens), (one_line(citation.text, width), theme.muted)
    )
    return [left_and_right(left, Text(f" {one_line(citation.name, 28)}", theme.faint), width)]
