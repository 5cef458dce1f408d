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
from fieldterm.screens.archive.spoken_recall import hear_question, speak_with_evidence
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar
from fieldterm.screens.widgets.canvas import left_and_right
from fieldterm.screens.widgets.people import speaker_name
from fieldterm.screens.widgets.query_input import QueryInput
from fieldterm.screens.widgets.row_list import RowList

_MAX_VISIBLE_CITATIONS = 8
_MAX_QUESTION_CHARS = 2000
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
        key("ctrl+r", "recall.read_aloud", "Read the answer aloud, and show what it cites"),
        key("escape", "screen.back", "Go back", "back"),
    ]

    def __init__(self, by_voice: bool = False) -> None:
        super().__init__()
        self._starts_listening = by_voice
        self._is_listening = False
        self._result: RecallResult | None = None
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
        if self.services.settings.model:
            self.start_worker(self.services.engine.warm_up)
        if self._starts_listening:
            self.converse()

    def on_screen_suspend(self) -> None:
        if self._is_listening:  # The microphone is open only while the title bar says so.
            self.workers.cancel_group(self, "ask")

    def converse(self) -> None:
        """Take a spoken question and speak its answer, or stop listening for one."""
        if self._is_listening:
            self.workers.cancel_group(self, "ask")
        else:
            self.start_worker(self._ask_by_voice, group="ask")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "read_aloud":
            return self._result is not None
        return super().check_action(action, parameters)

    def action_read_aloud(self) -> None:
        result = self._result
        if result and not self.app.speech.last_key_stopped_speech:
            self.start_worker(lambda: speak_with_evidence(self.app, result), group="ask")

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

    async def _ask_by_voice(self) -> None:
        self.app.speech.narrator.load_voice()
        self._set_listening(True)
        try:
            question = await hear_question(self.app, self._show_question)
        finally:
            self._set_listening(False)
        if question == "":
            self.app.show_message("No speech was heard.")
        if not question:
            return
        self._show_question(question)
        result = await self._ask(self.input.value.strip())
        if result and self.is_active:
            await speak_with_evidence(self.app, result)

    def _set_listening(self, is_listening: bool) -> None:
        self._is_listening = is_listening
        self.redraw_bars()

    def _show_question(self, words: str) -> None:
        self.input.value = one_line(words, _MAX_QUESTION_CHARS)
        self.input.action_end()

    async def _ask(self, question: str) -> RecallResult | None:
        result = await self._find_answer(question)
        if result is None:
            return None
        self._result = result
        theme = self.app.theme_styles
        text = Text(escape_controls(result.answer))
        text.highlight_regex(r"\[\d+\]", theme.lens)
        text.highlight_regex(r"\(not in the cited text: .*\)", theme.warning)
        self._answer_text.update(text)
        self._answered_question = question
        self.citations.show(list(enumerate(result.citations, 1)))
        self.citations.styles.height = min(len(result.citations), _MAX_VISIBLE_CITATIONS)
        self._update_key_hints()
        return result

    async def _find_answer(self, question: str) -> RecallResult | None:
        """Ask the model if there is one that may be used, and otherwise search offline."""
        app = self.app
        models = await models_with_consent(app) if self.services.settings.model else None
        if models is None:
            return await app.run_in_thread(recall_offline, self.services.archive, question)
        destinations = models.remote_destinations()
        team = bool(self.services.shown_team)
        return await run_job(
            app,
            "Asking",
            lambda job_id: protocol.Recall(job_id, question, models, destinations, team=team),
        )

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        archive = "the team's archive" if self.services.shown_team else "the archive"
        title = Text(f"Ask {archive}", theme.strong)
        if self._is_listening:
            stop_key = self.app.key_label("app.converse", "f9")
            return title, Text.assemble(
                ("● listening", theme.error), (f"   {stop_key} stops", theme.muted)
            )
        model = one_line(self.services.settings.model, 50) or "no model: quotes only"
        return title, Text(model, theme.muted)


def _citation_row(numbered: tuple[int, Citation], width: int, theme: ThemeStyles) -> list[Text]:
    number, citation = numbered
    left = Text.assemble(
        (f"[{number}] ", theme.lens), (one_line(citation.text, width), theme.muted)
    )
    person = f" by {speaker_name(citation.person)}" if citation.person else ""
    right = Text(f" {one_line(citation.name, 28)}{person}", theme.faint)
    return [left_and_right(left, right, width)]
